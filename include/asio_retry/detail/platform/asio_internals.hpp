#pragma once

// The only file that names Asio's internals. Through Asio's public interface an attempt can be interrupted only if
// it is spawned, which costs more than all the rest of a call, and a call cannot find the attempt around it.
//
// A change of name or type fails a static_assert below. test/unit/platform/asio_internals.cpp checks the behaviour.

#include <asio_retry/detail/platform/asio.hpp>

#include ASIO_RETRY_DETAIL_ASIO(associator.hpp)
#include ASIO_RETRY_DETAIL_ASIO(cancellation_state.hpp)
#include ASIO_RETRY_DETAIL_ASIO(io_context.hpp)
#include ASIO_RETRY_DETAIL_ASIO(use_awaitable.hpp)
#if ASIO_RETRY_DETAIL_ASIO_VALUE(VERSION) >= 103300
#include ASIO_RETRY_DETAIL_ASIO(config.hpp)
#endif

#include <concepts>
#include <cstring>
#include <optional>

#define ASIO_RETRY_DETAIL_ASIO_DIFFERS                                                                             \
    "asio_retry: this version of Asio differs from those that the library supports, in the internals that "        \
    "detail/platform/asio_internals.hpp names"

namespace ASIO_RETRY_NAMESPACE::detail {

/// The state that all coroutines of one `co_spawn` share. It is stored in the bottom frame, so its address is
/// stable.
struct coroutine_fields {
    /// The bottom frame's `caller_` field. Asio leaves it null, and reads it only when the frame ends.
    void* link_storage;
    /// The slot to which `reset_cancellation_state` connects the new state.
    asio::cancellation_slot* parent_slot;
    asio::cancellation_state* state;
    bool* throws_if_cancelled;
    /// Null if the coroutine has another executor type.
    asio::any_io_executor* executor;

    /// Returns the pointer that the library stores in `link_storage`. It must be reset to null before the coroutine
    /// ends.
    [[nodiscard]] void* link() const noexcept {
        void* linked = nullptr;
        std::memcpy(static_cast<void*>(&linked), link_storage, sizeof linked);
        return linked;
    }
    void set_link(void* linked) const noexcept {
        std::memcpy(link_storage, static_cast<void*>(&linked), sizeof linked);
    }
};

template <class Executor>
using asio_frame = asio::detail::awaitable_frame_base<Executor>;
template <class Executor>
using asio_thread = asio::detail::awaitable_thread<Executor>;

/// `frame_access` and `thread_access` are never instantiated as objects. They only expose protected members.
template <class Executor>
struct frame_access : asio_frame<Executor> {
    [[nodiscard]] static void* get_caller_field(asio_frame<Executor>& frame) noexcept {
        static_assert(
            requires {
                { &frame_access::caller_ } -> std::same_as<asio_frame<Executor> * asio_frame<Executor>::*>;
            }, ASIO_RETRY_DETAIL_ASIO_DIFFERS);
        return static_cast<void*>(&(frame.*&frame_access::caller_));
    }
    [[nodiscard]] static asio_thread<Executor>& get_thread(asio_frame<Executor>& frame) noexcept {
        static_assert(requires { &frame_access::attached_thread_; }, ASIO_RETRY_DETAIL_ASIO_DIFFERS);
        return *(frame.*&frame_access::attached_thread_);
    }
};

template <class Executor>
struct thread_access : asio_thread<Executor> {
    static void run(asio_thread<Executor>& thread) {
        static_assert(requires { &thread_access::pump; }, ASIO_RETRY_DETAIL_ASIO_DIFFERS);
        (thread.*&thread_access::pump)();
    }
};

struct bottom_frame_access;

} // namespace ASIO_RETRY_NAMESPACE::detail

