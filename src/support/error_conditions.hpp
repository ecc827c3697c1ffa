#pragma once

#include <asio_retry/failure.hpp>

#include <cstdint>
#include <initializer_list>
#include <span>

namespace ASIO_RETRY_NAMESPACE::detail {

/// The category-independent meaning of an error code. One code may have several conditions.
enum class condition : std::uint8_t {
    transient,       // retryable by default
    connect_failure, // so nothing was sent
    connection_lost, // reset or closed while in use
    end_of_stream,
    unreachable, // the host or the network
    timeout,
    cancelled,
    local_error, // this process ran out of a resource, or misused one
    lookup_failure,
    tls_error,
    protocol_error,
    overloaded,
    throttled,
    request_rejected,
    server_error,
    gateway_timeout,
};

class error_conditions {
public:
    constexpr error_conditions() noexcept = default;
    constexpr error_conditions(std::initializer_list<condition> conditions) noexcept {
        for (const condition one : conditions) bits_ |= 1U << static_cast<unsigned>(one);
    }

    constexpr error_conditions& operator|=(error_conditions other) noexcept {
        bits_ |= other.bits_;
        return *this;
    }
    [[nodiscard]] constexpr bool has(condition one) const noexcept { return has(error_conditions{one}); }
    /// Whether it has any of `others`.
    [[nodiscard]] constexpr bool has(error_conditions others) const noexcept { return (bits_ & others.bits_) != 0; }

private:
    std::uint32_t bits_ = 0;
};

/// After any of these the server may have applied a request, although no response has arrived.
inline constexpr error_conditions response_lost{
    condition::connection_lost, condition::end_of_stream, condition::unreachable,    condition::timeout,
    condition::cancelled,       condition::tls_error,     condition::protocol_error, condition::gateway_timeout};

/// The base of an adapter's error category, through which it maps its codes to conditions.
// NOLINTNEXTLINE(cppcoreguidelines-virtual-class-destructor): categories are never deleted
class adapter_category : public errors::error_category {
public:
    [[nodiscard]] virtual error_conditions get_conditions(int value) const noexcept = 0;
};

[[nodiscard]] error_conditions get_conditions(const error_code& code) noexcept;
/// The union over the codes of `failures`.
[[nodiscard]] error_conditions get_conditions(std::span<const failure> failures) noexcept;

} // namespace ASIO_RETRY_NAMESPACE::detail
