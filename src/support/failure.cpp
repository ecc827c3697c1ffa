#include "causes.hpp"
#include "diagnostics.hpp"
#include "error_conditions.hpp"

#include <asio_retry/detail/platform/error_codes.hpp>
#include <asio_retry/failure.hpp>
#include <asio_retry/retry_error.hpp>

#include ASIO_RETRY_DETAIL_ASIO(error.hpp)
#include ASIO_RETRY_DETAIL_ASIO(multiple_exceptions.hpp)

#include <system_error>
#include <typeinfo>

namespace ASIO_RETRY_NAMESPACE {
namespace {

class lost_cause final : public asio::multiple_exceptions {
public:
    static constexpr const char* advice = "one side of && failed, and Asio kept only the other's cancellation (use "
                                          "asio_retry::when_all, which keeps the error, or an idempotent() policy)";

    explicit lost_cause(const multiple_exceptions& thrown) noexcept : multiple_exceptions{thrown} {}

    [[nodiscard]] const char* what() const noexcept override { return advice; }
};

} // namespace

failure::failure(error_code code) noexcept : code_{code} {}

// NOLINTNEXTLINE(bugprone-throw-keyword-missing): it is kept, not thrown
failure::failure(std::exception_ptr exception) noexcept : exception_{std::move(exception)} {
    const bool is_standard =
        detail::visit_exception<std::exception, bool>(exception_.get(), [this](const auto& thrown) {
            exception_.cache_object(thrown);
            inspect(thrown);
            return true;
        });
    if (!is_standard) wraps_ = detail::get_wrapped_exception(exception_.get()) != nullptr;
    if (wraps_) inspect_causes();
}

/// Called for the exception, and then for each that it wraps. `code_` keeps the first error code found.
void failure::inspect(const std::exception& thrown) noexcept {
    if (typeid(thrown) == typeid(system_error)) { // nearly always, and much cheaper than the casts below
        if (!code_) code_ = static_cast<const system_error&>(thrown).code();
        return;
    }
    follows_commit_ = follows_commit_ || dynamic_cast<const detail::thrown_after_commit*>(&thrown) != nullptr;
    if (const auto* asio_error = dynamic_cast<const system_error*>(&thrown)) {
        if (!code_) code_ = asio_error->code();
        const auto* const gave_up = dynamic_cast<const retry_error*>(asio_error);
        nested_call_ = nested_call_ || (gave_up != nullptr && detail::is_layer(*gave_up));
    } else if (const auto* std_error = dynamic_cast<const std::system_error*>(&thrown); std_error && !code_) {
        code_ = detail::convert_std_code(std_error->code());
    }
    wraps_ = wraps_ || dynamic_cast<const std::nested_exception*>(&thrown) != nullptr ||
             dynamic_cast<const asio::multiple_exceptions*>(&thrown) != nullptr;
}

void failure::inspect_causes() noexcept {
    // The commit flag of the outermost `retry_error` overrides the flags of its causes.
    std::optional<bool> outermost_commit_flag;
    if (exception_.is<retry_error>()) outermost_commit_flag = follows_commit_;
    for (auto cause = first_cause(); cause; cause = detail::get_wrapped_exception(cause)) {
        const bool is_call =
            detail::visit_exception<std::exception, bool>(cause, [this](const std::exception& thrown) {
                inspect(thrown);
                return dynamic_cast<const retry_error*>(&thrown) != nullptr;
            });
        if (is_call && !outermost_commit_flag) outermost_commit_flag = follows_commit_;
    }
    follows_commit_ = outermost_commit_flag.value_or(follows_commit_);
}

std::string_view failure::replica() const noexcept { return origin_ ? std::string_view{origin_->replica} : ""; }

std::string failure::message() const {
    if (origin_ && origin_->expired_limit) return code_.message() + ": " + detail::describe_timeout(*origin_);
    if (!exception_.get()) return code_.message();
    std::string text;
    for (auto one = exception_.get(); one; one = wraps_ ? detail::get_wrapped_exception(one) : nullptr) {
        const auto part =
            detail::visit_exception<std::exception, std::string>(one, [&](const std::exception& thrown) {
                if (typeid(thrown) == typeid(asio::multiple_exceptions)) {
                    return std::string{detail::is_cancellation_error(code_) ? lost_cause::advice : ""};
                }
                return code_ ? detail::get_plain_what(thrown, code_) : std::string{thrown.what()};
            });
        if (text.find(part) == std::string::npos) text += (text.empty() ? "" : ": ") + part;
    }
    if (!text.empty() || detail::holds_exception<std::exception>(*this)) return text;
    const auto* const given = as<std::string>(); // as from expected<T, std::string>
    return given != nullptr ? *given : "an exception of unknown type";
}

bool is_transient(const failure& failed) noexcept {
    return !detail::is_nested_call(failed) &&
           detail::get_conditions(failed.code()).has(detail::condition::transient);
}

namespace detail {

const failure_origin* get_origin(const failure& failed) noexcept { return failed.origin_.get(); }

void set_origin(failure& failed, failure_origin origin) {
    failed.origin_ = std::make_shared<const failure_origin>(std::move(origin));
}

bool is_nested_call(const failure& failed) noexcept { return failed.nested_call_; }

void mark_as_nested_call(failure& failed, bool is_one) noexcept { failed.nested_call_ = is_one; }

bool follows_commit(const failure& failed) noexcept { return failed.follows_commit_; }

std::exception_ptr get_wrapped_exception(const std::exception_ptr& wrapper) noexcept {
    try {
        if (wrapper) std::rethrow_exception(wrapper);
    } catch (const retry_error& gave_up) {
        if (!is_layer(gave_up)) return gave_up.nested_ptr();
    } catch (const std::nested_exception& nested) {
        return nested.nested_ptr();
    } catch (const asio::multiple_exceptions& several) {
        return several.first_exception();
    } catch (...) { // NOLINT(bugprone-empty-catch): it wraps nothing
    }
    return nullptr;
}

std::optional<failure> get_root_cause(const failure& failed) {
    failure cause = failed;
    while (const auto* const gave_up = cause.as<retry_error>()) {
        if (gave_up->report().failures.empty()) return std::nullopt;
        cause = failure{gave_up->report().failures.back()};
    }
    mark_as_nested_call(cause, false);
    return cause;
}

bool is_cancellation_error(const error_code& code) noexcept {
    return get_conditions(code).has(condition::cancelled);
}

bool has_lost_cause(const failure& failed) noexcept {
    return holds_exception<asio::multiple_exceptions>(failed) && is_cancellation_error(failed.code());
}

void explain_lost_cause(failure& failed) {
    const auto explained = visit_exception<asio::multiple_exceptions, std::exception_ptr>(
        failed.exception(), [](const auto& thrown) { return std::make_exception_ptr(lost_cause{thrown}); });
    if (explained) failed = failure{explained};
}

failure current_failure(const std::exception& caught) noexcept {
    failure failed{error_code{}};
    failed.exception_ = stored_exception{std::current_exception()};
    failed.exception_.cache_object(caught);
    failed.inspect(caught);
    if (failed.wraps_) failed.inspect_causes();
    return failed;
}

} // namespace detail
} // namespace ASIO_RETRY_NAMESPACE
