#pragma once

#include <asio_retry/attempt.hpp>
#include <asio_retry/detail/load_balancing/replica_value.hpp>
#include <asio_retry/replica_options.hpp>
#include <asio_retry/time.hpp>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

// What a `replica_set<T>` needs of the compiled library, which does not know `T`.
namespace ASIO_RETRY_NAMESPACE::detail {

class call_state;
class replica_table;

using replica_values = std::vector<std::shared_ptr<replica_value>>;

struct replica_reading {
    std::shared_ptr<const replica_value> replica;
    bool ejected = false;
    std::int64_t in_flight = 0;
    duration latency{};
};

/// An ejection, or a restoration if `cause` is null.
struct replica_event {
    const replica_value& replica;
    const failure* cause = nullptr;
    duration ejected_for{};
};

/// Receives changes to a replica set, on any thread, without the lock that attempts need.
class replica_listener {
public:
    replica_listener() = default;
    replica_listener(const replica_listener&) = delete;
    replica_listener& operator=(const replica_listener&) = delete;
    virtual ~replica_listener() = default;

    /// Also after each probe that fails.
    virtual void replica_ejected(std::uint64_t id) noexcept = 0;
    virtual void replica_removed(std::uint64_t id) noexcept = 0;
    /// After those that the new list lacks have been removed.
    virtual void replicas_replaced() noexcept {}
};

/// The table is empty until the first `replace_replicas`.
[[nodiscard]] std::shared_ptr<replica_table> make_replica_table(const replica_options& options);
void replace_replicas(replica_table& table, const replica_values& values);
[[nodiscard]] std::vector<replica_reading> read_replicas(const replica_table& table);
/// The table does not keep the listener alive.
void listen_to_replicas(replica_table& table, const std::shared_ptr<replica_listener>& listener);
void add_change_listener(replica_table& table, const shared_function<void(const replica_event&)>& listener);
[[nodiscard]] std::string describe_replica_change(std::string_view name, const failure* cause,
                                                  duration ejected_for);

/// Before the first attempt of `call`: gives each attempt one of these replicas.
void use_replicas(call_state& call, const std::shared_ptr<replica_table>& table);
/// For an attempt of such a call. If the set had no list when the attempt started, throws the reason.
[[nodiscard]] const replica_value& get_replica(attempt& current);

} // namespace ASIO_RETRY_NAMESPACE::detail
