#pragma once

#include "peer_script.hpp"
#include "schedule.hpp"

#include <chrono>
#include <cstddef>
#include <string>
#include <vector>

namespace sweep {

constexpr std::chrono::milliseconds attempt_timeout{2000};
constexpr std::chrono::milliseconds backoff{1000};
constexpr std::chrono::milliseconds deadline{20'000};
/// How long an error page may take when a retry can follow.
constexpr std::chrono::milliseconds page_limit{250};
constexpr std::chrono::milliseconds connection_stagger{250};
constexpr std::chrono::milliseconds hedge_delay{500};

/// How the call is made. A new way needs an enumerator, a `client` in clients.cpp, and a row in `request_ways`.
enum class way { connect_tcp, connect_tls, fresh_connection, borrowed_connection, client };

/// What a `way::client` does with its pool.
enum class use {
    request,
    stream,      ///< `with`, `async_open` and `async_read_body`, under `idempotent()`
    own_sockets, ///< Beast's own reads, which drop cancellations, on a `connection_pool` of sockets
};

/// How a run ends when nothing is injected.
struct ending {
    enum class kind {
        any,       ///< the contract leaves it open
        success,   ///< a connection, or a response with `status`
        status,    ///< thrown, with `status` as its code
        timed_out, ///< thrown
        transient, ///< thrown: any other failure that is worth retrying
        final,     ///< thrown
    };
    kind is = kind::any;
    unsigned status = 0;
    int retries = 0;
    std::chrono::milliseconds at{};
};

struct scenario {
    std::string name;
    way made = way::fresh_connection;
    use pool_use = use::request;
    bool tls = false;
    /// To a client, these are its replicas.
    std::vector<address> addresses{address::listening};
    std::string method = "GET";
    /// With a body that the sockets' buffers cannot hold.
    bool large = false;
    /// With an attempt timeout and a deadline. Without them, a call that would wait for ever is cancelled.
    bool timed = true;
    /// The request is one attempt of an outer call, which has the policy.
    bool nested = false;
    /// The policy has `hedge_after`.
    bool hedged = false;
    /// The client's last handle is destroyed as the request begins.
    bool drops_client = false;
    /// How many connections are in the pool at the start, and what the peer has done to them.
    std::size_t pooled = 0;
    staleness pooled_are = staleness::healthy;
    peer_script script{};
    ending expected{};
    /// Otherwise only from the script's first byte to the start of the retry. What comes before and after is a
    /// healthy exchange, the same as in a scenario that has this set.
    bool inject_everywhere = false;

    [[nodiscard]] bool is_request() const { return made != way::connect_tcp && made != way::connect_tls; }
    [[nodiscard]] bool may_replay() const { return method != "POST" && method != "CONNECT"; }
};

/// The scenarios are run in groups, so that they can run in parallel.
enum class group { connect, plain, fresh_tls, pooled_tls, client, tls_client };

[[nodiscard]] group group_of(const scenario& setup);
[[nodiscard]] std::vector<scenario> all_scenarios();

struct verdict {
    /// The boundaries at which the peer began its script, the retry had started, and the call was over.
    std::size_t script_boundary = 0;
    std::size_t retry_boundary = 0;
    std::size_t last_boundary = 0;
    /// The first promise that was broken, or empty.
    std::string broken;
};

[[nodiscard]] verdict run(const scenario& setup, const schedule& injections);

} // namespace sweep
