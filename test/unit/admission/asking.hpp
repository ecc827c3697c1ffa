#pragma once

#include "../../../src/core/policy_data.hpp"

#include <memory>
#include <utility>

/// One attempt that asks a policy's guards, with no call around it.
class asking {
public:
    using answer = asio_retry::detail::admission::kind;

    explicit asking(asio_retry::policy policy, const asking* enclosing = nullptr, bool may_wait = true)
        : policy_{std::move(policy)} {
        request_.deadline = asio_retry::detail::never;
        request_.may_wait = may_wait;
        request_.priority = asio_retry::detail::get_priority(policy_).value_or(asio_retry::priority::normal);
        if (enclosing != nullptr) request_.enclosing = as_enclosing_.next = &enclosing->as_enclosing_;
        ask();
    }
    asking(const asking&) = delete;
    asking& operator=(const asking&) = delete;
    ~asking() { end(); }

    /// As a call does, it asks again only if it has been woken.
    [[nodiscard]] bool runs() { return given() == answer::granted; }
    [[nodiscard]] bool waits() { return given() == answer::wait; }
    [[nodiscard]] bool is_refused() { return given() == answer::rejected; }

    void end() noexcept { chain().release(held_); }

private:
    struct flag final : asio_retry::detail::waker {
        void wake() override { raised = true; }
        bool raised = false;
    };

    [[nodiscard]] const asio_retry::detail::guard_chain& chain() const {
        return asio_retry::detail::get_data(policy_).guards;
    }

    answer given() {
        if (std::exchange(woken_->raised, false)) ask();
        return given_;
    }

    void ask() {
        given_ = chain().try_acquire(held_, request_).status;
        if (given_ == answer::wait) chain().wake_when_ready(held_, woken_);
        if (given_ == answer::granted) chain().record_attempt_start(held_);
    }

    asio_retry::policy policy_;
    asio_retry::detail::admission_request request_;
    asio_retry::detail::permits held_;
    asio_retry::detail::enclosing_permits as_enclosing_{&chain(), &held_};
    std::shared_ptr<flag> woken_ = std::make_shared<flag>();
    answer given_ = answer::wait;
};
