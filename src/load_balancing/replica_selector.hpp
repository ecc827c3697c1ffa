#pragma once

#include "../support/recycled.hpp"
#include "replica_table.hpp"

#include <asio_retry/detail/core/call_state.hpp>

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

namespace ASIO_RETRY_NAMESPACE::detail {

class replica_selector;

class replica_lease final : public endpoint_lease {
public:
    replica_lease(replica_selector& selector, std::int64_t attempt) noexcept
        : selector_{&selector}, attempt_{attempt} {}

    void release() noexcept override;
    [[nodiscard]] const replica_state& replica() const noexcept { return *use_.replica; }

private:
    friend replica_selector;

    replica_selector* selector_;
    std::int64_t attempt_;
    replica_use use_;
    bool has_result_ = false;
};

/// One call's path through a replica set: in rounds, each of which tries a replica once.
class replica_selector : public endpoint_selector, public recycled<replica_selector> {
public:
    /// An attempt waits for the set's first list for `list_timeout`, or for `attempt_timeout` if that is shorter.
    replica_selector(call_state& call, std::shared_ptr<replica_table> table, duration list_timeout) noexcept;

    [[nodiscard]] std::optional<endpoint_pause> find_pause(time_point now) final;
    [[nodiscard]] std::optional<time_point> try_acquire_lease(const admission_request& request,
                                                              endpoint_lease*& lease) final;
    void wake_when_ready(const std::shared_ptr<waker>& call) override;
    void record_blocker(end_cause& cause) const override;
    void end_wait(time_point now, bool is_unreachable) override;
    void record_progress(endpoint_lease& lease, const attempt_classification& result) final;
    [[nodiscard]] failover_advice record_result(endpoint_lease& lease, const attempt_classification& result,
                                                const failure* cause) final;
    void end_round(time_point now) final;
    void end_call(time_point now) final;

    /// For an attempt that has no lease: throws the reason why the set has no list.
    void throw_list_failure() const { table_->source->throw_failure(list_error_); }

protected:
    [[nodiscard]] const call_state& get_call() const noexcept { return *call_; }
    [[nodiscard]] const replica_table& get_table() const noexcept { return *table_; }
    /// The sorted ids of the replicas that the next attempt avoids. Valid until the call's next attempt ends.
    [[nodiscard]] replica_ids get_excluded_ids(time_point now);
    /// Whether `acquire` would return a lease.
    [[nodiscard]] bool can_acquire(time_point now, replica_ids full);
    /// Null while the set is empty, or if the eligible replicas are `full`.
    [[nodiscard]] replica_lease* acquire(time_point now, replica_ids full);

private:
    friend replica_lease;

    /// As `try_acquire_lease`, for a set that has a list.
    [[nodiscard]] virtual std::optional<time_point> acquire_replica(const admission_request& request,
                                                                    endpoint_lease*& lease);
    virtual void on_release(std::uint64_t /*replica_id*/) noexcept {}

    [[nodiscard]] replica_result classify_result(const replica_lease& lease,
                                                 const attempt_classification& result) const noexcept;
    void mark_as_tried(std::uint64_t id);
    void record_use(replica_lease& lease, const attempt_classification& attempt, const failure* cause);
    void attribute_failures(std::uint64_t serving_id, time_point now);
    void start_round_with(const replica_use& session, duration lasted);
    [[nodiscard]] failover_advice assess_failover(const attempt_classification& result);
    [[nodiscard]] bool has_refund_left(time_point now);

    call_state* call_;
    std::shared_ptr<replica_table> table_;
    duration list_timeout_;
    std::optional<std::uint64_t> list_update_count_; // the source's, when the wait for its first list began
    time_point list_wait_end_;
    error_code list_error_;                   // why the call cannot wait for the list
    std::optional<replica_lease> only_lease_; // attempts that do not overlap need no other
    std::vector<std::uint64_t> tried_;        // sorted
    std::vector<std::uint64_t> ever_tried_;   // likewise, once a round has tried all that it could
    std::uint64_t last_acquired_id_ = 0;      // not yet among those, so that a call that succeeds allocates nothing
    std::vector<replica_failure> pending_failures_;
    std::uint64_t first_failed_id_ = 0; // since a replica last served the call
    std::uint64_t serving_id_ = 0;      // of the replica whose success has decided the call
    call_pauses pauses_;
    std::int64_t winner_ = 0; // the number of the attempt that succeeded
    std::size_t consecutive_refund_count_ = 0;
    int previous_family_ = 0; // the `address_family` of the latest attempt's replica
    int attempts_since_backoff_ = 0;
    bool has_failed_on_several_ = false;
    bool accepts_hung_ = false; // a round has failed on the healthy replicas, or one of them is unreachable
    bool had_retryable_ = false;
    bool had_brief_session_ = false;
    bool round_is_over_ = false;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
