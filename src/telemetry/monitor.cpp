#include <asio_retry/monitor.hpp>

#include <ostream>

namespace ASIO_RETRY_NAMESPACE {

std::string_view to_string(attempt_kind kind) noexcept {
    switch (kind) {
    case attempt_kind::first: return "first";
    case attempt_kind::retry: return "retry";
    case attempt_kind::hedge: return "hedge";
    }
    return "unknown";
}

std::string_view to_string(attempt_result result) noexcept {
    switch (result) {
    case attempt_result::succeeded: return "succeeded";
    case attempt_result::failed: return "failed";
    case attempt_result::timed_out: return "timed_out";
    case attempt_result::cut_short: return "cut_short";
    }
    return "unknown";
}

std::ostream& operator<<(std::ostream& out, attempt_kind kind) { return out << to_string(kind); }
std::ostream& operator<<(std::ostream& out, attempt_result result) { return out << to_string(result); }

} // namespace ASIO_RETRY_NAMESPACE