/// Every `awaitable_thread` is a friend of the bottom frame.
template <>
class asio_retry::asio::detail::awaitable_thread<asio_retry::detail::bottom_frame_access> {
public:
    template <class Executor>
    [[nodiscard]] static asio_retry::detail::coroutine_fields
    get_fields(awaitable_thread<Executor>& thread) noexcept {
        static_assert(
            requires {
                { thread.entry_point()->parent_cancellation_slot_ } -> std::same_as<cancellation_slot&>;
                { thread.entry_point()->cancellation_state_ } -> std::same_as<cancellation_state&>;
                { thread.entry_point()->throw_if_cancelled_ } -> std::same_as<bool&>;
                { thread.entry_point()->u_.executor_ } -> std::same_as<Executor&>;
            }, ASIO_RETRY_DETAIL_ASIO_DIFFERS);

        auto& bottom = *thread.entry_point();
        any_io_executor* executor = nullptr;
        if constexpr (std::same_as<Executor, any_io_executor>) executor = &bottom.u_.executor_;
        return {asio_retry::detail::frame_access<Executor>::get_caller_field(bottom),
                &bottom.parent_cancellation_slot_, &bottom.cancellation_state_, &bottom.throw_if_cancelled_,
                executor};
    }
};

namespace ASIO_RETRY_NAMESPACE::detail {

/// Returns the fields of a running coroutine, or of the coroutine that the handler `thread` will resume.
template <class Executor>
[[nodiscard]] coroutine_fields get_fields(const asio_thread<Executor>& thread) noexcept {
    return asio_thread<bottom_frame_access>::get_fields(const_cast<asio_thread<Executor>&>(thread));
}

/// The return type of a bottom frame, such as the one that `co_spawn` puts under its argument.
template <class Executor>
using bottom_awaitable = asio::awaitable<asio::detail::awaitable_thread_entry_point, Executor>;

/// Runs `bottom` on this thread until it first suspends. It has no cancellation slot, and tracks no work.
template <class Executor>
void launch_coroutine(bottom_awaitable<Executor> bottom, const Executor& executor) {
    static_assert(std::constructible_from<asio_thread<Executor>, bottom_awaitable<Executor>, const Executor&,
                                          asio::cancellation_slot, asio::cancellation_state>,
                  ASIO_RETRY_DETAIL_ASIO_DIFFERS);
    asio_thread<Executor>{std::move(bottom), executor, {}, {}}.launch();
}

/// Await this to find the coroutine's fields. It resumes at once, and never throws for a cancellation.
template <class Executor = asio::any_io_executor>
struct find_fields {
    asio_thread<Executor>* operator()(asio_frame<Executor>* frame) const noexcept {
        *found = detail::get_fields(frame_access<Executor>::get_thread(*frame));
        return nullptr;
    }

    coroutine_fields* found;
};

/// Runs a suspended coroutine until it next suspends, or ends.
struct coroutine_continuation {
    void operator()() const { thread_access<asio::any_io_executor>::run(*thread); }

    asio_thread<asio::any_io_executor>* thread;
};

/// Awaiting this resumes the coroutine inside `Invoker`, which must call its second argument before it returns.
/// Unlike `dispatch`, it cannot make `co_spawn` call its handler inline.
template <void (*Invoker)(const asio::any_io_executor&, coroutine_continuation)>
struct resume_inside {
    asio_thread<asio::any_io_executor>* operator()(asio_frame<asio::any_io_executor>* frame) const {
        Invoker(*executor, {&frame_access<asio::any_io_executor>::get_thread(*frame)});
        return nullptr; // `*this` may have been destroyed
    }

    const asio::any_io_executor* executor;
};

/// An associator for the fields of the coroutine that a handler will resume, if it resumes one.
template <class Handler, class Default = std::optional<coroutine_fields>>
struct associated_coroutine {
    using type = std::optional<coroutine_fields>;

    [[nodiscard]] static type get(const Handler& handler, const Default& fallback = {}) noexcept {
        if constexpr (requires { detail::get_fields(handler); }) {
            return detail::get_fields(handler);
        } else if constexpr (requires {
                                 typename asio::associator<detail::associated_coroutine, Handler, Default>::type;
                             }) {
            return asio::associator<detail::associated_coroutine, Handler, Default>::get(handler, fallback);
        } else {
            return std::nullopt;
        }
    }
};

/// Stores a pointer to a reference-counted `Tag` in an `any_io_executor`, and so in every copy of it.
///
/// It replaces only the executor's storage functions. The target, its type, equality and the properties stay those
/// of `Tag::executor`, so Asio's fast paths still apply. `require` and `prefer` return untagged executors.
template <class Tag>
class executor_tagging : asio::execution::detail::any_executor_base {
    using base = asio::execution::detail::any_executor_base;
    static_assert(
        requires(base erased) {
            { erased.object_fns_ } -> std::same_as<const object_fns*&>;
            { erased.target_ } -> std::same_as<void*&>;
            requires sizeof(erased.object_) >= sizeof(void*) && sizeof(*erased.object_fns_) == 4 * sizeof(void*);
        }, ASIO_RETRY_DETAIL_ASIO_DIFFERS);

public:
    /// Null for an untagged executor.
    [[nodiscard]] static Tag* find(const asio::any_io_executor& executor) noexcept {
        const base& erased = executor;
        return erased.object_fns_ == &functions ? load_tag(erased) : nullptr;
    }

