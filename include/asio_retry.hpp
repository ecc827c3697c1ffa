#pragma once

/// @file
/// Includes the core library: calls, policies, guards and monitors. Replicas, pipelines and adapters such as
/// tcp.hpp, http.hpp and testing.hpp are included separately.

/// @namespace asio_retry
/// Retries, backoff, deadlines and cancellation for Asio coroutines.

#include <asio_retry/adaptive_delay.hpp>
#include <asio_retry/any_duration.hpp>
#include <asio_retry/async_hedge.hpp>
#include <asio_retry/async_retry.hpp>
#include <asio_retry/attempt.hpp>
#include <asio_retry/backoff.hpp>
#include <asio_retry/budget.hpp>
#include <asio_retry/circuit_breaker.hpp>
#include <asio_retry/concurrency_limit.hpp>
#include <asio_retry/context.hpp>
#include <asio_retry/error.hpp>
#include <asio_retry/event.hpp>
#include <asio_retry/executor_or_context.hpp>
#include <asio_retry/failure.hpp>
#include <asio_retry/monitor.hpp>
#include <asio_retry/now.hpp>
#include <asio_retry/outcome.hpp>
#include <asio_retry/party.hpp>
#include <asio_retry/policy.hpp>
#include <asio_retry/poll_until.hpp>
#include <asio_retry/rate_limit.hpp>
#include <asio_retry/report.hpp>
#include <asio_retry/result_traits.hpp>
#include <asio_retry/retry_error.hpp>
#include <asio_retry/schedule.hpp>
#include <asio_retry/shared_function.hpp>
#include <asio_retry/time.hpp>
#include <asio_retry/when_all.hpp>
