#include <asio_retry/error.hpp>

#include <ostream>
#include <string>

namespace ASIO_RETRY_NAMESPACE {
namespace {

// NOLINTNEXTLINE(cppcoreguidelines-virtual-class-destructor): categories are never deleted
class own_category final : public detail::errors::error_category {
public:
    [[nodiscard]] const char* name() const noexcept override { return "asio_retry"; }

    [[nodiscard]] std::string message(int value) const override {
        switch (static_cast<errc>(value)) {
        case errc::result_rejected: return "the result was rejected";
        case errc::stopped: return "retrying was stopped";
        case errc::attempts_exhausted: return "no attempts are left";
        case errc::retry_after_too_long: return "the server asked for too long a wait";
        case errc::circuit_open: return "the circuit is open";
        case errc::budget_exhausted: return "the retry budget is empty";
        case errc::committed: return "the attempt failed after side effects began";
        case errc::not_retryable: return "the failure is not retryable";
        case errc::overloaded: return "too many attempts are running";
        case errc::rate_limited: return "the rate limit leaves no turn in time";
        }
        return "unknown asio_retry error";
    }
};

} // namespace

const detail::errors::error_category& error_category() noexcept {
    static const own_category instance;
    return instance;
}

error_code make_error_code(errc code) noexcept { return {static_cast<int>(code), error_category()}; }

std::string_view to_string(end_reason reason) noexcept {
    switch (reason) {
    case end_reason::succeeded: return "succeeded";
    case end_reason::cancelled: return "cancelled";
    case end_reason::deadline_exceeded: return "deadline_exceeded";
    case end_reason::committed: return "committed";
    case end_reason::not_retryable: return "not_retryable";
    case end_reason::stopped: return "stopped";
    case end_reason::attempts_exhausted: return "attempts_exhausted";
    case end_reason::retry_after_too_long: return "retry_after_too_long";
    case end_reason::circuit_open: return "circuit_open";
    case end_reason::budget_exhausted: return "budget_exhausted";
    case end_reason::overloaded: return "overloaded";
    case end_reason::rate_limited: return "rate_limited";
    }
    return "unknown";
}

std::ostream& operator<<(std::ostream& out, end_reason reason) { return out << to_string(reason); }

} // namespace ASIO_RETRY_NAMESPACE
