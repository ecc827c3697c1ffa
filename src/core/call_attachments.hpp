#pragma once

#include <asio_retry/detail/platform/build.hpp>

#include <any>
#include <exception>
#include <mutex>
#include <string>
#include <vector>

namespace ASIO_RETRY_NAMESPACE::detail {

/// State that few calls need, and that is therefore not in their frames.
struct call_attachments {
    /// The value of type `T` that a feature keeps for the call. `mutex` must be locked.
    template <class T>
    [[nodiscard]] T& get_or_create() {
        for (std::any& value : values) {
            if (T* const found = std::any_cast<T>(&value)) return *found;
        }
        return values.emplace_back().emplace<T>();
    }

    std::mutex mutex; // nested calls on other threads use `values` and `idempotency_key`
    std::vector<std::any> values;
    std::string idempotency_key;
    std::exception_ptr callback_exception;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
