#pragma once

#include <asio_retry/detail/platform/asio_internals.hpp>

#include <array>
#include <cstddef>
#include <optional>

namespace ASIO_RETRY_NAMESPACE::detail {

class timer_queue;
class call_runtime;

/// The executor of a call, and the properties derived from its type.
struct call_executor {
    /// `executor` must outlive the result.
    [[nodiscard]] static call_executor of(const asio::any_io_executor& executor);

    /// True only if the calling thread is known to be running inside `executor`.
    [[nodiscard]] bool is_current() const noexcept { return runs_here != nullptr && runs_here(*executor); }

    const asio::any_io_executor* executor = nullptr;
    timer_queue* timers = nullptr;
    call_runtime* strand_owner = nullptr; // the call that created `executor`, if it is an internal strand
    bool (*runs_here)(const asio::any_io_executor&) noexcept = nullptr; // null for a type that is not known
    bool needs_strand = false;                                          // it may run two handlers at once
    bool shares_timer = false;                                          // an `io_context` on real time

private:
    [[nodiscard]] static call_executor describe_executor(const asio::any_io_executor& executor);
};

/// For a coroutine that the library spawns: `executor`, or a new strand over it if it needs one. On an
/// `io_context`, which most often has one thread, only a coroutine that can be cancelled does.
[[nodiscard]] asio::any_io_executor on_strand_if_needed(const asio::any_io_executor& executor,
                                                        bool can_be_cancelled);

/// A quick test for the most common type. It may return false for one that another shared library has made.
[[nodiscard]] inline bool is_io_executor(const asio::any_io_executor& executor) noexcept {
    return &executor.target_type() == &typeid(asio::io_context::executor_type);
}

/// Whether it is a strand over an `any_io_executor`, which `get_inner_executor` returns.
[[nodiscard]] bool is_erased_strand(const asio::any_io_executor& executor) noexcept;
[[nodiscard]] asio::any_io_executor get_inner_executor(const asio::any_io_executor& strand);

/// Returns the inner executor of a strand that the library created, and any other `executor` unchanged.
[[nodiscard]] asio::any_io_executor unwrap_own_strand(const asio::any_io_executor& executor);

/// The bare executor of the context that `executor` runs on, if that is one of Asio's own.
[[nodiscard]] std::optional<asio::any_io_executor> plain_executor_under(const asio::any_io_executor& executor);

/// Replaces a coroutine's executor by a new strand, and restores it on destruction.
class strand_scope {
    static void run_inside(const asio::any_io_executor& strand, coroutine_continuation rest);

public:
    using strand_entry_type = resume_inside<run_inside>;

    strand_scope() noexcept {} // NOLINT(modernize-use-equals-default): it is in every call, and seldom used
    strand_scope(const strand_scope&) = delete;
    strand_scope& operator=(const strand_scope&) = delete;
    ~strand_scope() {
        if (replaced_ != nullptr) restore_(saved_executor_.data(), *replaced_);
    }

    /// Replaces `field` by a strand over it, and updates `known`, whose `needs_strand` must be true. The coroutine
    /// must then enter the strand: by awaiting `entry()` if this returns true, and otherwise by a post.
    [[nodiscard]] bool replace(asio::any_io_executor& field, call_executor& known);
    [[nodiscard]] strand_entry_type entry() const noexcept { return {replaced_}; }

    [[nodiscard]] bool is_active() const noexcept { return replaced_ != nullptr; }

private:
    asio::any_io_executor* replaced_ = nullptr;
    // Stores the original executor by its concrete type, which is smaller than an `any_io_executor`.
    alignas(void*) std::array<std::byte, 2 * sizeof(void*)> saved_executor_;
    void (*restore_)(void* saved, asio::any_io_executor& field) noexcept;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
