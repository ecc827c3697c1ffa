#pragma once

#include <asio_retry/detail/platform/build.hpp>

#include <array>
#include <cstddef>
#include <memory>
#include <new>
#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail {

/// Keeps a suspended coroutine's handler inside that coroutine's own frame. This hides the handler's type from
/// the compiled code, without the second frame that `use_awaitable` would allocate for each wait.
class stored_handler {
public:
    /// Owns the stored handler: invoking it resumes the coroutine, and destroying it uninvoked destroys the
    /// coroutine.
    class handle {
    public:
        explicit handle(stored_handler& held) noexcept : held_{&held} {}
        void operator()() { held_.release()->finish(true); }

    private:
        struct drop {
            void operator()(stored_handler* held) const noexcept { held->finish(false); }
        };
        std::unique_ptr<stored_handler, drop> held_;
    };

    template <class Handler>
    void hold(Handler handler) noexcept {
        static_assert(sizeof(Handler) <= sizeof storage_ && alignof(Handler) <= alignof(void*));
        ::new (storage_.data()) Handler{std::move(handler)};
        finish_ = [](void* storage, bool resume) {
            // Move the handler out first, since resuming or destroying it may free the frame that contains
            // `storage`.
            Handler* const held = std::launder(static_cast<Handler*>(storage));
            Handler local{std::move(*held)};
            std::destroy_at(held);
            if (resume) std::move(local)();
        };
    }

private:
    void finish(bool resume) { finish_(storage_.data(), resume); }

    alignas(void*) std::array<std::byte, 2 * sizeof(void*)> storage_;
    void (*finish_)(void*, bool);
};

} // namespace ASIO_RETRY_NAMESPACE::detail
