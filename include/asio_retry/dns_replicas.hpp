#pragma once

/// @file
/// Service discovery through DNS.

#include <asio_retry/any_duration.hpp>
#include <asio_retry/host_service.hpp>
#include <asio_retry/replica_options.hpp>
#include <asio_retry/replica_set.hpp>

#include <chrono>
#include <string_view>

namespace ASIO_RETRY_NAMESPACE {

/// The options of dns_replicas().
struct dns_options {
    /// The age of the address list at which a call starts a new look-up in the background. It must be above zero.
    saturated_duration refresh = std::chrono::seconds{5};
};

/// Returns a replica set with one replica for each address of a host name, which it keeps up to date.
///
/// - Nothing is looked up until a call needs it. Calls wait for the first list, and a failure of that look-up fails
///   their attempt. After a later failure the previous list stays.
/// - A failed connect does not count toward `max_attempts` or the budget while the call has an untried address.
/// - A call alternates between IPv4 and IPv6 addresses.
///
/// @param host The host name, which each replica stores as host_service::name. With a numeric address and port, the
///     set has one fixed replica.
/// @param service A port number or a service name.
/// @param dns The refresh interval.
/// @param options The load balancing algorithm and the ejection settings.
/// @throws std::invalid_argument for an invalid option, or if host_service rejects `host` or `service`.
[[nodiscard]] replica_set<host_service> dns_replicas(std::string_view host, std::string_view service,
                                                     const dns_options& dns = {},
                                                     const replica_options& options = {});

} // namespace ASIO_RETRY_NAMESPACE
