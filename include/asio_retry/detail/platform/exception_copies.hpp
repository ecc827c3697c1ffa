#pragma once

#include <asio_retry/detail/platform/build.hpp>

#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <string>
#include <type_traits>
#include <typeindex>

namespace ASIO_RETRY_NAMESPACE::detail {

/// A sliced copy of an exception derived from `E`, which preserves the original `what()`.
template <class E>
class sliced_exception final : public E {
public:
    explicit sliced_exception(const E& original) : E(original), what_{original.what()} {}

    [[nodiscard]] const char* what() const noexcept override { return what_.c_str(); }

private:
    std::string what_;
};

/// A thread-safe cache of copies of one exception, one for each requested type. Copies of this object share the
/// cache.
class exception_copies {
public:
    explicit exception_copies(bool needed) noexcept {
        try {
            if (needed) shared_ = std::make_shared<shared>();
        } catch (const std::bad_alloc&) { // NOLINT(bugprone-empty-catch): `get_copy` then returns null
        }
    }

    template <class E>
    [[nodiscard]] const E* get_copy(const E& thrown) const {
        static_assert(std::is_copy_constructible_v<E>,
                      "asio_retry: with MSVC, failure::as<E>() gives a copy, so E cannot be abstract or move-only: "
                      "rethrow failure::exception() and catch it");
        if (!shared_) return nullptr;
        const std::scoped_lock lock{shared_->mutex};
        auto& cached = shared_->by_type[typeid(E)];
        if (!cached) cached = make_copy(thrown);
        return static_cast<const E*>(cached.get());
    }

private:
    template <class E>
    static std::shared_ptr<const E> make_copy(const E& thrown) {
        if constexpr (std::is_convertible_v<const E*, const std::exception*> && !std::is_final_v<E>) {
            if (typeid(thrown) != typeid(E)) return std::make_shared<sliced_exception<E>>(thrown);
        }
        return std::make_shared<E>(thrown);
    }

    struct shared {
        std::mutex mutex;
        std::map<std::type_index, std::shared_ptr<const void>> by_type;
    };
    std::shared_ptr<shared> shared_;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
