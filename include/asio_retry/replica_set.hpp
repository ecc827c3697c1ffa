#pragma once

/// @file
/// A set of interchangeable servers, with load balancing and outlier detection.

#include <asio_retry/detail/load_balancing/replica_list.hpp>
#include <asio_retry/replica_options.hpp>
#include <asio_retry/time.hpp>

#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ASIO_RETRY_NAMESPACE {

/// A copyable, comparable value that identifies one replica, such as an address, a connection pool or a shard's
/// name.
template <class T>
concept replica = std::copy_constructible<T> && std::equality_comparable<T>;

template <replica T>
class replica_set;

namespace detail {
template <replica T>
[[nodiscard]] const std::shared_ptr<replica_table>& get_table(const replica_set<T>& replicas) noexcept;
/// A set that its `replica_source` has yet to fill.
template <replica T>
[[nodiscard]] replica_set<T> empty_replica_set(const replica_options& options);
} // namespace detail

/// A snapshot of one replica's health and load, from replica_set::status.
template <replica T>
struct replica_status {
    /// The replica.
    T value;
    /// True from its ejection until an attempt on it succeeds.
    bool ejected = false;
    /// The number of attempts that are running on it.
    std::int64_t in_flight = 0;
    /// A moving average of the latency of its successes, or zero before the first.
    duration latency{};
};

/// An ejection or a restoration, for `replica_set::on_change`. Valid only while the listener runs.
template <replica T>
struct replica_change {
    const T& value;        ///< The replica.
    std::string_view name; ///< Its name, as in `failure::replica()`.
    bool ejected;          ///< False if an attempt has succeeded and restored it.
    const failure* cause;  ///< The failure that ejected it. Null after a restoration.
    duration ejected_for;  ///< The time until its first probe. Zero after a restoration.
};

/// Returns one line for a log, such as "replica 10.0.0.1:80 ejected for 1.00 s: Connection refused".
/// @param change The ejection or restoration.
template <replica T>
[[nodiscard]] std::string to_string(const replica_change<T>& change) {
    return detail::describe_replica_change(change.name, change.cause, change.ejected_for);
}

/// A set of interchangeable servers, with load balancing and outlier detection.
///
/// Use it with failover(), a connection_pool or an http::client. It infers each replica's health from the results
/// of calls, and sends no health checks of its own. [Replicas](docs/replicas.md) has the rules.
///
/// @tparam T The value that identifies a replica, such as host_service.
///
/// @par Thread safety
/// Copies are handles to one thread-safe state.
template <replica T>
class replica_set {
public:
    /// Constructs a set in which every replica is healthy.
    /// @param values The replicas. Equal values count as one.
    /// @param options The load balancing algorithm and the ejection settings.
    /// @throws std::invalid_argument if `values` is empty or an option is invalid.
    explicit replica_set(std::vector<T> values, const replica_options& options = {})
        : table_{detail::make_replica_table(options)} {
        replace(std::move(values));
    }

    /// Constructs a handle to the same state. A move also copies, so that no handle is ever empty.
    replica_set(const replica_set&) = default;
    /// Makes this a handle to the state of another.
    replica_set& operator=(const replica_set&) = default;
    ~replica_set() = default;

    /// Replaces the list of replicas, for service discovery.
    ///
    /// Replicas that remain keep their health, and attempts on removed ones continue. It takes about linear time if
    /// `T` has `std::hash` or `operator<`, and otherwise quadratic time.
    ///
    /// @param values The new list. Equal values count as one.
    /// @throws std::invalid_argument if `values` is empty. The set is then unchanged.
    void replace(std::vector<T> values) const { // NOLINT(performance-unnecessary-value-param): they are moved
        detail::replica_values held;
        held.reserve(values.size());
        for (auto&& value : values) held.push_back(std::make_shared<detail::replica_value_of<T>>(std::move(value)));
        detail::replace_replicas(*table_, held);
    }

    /// Returns a snapshot of every replica, in the order of the list.
    [[nodiscard]] std::vector<replica_status<T>> status() const {
        std::vector<replica_status<T>> all;
        for (const detail::replica_reading& one : detail::read_replicas(*table_)) {
            const T& value = detail::replica_value_of<T>::from(*one.replica).value;
            all.push_back({value, one.ejected, one.in_flight, one.latency});
        }
        return all;
    }

    /// Adds a listener for ejections and restorations.
    ///
    /// The listener runs inside the call that caused the change, under no lock, so invocations on several threads
    /// may overlap. If it throws, the other listeners still run, and the exception then ends that call.
    ///
    /// @param listener Receives the change. The set owns it, and it cannot be removed.
    /// @throws std::invalid_argument if `listener` is empty.
    void on_change(const shared_function<void(const replica_change<T>&)>& listener) const {
        if (!listener) detail::reject_empty_function("on_change");
        detail::add_change_listener(*table_, [listener](const detail::replica_event& change) {
            listener({detail::replica_value_of<T>::from(change.replica).value, change.replica.name,
                      change.cause != nullptr, change.cause, change.ejected_for});
        });
    }

private:
    friend const std::shared_ptr<detail::replica_table>& detail::get_table<T>(const replica_set&) noexcept;
    friend replica_set detail::empty_replica_set<T>(const replica_options&);

    struct empty {
        explicit empty() = default; // or `{}` would match it
    };
    replica_set(const replica_options& options, empty /*tag*/) : table_{detail::make_replica_table(options)} {}

    std::shared_ptr<detail::replica_table> table_;
};

template <replica T>
const std::shared_ptr<detail::replica_table>& detail::get_table(const replica_set<T>& replicas) noexcept {
    return replicas.table_;
}

template <replica T>
replica_set<T> detail::empty_replica_set(const replica_options& options) {
    return {options, typename replica_set<T>::empty{}};
}

} // namespace ASIO_RETRY_NAMESPACE
