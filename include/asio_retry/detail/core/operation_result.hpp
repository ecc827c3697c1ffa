#pragma once

#include <asio_retry/failure.hpp>

#include <cstdint>
#include <optional>

namespace ASIO_RETRY_NAMESPACE::detail {

/// What an operation returned or threw in one attempt, without the value itself.
struct operation_result {
    enum class kind : std::uint8_t {
        plain,
        partial_transfer, // a read or write that failed after transferring bytes, so a retry would corrupt the
                          // stream
        unknown_transfer, // it may be a partial transfer: the operation returns its byte count only on success
        not_ready,        // a healthy response that is to be requested again
        user_error, // returned, and of the user's own type. It is the call's value unless the policy retries it
    };

    std::optional<failure> failed;
    kind type = kind::plain;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
