// Small stages, with every injection at every boundary.

#include "each_boundary.hpp"
#include "promises.hpp"
#include "schedule.hpp"
#include "stage_fixture.hpp"

#include <boost/asio/co_spawn.hpp>

namespace explorer::stages {
namespace {

enum class service : char { works, has_bad_item, has_outage, commits, hangs };
enum class ends : char { plain, slow, source_throws, sink_throws };
constexpr std::size_t scenarios = std::size_t{5} * 4 * 2 * 2;
constexpr auto deadline = 1h;

class world : public promises {
public:
    explicit world(std::size_t number)
        : service_{static_cast<service>(number % 5)}, ends_{static_cast<ends>(number / 5 % 4)},
          ordered_{number / 20 % 2 == 1}, batches_{number / 40 == 1} {}

    /// Gives the last boundary.
    std::size_t run(const schedule& injections) {
        asio::co_spawn(*io_, outermost(), undelayed_cancellation{signal_.slot()});
        time_->step();
        auto next = injections.begin();
        std::size_t boundary = 0;
        for (;; ++boundary) {
            for (; next != injections.end() && next->boundary == boundary; ++next) inject(next->what);
            if (!io_ || !time_->step()) break;
        }
        if (io_) {
            expect(completed_, "the stage completes");
            if (!ordered_) std::ranges::sort(sunk_);
            expect(std::ranges::equal(sunk_, std::views::iota(0, taken_)),
                   "each item taken is sunk once, in order if asked");
        }
        inject(event::destroy);
        expect(alive_.use_count() == 1 && limit_.in_flight() == 0, "nothing is left");
        return boundary;
    }

private:
    struct item {
        int number;
        std::shared_ptr<int> alive;
    };

    void inject(event what) {
        if (what == event::cancel) {
            cancelled_ = true;
            signal_.emit(asio::cancellation_type::terminal);
        } else if (what == event::stop) {
            stop_.request_stop();
        } else if (what == event::destroy) {
            time_.reset();
            io_.reset();
        } else if (io_) {
            has_stalled_ = true;
            time_->stall(deadline);
        }
    }

    awaitable<void> outermost() {
        try {
            co_await retry::async_retry([this] { return stage(); }, retry::policy{}.deadline(deadline));
        } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): the unit tests check what is thrown
        }
        completed_ = true;
        expect(alive_.use_count() == 1, "nothing outlives the stage");
        co_await asio::this_coro::throw_if_cancelled(false);
    }

    awaitable<retry::for_each_report> stage() {
        const auto policy = every_second(2).attempt_timeout(5s).stop_on(stop_.get_token()).concurrency(limit_);
        const auto source = std::bind_front(&world::read, this);
        const auto keep = std::bind_front(&world::sink, this);
        if (batches_) {
            return retry::async_for_each_batch(
                source, std::bind_front(&world::send, this), keep, policy,
                {.concurrency = 2, .ordered = ordered_, .window = 3, .patience = 20s, .size = 2});
        }
        return retry::async_for_each(source, std::bind_front(&world::send_one, this), keep, policy,
                                     {.concurrency = 3, .ordered = ordered_, .window = 4, .patience = 20s});
    }

    awaitable<std::optional<item>> read() {
        const auto in_use = alive_;
        if (ends_ != ends::plain) co_await async_sleep(30ms);
        if (ends_ == ends::source_throws && taken_ == 4) throw std::range_error{"source"};
        if (taken_ == 7) co_return std::nullopt;
        item next{taken_++, alive_};
        co_return next;
    }

    awaitable<std::vector<error_code>> send(std::span<const item> items, retry::attempt& attempt) {
        const auto in_use = alive_;
        expect(!cancelled_, "no attempt after a cancellation");
        for (const item& one : items) {
            if (service_ != service::commits) continue;
            attempt.commit();
            expect(committed_.insert(one.number).second, "no committed item runs twice");
        }
        const bool is_early = time_->elapsed() < 3s;
        co_await async_sleep(service_ == service::hangs && items[0].number > 0 ? 1min : 100ms);
        if (service_ == service::has_outage && is_early) throw system_error{refused};
        if (service_ == service::commits && is_early) throw system_error{reset};
        std::vector<error_code> codes;
        for (const item& one : items) {
            if (service_ == service::has_bad_item && one.number == 3) throw system_error{busy};
            codes.push_back(service_ == service::has_bad_item && one.number == 0 ? busy : error_code{});
        }
        co_return codes;
    }

    awaitable<error_code> send_one(const item& one, retry::attempt& attempt) {
        const auto codes = co_await send({&one, 1}, attempt);
        co_return codes[0];
    }

    awaitable<void> sink(item done, retry::outcome<error_code> /*ended*/) {
        try {
            if (ends_ != ends::plain) co_await async_sleep(70ms);
        } catch (const system_error&) {
            expect(has_stalled_, "a sink that takes under 5 s is never interrupted");
        }
        sunk_.push_back(done.number);
        if (ends_ == ends::sink_throws && done.number > 0) throw std::range_error{"sink"};
    }

    service service_;
    ends ends_;
    bool ordered_;
    bool batches_;
    asio::cancellation_signal signal_;
    std::stop_source stop_;
    retry::concurrency_limit limit_ = retry::concurrency_limit::fixed(2, 1);
    std::shared_ptr<int> alive_ = std::make_shared<int>();
    int taken_ = 0;
    std::vector<int> sunk_;
    std::set<int> committed_;
    bool cancelled_ = false;
    bool has_stalled_ = false;
    bool completed_ = false;
    std::optional<asio::io_context> io_{std::in_place};
    std::optional<retry::testing::virtual_time> time_{std::in_place, *io_};
};

/// Gives the run's last boundary, or nothing if it broke a promise.
std::optional<std::size_t> check(const run_id& id) {
    const std::string& hint = announce(id);
    world one{id.scenario};
    const std::size_t last = one.run(id.injections);
    if (one.all_kept()) return last;
    BOOST_ERROR("broken promise \"" << one.broken() << "\"; " << hint);
    return std::nullopt;
}

} // namespace

BOOST_AUTO_TEST_SUITE(explore_stages)

BOOST_AUTO_TEST_CASE(every_schedule) {
    inject_at_each_boundary(scenarios, {event::cancel, event::stop, event::deadline, event::destroy}, 12, check);
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace explorer::stages
