#pragma once

#include <asio_retry/detail/platform/build.hpp>

#include <atomic>
#include <cstdint>
#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail {

struct attempt_state;
class call_state;

/// The reference through which nested work reaches an attempt and its call, from any thread.
///
/// The attempt and the call are in a coroutine frame, and nested work may outlive either. So the node is on the
/// heap and reference-counted, and its pointers are read only through a `context_pin`. The owner's `end_attempt`
/// and `end_call` wait for the current pins, and hide the pointers from later ones.
class context_node {
public:
    context_node(attempt_state* attempt, call_state* call, std::uint32_t reference_count = 1) noexcept
        : attempt_{attempt}, reference_count_{reference_count}, call_{call} {}
    context_node(const context_node&) = delete;
    context_node& operator=(const context_node&) = delete;
    virtual ~context_node() = default;

    void add_reference() noexcept { reference_count_.fetch_add(1, std::memory_order_relaxed); }
    void release() noexcept {
        if (!is_shared() || reference_count_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
    }
    [[nodiscard]] bool is_shared() const noexcept { return get_reference_count() > 1; }

    void end_attempt() noexcept { set_flag(attempt_ended); }
    void end_call() noexcept { set_flag(call_ended); }

    /// Links the nodes of a call's ended attempts.
    context_node* next = nullptr;

protected:
    [[nodiscard]] std::uint32_t get_reference_count() const noexcept {
        return reference_count_.load(std::memory_order_acquire);
    }

    attempt_state* attempt_;

private:
    friend class context_pin;

    static constexpr std::uint32_t attempt_ended = 1;
    static constexpr std::uint32_t call_ended = 2;
    static constexpr std::uint32_t one_pin = 4;

    void set_flag(std::uint32_t flag) noexcept;

    std::atomic<std::uint32_t> reference_count_;
    std::atomic<std::uint32_t> state_ = 0; // the flags, and the pin count above them
    call_state* call_;
};

/// Owns one reference to a `context_node`, or is null.
class context_pointer {
public:
    context_pointer() noexcept = default;
    explicit context_pointer(context_node* node) noexcept : node_{node} {
        if (node_ != nullptr) node_->add_reference();
    }
    context_pointer(const context_pointer& other) noexcept : context_pointer{other.node_} {}
    context_pointer(context_pointer&& other) noexcept : node_{std::exchange(other.node_, nullptr)} {}
    context_pointer& operator=(context_pointer other) noexcept {
        std::swap(node_, other.node_);
        return *this;
    }
    ASIO_RETRY_DETAIL_INLINE ~context_pointer() {
        if (node_ != nullptr) node_->release();
    }

    [[nodiscard]] context_node* get() const noexcept { return node_; }
    [[nodiscard]] explicit operator bool() const noexcept { return node_ != nullptr; }

private:
    context_node* node_ = nullptr;
};

/// The attempt in which a call is nested, and what the call inherits. Every nested call reports its commits, and
/// inherits the priority and the trace parent.
struct parent_context {
    context_pointer node;
    /// The attempt awaits the call, so the call shares the attempt's permits and reports its result to the attempt.
    bool is_awaited = true;
    /// False for background work and during a clean-up.
    bool inherits_time_limit = true;
    /// No cancellation reaches the call from the attempt, so the call sets its own timer.
    bool enforces_time_limit = false;
    /// The attempt may be awaiting other calls too.
    bool is_concurrent = false;
    /// The attempt was found in an executor. That may be an outer attempt's, which the user has stored.
    bool is_from_executor = false;

    /// False if the attempt that awaits the call may learn of a commit only from the call's exception.
    [[nodiscard]] bool receives_commits() const noexcept { return node && !is_from_executor; }
};

/// While it exists, the attempt and the call of a node cannot end. Keep it only for work that does not suspend.
class context_pin {
public:
    explicit context_pin(const context_pointer& node) noexcept;
    context_pin(const context_pin&) = delete;
    context_pin& operator=(const context_pin&) = delete;
    ~context_pin();

    /// Each is null if it had ended, or if `node` is null.
    attempt_state* attempt = nullptr;
    call_state* call = nullptr;

private:
    context_node* node_;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
