#pragma once

// An `exception_ptr` whose object can be inspected. On the Itanium ABI it shares the thrown object, so a pointer
// obtained in a handler stays valid. On Microsoft's ABI each rethrow makes a copy that is destroyed with its
// handler.

#include <asio_retry/detail/platform/build.hpp>

#include <exception>
#include <type_traits>
#include <utility>

#if ASIO_RETRY_DETAIL_COPIES_EXCEPTIONS
#include <asio_retry/detail/platform/exception_copies.hpp>
#endif

namespace ASIO_RETRY_NAMESPACE::detail {

/// Returns `visitor(thrown)`, called inside a handler for `exception`, or `Result{}` if `exception` is not an `E`.
template <class E, class Result, class Visitor>
Result visit_exception(const std::exception_ptr& exception, const Visitor& visitor) noexcept {
    if (!exception) return {};
    try {
        try {
            std::rethrow_exception(exception);
        } catch (const E& thrown) {
            return visitor(thrown);
        }
    } catch (...) {
        return {};
    }
}

class stored_exception {
public:
    stored_exception() noexcept = default;
    // NOLINTNEXTLINE(bugprone-throw-keyword-missing): it is kept, not thrown
    explicit stored_exception(std::exception_ptr exception) noexcept : exception_{std::move(exception)} {}

    [[nodiscard]] const std::exception_ptr& get() const noexcept { return exception_; }

#if ASIO_RETRY_DETAIL_COPIES_EXCEPTIONS
    void cache_object(const std::exception& /*being_handled*/) noexcept {}

    template <class E>
    [[nodiscard]] bool is() const noexcept {
        return visit_exception<E, bool>(exception_, [](const E&) { return true; });
    }

    template <class E>
    [[nodiscard]] const E* as() const noexcept {
        return wrapped_as<E>(exception_);
    }

    template <class E>
    [[nodiscard]] const E* wrapped_as(const std::exception_ptr& part) const noexcept {
        return visit_exception<E, const E*>(part, [this](const E& thrown) { return copies_.get_copy(thrown); });
    }
#else
    /// Caches the address of the exception object, so that `is` and `as` need no rethrow.
    void cache_object(const std::exception& being_handled) noexcept { standard_ = &being_handled; }

    template <class E>
    [[nodiscard]] bool is() const noexcept {
        return as<E>() != nullptr;
    }

    /// Returns null if the exception is not an `E`. The pointer is valid while this object or a copy exists.
    template <class E>
    [[nodiscard]] const E* as() const noexcept {
        if constexpr (std::is_class_v<E>) {
            if (standard_ != nullptr) return dynamic_cast<const E*>(standard_);
        }
        return wrapped_as<E>(exception_);
    }

    /// Like `as`, for the exception `part` that this one wraps.
    template <class E>
    [[nodiscard]] const E* wrapped_as(const std::exception_ptr& part) const noexcept {
        return visit_exception<E, const E*>(part, [](const E& thrown) { return &thrown; });
    }
#endif

private:
    std::exception_ptr exception_;
#if ASIO_RETRY_DETAIL_COPIES_EXCEPTIONS
    exception_copies copies_{exception_ != nullptr};
#else
    const std::exception* standard_ = nullptr;
#endif
};

} // namespace ASIO_RETRY_NAMESPACE::detail
