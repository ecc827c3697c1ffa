#pragma once

/// @file
/// Includes everything for load balancing and failover: replica_set, failover(), host_service and dns_replicas().

#include <asio_retry/async_hedge.hpp>
#include <asio_retry/async_retry.hpp>
#include <asio_retry/dns_replicas.hpp>
#include <asio_retry/failover.hpp>
#include <asio_retry/host_service.hpp>
#include <asio_retry/replica_options.hpp>
#include <asio_retry/replica_set.hpp>
