// How a call finds its parent through an executor.

#include "executor_node.hpp"

#include <asio_retry/context.hpp>
#include <asio_retry/detail/runtime/cancellation_scope.hpp>

namespace ASIO_RETRY_NAMESPACE {
namespace detail {
namespace {

/// The tag of `executor`, or of the executor under it if it is a strand. It lives as long as `executor`.
executor_node* find_executor_node(const asio::any_io_executor& executor) {
    if (executor_node* const node = executor_node::tagging::find(executor)) return node;
    return is_erased_strand(executor) ? find_executor_node(get_inner_executor(executor)) : nullptr;
}

} // namespace

ASIO_RETRY_DETAIL_COLD parent_context find_executor_context(const asio::any_io_executor& executor, bool has_slot) {
    executor_node* const node = find_executor_node(executor);
    if (node == nullptr) return {};
    parent_context parent = node->alias ? *node->alias : parent_context{.node = context_pointer{node}};
    parent.is_concurrent = parent.is_from_executor = true;
    if (parent.enforces_time_limit) return parent;

    // Without a cancellation slot nothing can interrupt the coroutine, so the attempt is taken not to wait for it.
    parent.is_awaited = parent.is_awaited && has_slot;
    const bool has_scope = has_slot && call_executor::of(node->executor).is_current() && node->scope != nullptr;
    parent.inherits_time_limit =
        parent.inherits_time_limit && has_slot && (!has_scope || node->scope->passes_time_limit());
    return parent;
}

ASIO_RETRY_DETAIL_HOT parent_context find_parent_context(const coroutine_fields& fields) {
    if (cancellation_scope* const scope = cancellation_scope::at(fields.link())) return scope->get_child_context();
    if (fields.executor == nullptr) return {};
    if (executor_node::tagging::find(*fields.executor) == nullptr && is_io_executor(*fields.executor)) return {};
    return find_executor_context(*fields.executor, fields.state->slot().is_connected());
}

void cancellation_scope::tag_executor(executor_node& node) noexcept {
    outer_tag_ = executor_node::tagging::attach(*fields_->executor, node);
    is_tagged_ = true;
}

ASIO_RETRY_DETAIL_HOT void cancellation_scope::untag_executor() noexcept {
    clear(); // the timer refers to the node's executor
    is_tagged_ = false;
    executor_node& node = executor_node::tagging::detach(*fields_->executor, outer_tag_);
    if (node.scope != nullptr) node.scope = nullptr;
    node.release_own_tag();
}

// A strand that the library has made in place of the parent's executor does not have its tag.
void spawned_scope::share_context() {
    if (!parent_.node || get_executor() == nullptr) return;
    auto* const node = new executor_node{*get_executor(), parent_context{parent_}};
    if (is_on_serial_executor()) node->scope = this;
    tag_executor(*node);
}

} // namespace detail

context get_context(const asio::any_io_executor& executor) {
    context found;
    found.node_ = detail::find_executor_context(executor, false).node;
    return found;
}

asio::any_io_executor bind_context(const context& parent, const executor_or_context& executor) {
    using detail::executor_node;
    asio::any_io_executor bound = executor_node::tagging::get_untagged(executor.get());
    executor_node::tagging::attach(bound,
                                   *new executor_node{bound, {.node = parent.node_, .enforces_time_limit = true}});
    return bound;
}

} // namespace ASIO_RETRY_NAMESPACE
