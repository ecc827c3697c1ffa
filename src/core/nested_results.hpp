#pragma once

#include "../support/lazy_pointer.hpp"

#include <asio_retry/detail/core/attempt_state.hpp>
#include <asio_retry/report.hpp>

#include <algorithm>
#include <mutex>
#include <optional>
#include <ranges>
#include <vector>

namespace ASIO_RETRY_NAMESPACE::detail {

/// How a nested call failed. The enclosing attempt may fail in turn with no more than its error code.
struct nested_result {
    error_code code;
    std::optional<failure> cause;
    bool is_retry_layer = false; // it retried, and gave up
    bool never_connected = false;
    bool lost_response = false;       // in any of its attempts
    bool had_server_error = false;    // likewise
    bool has_reported_commit = false; // to the attempt, more exactly than its exception can
    end_reason reason = end_reason::cancelled;
    time_point retry_after_end{};
    std::string replica{}; // of the attempt that ended the call

    /// Whether `failed` is this call's failure, propagated by the enclosing attempt.
    [[nodiscard]] bool matches(const failure& failed) const {
        if (failed.code()) return failed.code() == code || (cause && failed.code() == cause->code());
        return cause && !cause->code() && failed.message() == cause->message(); // it may be a copy
    }
};

/// The failures of an attempt's nested calls, allocated at the first.
///
/// Any thread may write while the attempt runs. The `find` functions take no lock, and are for an attempt whose
/// context has ended.
class nested_results {
public:
    /// Adds to the latest results: one, or a few if the calls were concurrent.
    static void add(attempt_state& attempt, const nested_result& result) {
        nested_results& results = get_or_create(attempt.nested);
        const std::scoped_lock lock{results.mutex_};
        if (results.latest_.size() == report::max_failures) results.latest_.erase(results.latest_.begin() + 1);
        results.latest_.push_back(result);
    }

    static void clear_latest(attempt_state& attempt) noexcept {
        if (nested_results* const results = attempt.nested.load(std::memory_order_acquire)) {
            const std::scoped_lock lock{results->mutex_};
            results->latest_.clear();
        }
    }

    /// A nested call starts. Unless it is concurrent with others, its result replaces the latest ones.
    static void begin_call(const parent_context& parent) noexcept {
        if (!parent.is_awaited || parent.is_concurrent) return;
        if (const context_pin pin{parent.node}; pin.attempt != nullptr) clear_latest(*pin.attempt);
    }

    /// The history has the latest failed call at any depth for each error code. `result.cause` must have a value.
    static void add_to_history(attempt_state& attempt, const nested_result& result) {
        nested_results& results = get_or_create(attempt.nested);
        const std::scoped_lock lock{results.mutex_};
        std::erase_if(results.history_,
                      [&](const nested_result& old) { return old.cause->code() == result.cause->code(); });
        results.history_.push_back(result);
    }

    /// The last of the latest results that satisfies `predicate`, or null.
    template <class Predicate>
    [[nodiscard]] static const nested_result* find(const attempt_state& attempt, Predicate predicate) {
        return find_last(attempt, &nested_results::latest_, predicate);
    }

    template <class Predicate>
    [[nodiscard]] static const nested_result* find_in_history(const attempt_state& attempt, Predicate predicate) {
        return find_last(attempt, &nested_results::history_, predicate);
    }

    /// Whether the attempt's failure is that of a nested call that has `property`.
    [[nodiscard]] static bool has_match(const attempt_state& attempt, const failure& failed,
                                        bool nested_result::* property) {
        return find(attempt, [&](const nested_result& result) {
                   return result.*property && result.matches(failed);
               }) != nullptr;
    }

    /// The codes given to `attempt_state::allow_retry_for`. They are here so that only a failure allocates.
    std::vector<error_code> retryable_codes;

private:
    template <class Predicate>
    [[nodiscard]] static const nested_result* find_last(const attempt_state& attempt,
                                                        std::vector<nested_result> nested_results::* list,
                                                        Predicate predicate) {
        const nested_results* const results = attempt.nested.load(std::memory_order_acquire);
        if (results == nullptr) return nullptr;
        const auto found = std::ranges::find_last_if(results->*list, predicate);
        return found.empty() ? nullptr : &found.front();
    }

    std::mutex mutex_;
    std::vector<nested_result> latest_;
    std::vector<nested_result> history_;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