    [[nodiscard]] static const asio::any_io_executor& get_untagged(const asio::any_io_executor& executor) noexcept {
        const Tag* const tag = find(executor);
        return tag != nullptr ? tag->executor : executor; // NOLINT(bugprone-return-const-ref-from-parameter)
    }

    /// `tag.executor` must equal `executor`, which takes over one reference to `tag`. Returns the tag that this
    /// replaces, with its reference, or null.
    static Tag* attach(asio::any_io_executor& executor, Tag& tag) noexcept {
        base& erased = executor;
        Tag* const replaced = find(executor);
        if (replaced == nullptr) std::exchange(erased.object_fns_, &functions)->destroy(erased);
        store_tag(erased, &tag);
        return replaced;
    }

    /// Undoes the `attach` that returned `replaced`. Returns the tag that this removes, with its reference.
    [[nodiscard]] static Tag& detach(asio::any_io_executor& executor, Tag* replaced) noexcept {
        base& erased = executor;
        Tag& removed = *load_tag(erased);
        if (replaced != nullptr) {
            store_tag(erased, replaced);
        } else {
            const base& untagged = removed.executor;
            (erased.object_fns_ = untagged.object_fns_)->copy(erased, untagged);
        }
        return removed;
    }

private:
    [[nodiscard]] static Tag* load_tag(const base& erased) noexcept {
        Tag* tag = nullptr;
        std::memcpy(static_cast<void*>(&tag), &erased.object_, sizeof(void*));
        return tag;
    }
    static void store_tag(base& erased, Tag* tag) noexcept {
        std::memcpy(&erased.object_, static_cast<void*>(&tag), sizeof(void*));
        erased.target_ = static_cast<base&>(tag->executor).target_;
    }
    static void destroy_tag(base& erased) { load_tag(erased)->release_tag(); }
    static void move_tag(base& to, base& from) { store_tag(to, load_tag(from)); }
    static void copy_tag(base& to, const base& from) {
        load_tag(from)->add_tag_reference();
        store_tag(to, load_tag(from));
    }
    static const void* get_target(const base& erased) { return erased.target_; }

    static constexpr object_fns functions{
        .destroy = destroy_tag, .copy = copy_tag, .move = move_tag, .target = get_target};
};

/// Whether no copy of `strand` exists, and none of its handlers is queued or running.
template <class Strand>
[[nodiscard]] bool is_sole_reference(const Strand& strand) noexcept {
    static_assert(requires { strand.impl_.use_count(); }, ASIO_RETRY_DETAIL_ASIO_DIFFERS);
    return strand.impl_.use_count() == 1;
}

[[nodiscard]] inline int get_concurrency_hint(asio::io_context& context) {
#if ASIO_RETRY_DETAIL_ASIO_VALUE(VERSION) >= 103300
    return asio::config{context}.get("scheduler", "concurrency_hint", 0);
#else
    return asio::use_service<asio::detail::io_context_impl>(context).concurrency_hint();
#endif
}

/// Whether another thread may post to `context`. Asio's resolver makes the same test before it starts its thread.
[[nodiscard]] inline bool has_scheduler_locking(asio::execution_context& context) {
#if ASIO_RETRY_DETAIL_ASIO_VALUE(VERSION) >= 103300
    return asio::config{context}.get("scheduler", "locking", true);
#else
    using scheduler = asio::detail::io_context_impl;
    if (!asio::has_service<scheduler>(context)) return true;
    const int hint = asio::use_service<scheduler>(context).concurrency_hint();
    return ASIO_RETRY_DETAIL_ASIO_VALUE(CONCURRENCY_HINT_IS_LOCKING)(SCHEDULER, hint);
#endif
}

} // namespace ASIO_RETRY_NAMESPACE::detail
