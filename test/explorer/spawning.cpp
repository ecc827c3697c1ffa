// Calls that are nested through Asio's own ways to spawn, three deep, with every injection at every boundary.

#include "each_boundary.hpp"
#include "spawn_tree.hpp"

namespace explorer::spawning {
namespace {

using spawn_tree::spawn_kind;
using spawn_tree::spawn_kinds;

constexpr std::size_t kind_count = spawn_kinds.size();

/// Returns the run's last boundary, or nothing if it violated a rule.
std::optional<std::size_t> check_schedule(const run_id& id) {
    const std::string& hint = announce(id);
    const std::string kinds{spawn_kinds[id.scenario % kind_count],
                            spawn_kinds[id.scenario / kind_count % kind_count]};
    const bool waits_for_detached = id.scenario < kind_count * kind_count;
    // On Boost 1.81, cancelling a `co_spawn` on another strand is a use after free inside Asio if it races with the
    // coroutine's end. CI runs these schedules on the newest Boost.
    const bool crosses_strands = kinds.find_first_of("tb") != std::string::npos;
    if (BOOST_VERSION < 109100 && crosses_strands && !id.injections.empty() &&
        id.injections[0].what != event::destroy)
        return 0;

    asio::cancellation_signal signal;
    std::optional<asio::io_context> io{std::in_place};
    std::optional<retry::testing::virtual_time> time{std::in_place, *io};
    const auto tree = std::make_shared<spawn_tree::tree>(
        *io, spawn_tree::options{{spawn_kind{kinds[0]}, spawn_kind{kinds[1]}}, 1s, waits_for_detached});
    asio::co_spawn(*io, tree->run(), undelayed_cancellation{signal.slot()});
    time->step();

    bool is_destroyed = false;
    std::size_t boundary = 0;
    for (;; ++boundary) {
        for (const auto& [at, what] : id.injections) {
            if (at != boundary) continue;
            if (what == event::cancel) signal.emit(asio::cancellation_type::terminal);
            if (what == event::timeout) time->stall(spawn_tree::attempt_timeout);
            if (what == event::deadline) time->stall(spawn_tree::deadline);
            is_destroyed = what == event::destroy;
        }
        if (is_destroyed || !time->step()) break;
    }
    time.reset();
    io.reset();

    std::string violation = tree->get_violation();
    const bool sees_payment = tree->is_structured() || (waits_for_detached && id.injections.empty());
    if (tree->has_leak()) violation = "no call or permit is left";
    if (!is_destroyed && !tree->result) violation = "the call completes";
    if (sees_payment && tree->payment_count > 1) violation = "the payment is not repeated";
    if (sees_payment && tree->result && tree->result->committed != (tree->payment_count == 1)) {
        violation = "the report is committed exactly if the payment was made";
    }
    if (id.injections.empty() && tree->payment_count == 0) violation = "the payment is made";
    if (violation.empty()) return boundary;
    BOOST_ERROR("violated \"" << violation << "\" (" << kinds << "); " << hint);
    return std::nullopt;
}

} // namespace

BOOST_AUTO_TEST_SUITE(explore_spawning)

BOOST_AUTO_TEST_CASE(every_schedule) {
    inject_at_each_boundary(2 * kind_count * kind_count,
                            {event::cancel, event::timeout, event::deadline, event::destroy}, 2, check_schedule);
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace explorer::spawning
