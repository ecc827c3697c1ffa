#pragma once

#include "../support/recycled.hpp"

#include <asio_retry/detail/core/attempt_state.hpp>
#include <asio_retry/detail/platform/asio_internals.hpp>

#include <atomic>
#include <memory>
#include <optional>

namespace ASIO_RETRY_NAMESPACE::detail {

class cancellation_scope;

/// The tag that carries a context inside an executor, and so through `&&`, `||`, parallel groups and `co_spawn`.
///
/// It is either an attempt's own node, or an alias that passes on another node's context.
///
/// Tagged executors have a count of their own, and share one reference to the node. The last of them destroys
/// `executor`, so a `context` handle keeps no executor alive.
class executor_node final : public context_node, public recycled<executor_node> {
public:
    using tagging = executor_tagging<executor_node>;

    /// Each starts with one tag reference, for `tagging::attach`. `tagged` is the executor that will carry it.
    executor_node(const asio::any_io_executor& tagged, attempt_state* attempt, call_state* call) noexcept
        : context_node{attempt, call, 2}, executor{tagging::get_untagged(tagged)} {}
    executor_node(const asio::any_io_executor& tagged, parent_context&& aliased) noexcept
        : context_node{nullptr, nullptr}, executor{tagging::get_untagged(tagged)}, alias{std::move(aliased)} {}
    ~executor_node() override {} // NOLINT(modernize-use-equals-default): `release_tag` destroys the union's member

    void add_tag_reference() noexcept { tag_count_.fetch_add(1, std::memory_order_relaxed); }
    void release_tag() noexcept {
        if (has_other_tags() && tag_count_.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
        std::destroy_at(&executor);
        release();
    }
    /// `release_tag`, for the scope that made the node. If nothing else refers to it, the attempt needs it no
    /// longer.
    void release_own_tag() noexcept {
        if (alias || has_other_tags() || get_reference_count() > 2) return release_tag();
        attempt_->node = nullptr;
        std::destroy_at(&executor);
        delete this;
    }

    union {
        asio::any_io_executor executor; // untagged. It owns the target of every tagged copy
    };
    const std::optional<parent_context> alias;
    /// The attempt's scope, while that runs and if `executor` is serial. Only for use on `executor`.
    cancellation_scope* scope = nullptr;

private:
    [[nodiscard]] bool has_other_tags() const noexcept { return tag_count_.load(std::memory_order_acquire) > 1; }

    std::atomic<std::uint32_t> tag_count_ = 1;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
