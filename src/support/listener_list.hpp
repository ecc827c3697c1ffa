#pragma once

#include <asio_retry/shared_function.hpp>

#include <exception>
#include <memory>
#include <mutex>
#include <vector>

namespace ASIO_RETRY_NAMESPACE::detail {

/// The user's listeners to one shared component. Thread-safe, and holds no lock while a listener runs.
template <class... Args>
class listener_list {
public:
    using listener = shared_function<void(Args...)>;

    void add(const listener& added) {
        const std::scoped_lock lock{mutex_};
        auto extended = std::make_shared<std::vector<listener>>(*listeners_);
        extended->push_back(added);
        listeners_ = std::move(extended);
    }

    /// Calls every listener, and then rethrows the first exception from one.
    void notify(Args... args) const {
        std::unique_lock lock{mutex_};
        const auto listeners = listeners_;
        lock.unlock();
        std::exception_ptr first_thrown;
        for (const listener& one : *listeners) {
            try {
                one(args...);
            } catch (...) {
                if (!first_thrown) first_thrown = std::current_exception();
            }
        }
        if (first_thrown) std::rethrow_exception(first_thrown);
    }

private:
    mutable std::mutex mutex_;
    std::shared_ptr<const std::vector<listener>> listeners_ = std::make_shared<const std::vector<listener>>();
};

} // namespace ASIO_RETRY_NAMESPACE::detail
