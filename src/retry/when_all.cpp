#include "../core/nested_results.hpp"
#include "../support/causes.hpp"

#include <asio_retry/detail/runtime/call_runtime.hpp>
#include <asio_retry/when_all.hpp>

#include <memory>
#include <optional>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

/// The branches of one `when_all`, and the error that it will throw.
class branch_set final : public cancel_target {
public:
    branch_set(std::size_t count, parent_context parent)
        : parent_{std::move(parent)}, branches_(count), running_{count} {
        parent_.is_concurrent = true;
        for (auto& branch : branches_) branch.emplace(parent_);
    }

    [[nodiscard]] cancellation_scope& operator[](std::size_t index) noexcept { return *branches_[index]; }

    void cancel(asio::cancellation_type type) override {
        for (auto& branch : branches_) branch->cancel(type);
    }

    /// Records the end of a branch. Returns true if no branch is still running.
    [[nodiscard]] bool record_branch_end(const std::exception_ptr& thrown) {
        if (thrown) {
            const failure failed{thrown};
            if (follows_commit(failed)) commit_ancestors(parent_, 1); // this exception may not be the one thrown
            const bool is_first = !error_;
            if (is_first || (is_cancellation_error(error_->code()) && !is_cancellation_error(failed.code()))) {
                error_ = failed;
            }
            if (is_first) cancel(asio::cancellation_type::terminal);
        }
        return --running_ == 0;
    }

    void throw_if_failed() const {
        if (error_) std::rethrow_exception(error_->exception());
    }

private:
    parent_context parent_;
    std::vector<std::optional<spawned_scope>> branches_; // a scope cannot be moved
    std::size_t running_;
    std::optional<failure> error_;
};

} // namespace

asio::awaitable<void> run_concurrently(std::vector<asio::awaitable<void>> branches) {
    if (branches.empty()) co_return;
    call_runtime runtime;
    co_await runtime.attach();
    co_await runtime.async_take_over();

    const parent_context parent = runtime.find_parent();
    nested_results::begin_call(parent);
    branch_set set{branches.size(), parent};
    runtime.forward_cancellations_to(&set);
    if (runtime.cancelled() != asio::cancellation_type::none) set.cancel(runtime.cancelled());

    auto start = [&](stored_handler::handle resume) {
        // The branches own this coroutine, so that a context's shutdown destroys them before the frame that they
        // refer to.
        const auto owned = std::make_shared<stored_handler::handle>(std::move(resume));
        const asio::any_io_executor executor = *runtime.where().executor;
        const spawn_options options{.pace = cancellation_scope::repeats::each_second, .where = &runtime.where()};
        for (std::size_t index = 0, count = branches.size(); index < count; ++index) {
            spawn(executor, set[index], options, std::move(branches[index]),
                  [&set, &runtime, owned = owned](const std::exception_ptr& thrown) {
                      if (set.record_branch_end(thrown)) asio::post(*runtime.where().executor, std::move(*owned));
                  });
        }
    };
    co_await runtime.suspend(start);
    runtime.forward_cancellations_to(nullptr);

    set.throw_if_failed();
}

} // namespace ASIO_RETRY_NAMESPACE::detail
