#include <asio_retry/detail/platform/error_codes.hpp>
#include <asio_retry/retry_error.hpp>

#include ASIO_RETRY_DETAIL_ASIO(error.hpp)

#include <mutex>
#include <string>
#include <system_error>
#include <typeinfo>

namespace ASIO_RETRY_NAMESPACE {
namespace {

/// The last failure as an exception, else the call's code as one.
[[noreturn]] void throw_cause(const report& ended) {
    const failure* last = ended.last_failure();
    if (last != nullptr && last->exception()) std::rethrow_exception(last->exception());
    throw system_error{last != nullptr ? last->code() : ended.code()};
}

std::nested_exception nest_cause(const report& ended) {
    try {
        throw_cause(ended);
    } catch (...) {
        return {}; // a `nested_exception` captures the exception that is being handled
    }
}

template <class E>
struct after_commit final : E, detail::thrown_after_commit {
    explicit after_commit(const E& thrown) : E{thrown} {}
};

/// Only an exception of exactly a known type can be copied. A copy of any other would lose its type.
template <class Known>
void rethrow_if_exact_type(const std::exception& thrown, bool carries_commit) {
    if (typeid(thrown) != (carries_commit ? typeid(Known) : typeid(after_commit<Known>))) return;
    const auto& known = dynamic_cast<const Known&>(thrown);
    if (carries_commit) throw after_commit<Known>{known};
    throw Known{known};
}

} // namespace

error_code report::code() const noexcept { return detail::get_end_code(reason, last_failure()); }

error_code detail::get_end_code(end_reason reason, const failure* last) noexcept {
    const auto last_or = [last](errc fallback) {
        return last != nullptr && last->code() ? last->code() : make_error_code(fallback);
    };
    switch (reason) {
    case end_reason::succeeded: break;
    case end_reason::cancelled: return asio::error::operation_aborted;
    case end_reason::deadline_exceeded: return asio::error::timed_out;
    case end_reason::committed: return last_or(errc::committed);
    case end_reason::not_retryable: return last_or(errc::not_retryable);
    case end_reason::stopped: return last_or(errc::stopped);
    case end_reason::attempts_exhausted: return last_or(errc::attempts_exhausted);
    case end_reason::retry_after_too_long: return last_or(errc::retry_after_too_long);
    case end_reason::circuit_open: return last_or(errc::circuit_open);
    case end_reason::budget_exhausted: return last_or(errc::budget_exhausted);
    case end_reason::overloaded: return last_or(errc::overloaded);
    case end_reason::rate_limited: return last_or(errc::rate_limited);
    }
    return {};
}

struct retry_error::payload {
    asio_retry::report ended;
    std::string policy_name;
    mutable std::once_flag is_formatted{};
    mutable std::string what{};
};

retry_error::retry_error(asio_retry::report ended, std::string_view policy_name)
    : system_error{ended.code()}, nested_exception{nest_cause(ended)},
      payload_{std::make_shared<const payload>(std::move(ended), std::string{policy_name})} {}

end_reason retry_error::reason() const noexcept { return payload_->ended.reason; }
const report& retry_error::report() const noexcept { return payload_->ended; }

const char* retry_error::what() const noexcept {
    try {
        std::call_once(payload_->is_formatted, [this] {
            payload_->what = to_string(report(), payload_->policy_name);
            if (detail::describe_cause(report()).empty()) payload_->what += ": " + code().message();
        });
        return payload_->what.c_str();
    } catch (const std::bad_alloc&) {
        return system_error::what();
    }
}

bool detail::is_layer(const retry_error& thrown) noexcept { return thrown.is_layer_; }

bool detail::throws_retry_error(end_reason reason) noexcept {
    return reason != end_reason::succeeded && reason != end_reason::cancelled && reason != end_reason::committed &&
           reason != end_reason::not_retryable;
}

void detail::rethrow_with_commit(const std::exception_ptr& thrown, bool carries_commit) {
    try {
        std::rethrow_exception(thrown);
    } catch (const std::exception& standard) {
        rethrow_if_exact_type<system_error>(standard, carries_commit);
        rethrow_if_exact_type<thrown_by_asio>(standard, carries_commit);
        rethrow_if_exact_type<std::system_error>(standard, carries_commit);
        rethrow_if_exact_type<earlier_failure>(standard, carries_commit);
        rethrow_if_exact_type<retry_error>(standard, carries_commit);
        if (const auto* own = dynamic_cast<const copyable_exception*>(&standard)) own->throw_copy(carries_commit);
        throw;
    }
}

void detail::throw_failure(report ended, const error_details& details) {
    std::exception_ptr thrown;
    bool is_marked = false;
    if (throws_retry_error(ended.reason)) {
        retry_error gave_up{std::move(ended), details.policy_name};
        gave_up.is_layer_ = details.is_layer;
        thrown = std::make_exception_ptr(gave_up);
    } else if (const failure* const last = ended.last_failure();
               ended.reason != end_reason::cancelled && last != nullptr && last->exception()) {
        thrown = last->exception();
        is_marked = follows_commit(*last);
    } else {
        thrown = std::make_exception_ptr(system_error{ended.code()});
    }
    if (is_marked != details.carries_commit) rethrow_with_commit(thrown, details.carries_commit);
    std::rethrow_exception(thrown);
}

} // namespace ASIO_RETRY_NAMESPACE
