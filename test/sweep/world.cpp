// One run: a client and the peer take turns on a simulated clock, and the promises are checked as things happen.
//
// The peer has a turn only when no handler is ready, and the clock moves only when the peer has nothing to do
// either and nothing is on its way between them. So no result depends on how fast the machine is.

#include "checking_monitor.hpp"
#include "client.hpp"
#include "peer.hpp"

#include <asio_retry/http/status.hpp>
#include <asio_retry/pool_options.hpp>

#include <boost/asio/co_spawn.hpp>

namespace sweep {
namespace {

/// How long each block of a valid flood takes.
constexpr auto flood_pace = 250ms;
/// How many steps an attempt may take to end once it is due to, while a flood keeps it busy.
constexpr int steps_to_end = 40;
constexpr std::size_t most_steps = 1000;

class world : promises {
public:
    explicit world(const scenario& setup) : setup_{setup} {}

    verdict run(const schedule& injections) {
        fill_pool();
        asio::co_spawn(*io_, call(), undelayed_cancellation{signal_.slot()});
        run_handler(); // until then the coroutine is co_spawn's, and the deadline has not begun

        auto next = injections.begin();
        for (;; ++boundary_) {
            for (; next != injections.end() && next->boundary == boundary_; ++next) inject(next->what);
            if (!io_ || !all_kept() || !step()) break;
            expect(boundary_ < most_steps, "the call ends");
        }
        result_.last_boundary = boundary_;
        if (retries_ == 0) result_.retry_boundary = boundary_;

        if (io_ && all_kept()) {
            expect(io_->stopped(), "no operation is left pending");
            check_connections();
            check_result();
            if (injections.empty()) check_expected_ending();
        }
        inject(event::destroy);
        expect(peer_.client_sockets().empty(), "no socket outlives the context");
        check_requests();
        check_nothing_is_running();
        result_.broken = broken();
        return result_;
    }

private:
    using kind = ending::kind;

    [[nodiscard]] retry::duration now() const { return time_->elapsed(); }

    void fill_pool() {
        if (setup_.pooled == 0) return;
        peer_.begin_filling_pool();
        for (std::size_t added = 0; added < setup_.pooled; ++added)
            asio::co_spawn(*io_, client_->add_connection(), undelayed_cancellation{});
        while (run_client_or_peer()) {}
        expect(peer_.client_sockets().size() == setup_.pooled, "the pool keeps its connections");
        peer_.end_filling_pool(setup_.pooled_are);
        peer_.wait_for_delivery();
    }

    awaitable<void> call() {
        auto policy = every_second(2).backoff(retry::constant(backoff)).on_event([this](const retry::event& event) {
            observe(event);
        });
        if (setup_.timed) policy = policy.attempt_timeout(attempt_timeout).deadline(deadline);
        if (setup_.hedged) policy = policy.hedge_after(hedge_delay);
        if (setup_.made == way::client) policy = policy.monitor(monitor_);
        try {
            response_ = co_await client_->call(policy);
        } catch (const system_error& error) {
            code_ = error.code();
        }
        expect(++completions_ == 1, "the call ends once");
        check_nothing_is_running();
        ended_at_ = now();
        co_await asio::this_coro::throw_if_cancelled(false);
    }

    void observe(const retry::event& event) {
        if (event.kind != retry::event_kind::retrying) {
            cancelled_in_time_ = cancelled_;
            return;
        }
        expect(!cancelled_, "no retry follows a cancellation");
        ++retries_;
        attempt_began_.reset();
        page_due_.reset();
        retry_due_ = now() + event.delay;
    }

    void inject(event what) {
        if (what == event::cancel) {
            cancelled_ = true;
            signal_.emit(asio::cancellation_type::terminal);
        } else if (what == event::replace) {
            // The server leaves the list, and comes back as a new replica.
            for (const address one : {address::refusing, address::listening})
                client_->replicas()->replace({{"127.0.0.1", std::to_string(port_of(one))}});
            replaced_after_request_ = peer_.seen.script_began;
        } else if (what != event::destroy) {
            time_->stall(what == event::timeout ? attempt_timeout : deadline);
        } else if (io_) {
            client_->destroy_pool();
            time_.reset();
            io_.reset();
            expect(!client_->touched_destroyed_pool(), "a borrowed stream is not touched as the context goes");
        }
    }

    bool run_handler() {
        io_->restart();
        if (io_->poll_one() == 0) return false;
        if (setup_.large) {
            for (const client_socket& one : peer_.client_sockets()) shrink_send_buffer(one.number);
        }
        if (!attempt_began_ && now() >= retry_due_) {
            attempt_began_ = now();
            if (retries_ > 0) result_.retry_boundary = boundary_ + 1;
        }
        return true;
    }

    bool run_client_or_peer() {
        if (run_handler()) return true;
        peer_.wait_for_delivery();
        return run_handler() || (completions_ == 0 && peer_turn());
    }

    bool peer_turn() {
        const bool had_begun = peer_.seen.script_began;
        const bool acted = peer_.take_turn();
        if (!had_begun && peer_.seen.script_began) {
            result_.script_boundary = boundary_;
            const bool retry_can_follow = setup_.may_replay() && retries_ == 0;
            if (retry::http::is_retryable(setup_.script.status) && retry_can_follow) page_due_ = now() + page_limit;
        }
        return acted;
    }

    /// False when the call and its background work are over and nothing is ready.
    bool step() {
        if (completions_ == 0 && peer_.flood()) {
            if (const char* promise = overdue()) {
                expect(++steps_overdue_ <= steps_to_end, std::string{promise} + ", in a flood too");
            } else if (setup_.script.flood_is_valid && retries_ == 0) {
                time_->stall(flood_pace);
            }
        }
        if (run_client_or_peer()) return true;
        if (completions_ > 0) return setup_.made == way::client && step_background();

        if (const char* promise = overdue()) expect(false, promise);
        const auto limit = next_limit();
        if (!time_->step()) {
            expect(!setup_.timed, "a call with time limits never waits without a timer");
            inject(event::cancel);
        }
        expect(now() <= limit, "no timer is set for later than a limit");
        return true;
    }

    /// After the call, a pool may still be opening or draining a connection. False once it is not.
    bool step_background() {
        if (io_->stopped()) return false;
        if (peer_turn()) return true;
        const retry::duration limit = std::max(now(), ended_at_ + retry::pool_options{}.open_timeout);
        const bool has_timer = time_->step();
        expect(now() <= limit, "background work ends within its time limit");
        return has_timer;
    }

    /// When the running attempt or wait must end.
    [[nodiscard]] retry::duration next_limit() const {
        if (!attempt_began_) return retry_due_;
        const retry::duration timeout = setup_.timed ? *attempt_began_ + attempt_timeout : retry::duration::max();
        return std::min(timeout, page_due_.value_or(timeout));
    }

    /// The promise by which the running attempt or wait should have ended by now, or null.
    [[nodiscard]] const char* overdue() const {
        if (cancelled_) return "a cancellation ends the call at once";
        if (setup_.timed && now() >= deadline) return "the deadline ends the call at once";
        if (page_due_ && now() >= *page_due_) return "an error page does not hold up a retry";
        if (attempt_began_ && now() >= next_limit()) return "a timeout ends the attempt at once";
        return nullptr;
    }

    void check_connections() {
        peer_.drain();
        if (!client_->has_pool()) expect(peer_.client_sockets().empty(), "no connection is left open");
        if (replaced_after_request_ && retries_ == 0 && !setup_.hedged && !setup_.nested)
            expect(peer_.client_sockets().empty(), "a replica that is removed loses its pool");
        const std::string why = peer_.unfit_connection();
        expect(why.empty(), "no unfit connection is left open: " + why);
    }

    void check_nothing_is_running() {
        expect(monitor_->all_ended(), "every start has its end");
        if (client_->replicas() == nullptr) return;
        for (const auto& one : client_->replicas()->status()) expect(one.in_flight == 0, "in_flight returns to 0");
    }

    void check_result() {
        expect(response_.has_value() != code_.failed(), "the call gives a result or an error");
        expect(code_ != aborted || cancelled_, "only a cancellation is reported as one");
        expect(!cancelled_in_time_ || response_ || code_ == aborted, "a cancellation is reported as one");
        if (!response_) return;
        if (setup_.is_request()) {
            expect(response_ == peer_.seen.answer, "a response is the whole answer to the latest request");
        } else {
            expect(response_->status == port_of(address::listening), "a connection is to the port that listens");
            expect(!setup_.tls || peer_.seen.whole_handshakes > 0, "a TLS connection has had a whole handshake");
        }
    }

    void check_requests() {
        peer_.drain();
        expect(setup_.may_replay() || peer_.seen.requests <= 1, "a request that is not idempotent is sent once");
        const int later_attempts = setup_.hedged && setup_.method == "GET" ? 1 : retries_;
        expect(std::cmp_less_equal(peer_.seen.requests, 1 + later_attempts),
               "an attempt sends one request, and only a GET is hedged");
        expect(!peer_.seen.damaged_request, "a request arrives as it was given");
    }

    [[nodiscard]] bool ended_as(const ending& expected) const {
        const bool transient = retry::http::is_transient(retry::failure{code_});
        switch (expected.is) {
        case kind::any: return true;
        case kind::success: return response_ && (!setup_.is_request() || response_->status == expected.status);
        case kind::status: return code_ == retry::http::status_error(expected.status);
        case kind::timed_out: return code_ == timed_out;
        case kind::transient: return transient && code_ != timed_out;
        case kind::final: return code_.failed() && !transient;
        }
        return false;
    }

    void check_expected_ending() {
        const ending& expected = setup_.expected;
        if (expected.is == kind::any) return;
        expect(ended_as(expected) && retries_ == expected.retries && ended_at_ == expected.at,
               "the call ends as expected, and not with " +
                   (response_ ? "status " + std::to_string(response_->status) : code_.message()) + " after " +
                   std::to_string(retries_) + " retries and " + std::to_string(ended_at_ / 1ms) + " ms");

        const peer_script& script = setup_.script;
        if (!script.whole_body || retries_ > 0) return;
        if (script.early) {
            expect(peer_.seen.whole_requests == (script.then == fault::none ? 1 : 0),
                   "a 2xx lets the write finish, and any other answer ends it");
        }
        if (client_->replicas() != nullptr && script.status == 200)
            expect(!client_->replicas()->status().front().ejected, "a dead connection costs a replica no health");
        if (!client_->has_pool() || !script.keeps_alive || script.then != fault::none) return;
        if (setup_.made == way::client && retry::http::is_retryable(script.status)) {
            return expect(peer_.client_sockets().empty(), "a pool keeps nothing of an attempt that failed");
        }
        expect(!peer_.client_sockets().empty(), "a connection that is fit stays open");
        if (setup_.pooled > 0 && setup_.pooled_are == staleness::healthy)
            expect(peer_.seen.connections == setup_.pooled && peer_.client_sockets().size() == setup_.pooled,
                   "a healthy pool is used, and loses nothing");
    }

    const scenario& setup_;
    peer peer_{setup_.script, setup_.tls, request_body(setup_)};
    asio::cancellation_signal signal_;
    std::optional<asio::io_context> io_{std::in_place};
    std::optional<retry::testing::virtual_time> time_{std::in_place, *io_};
    std::unique_ptr<client> client_ = make_client(setup_, *io_);
    std::shared_ptr<checking_monitor> monitor_ = std::make_shared<checking_monitor>(static_cast<promises&>(*this));

    std::size_t boundary_ = 0;
    int retries_ = 0;
    int steps_overdue_ = 0;
    bool cancelled_ = false;
    bool replaced_after_request_ = false;
    retry::duration retry_due_{};
    std::optional<retry::duration> attempt_began_;
    std::optional<retry::duration> page_due_;

    int completions_ = 0;
    std::optional<response> response_;
    error_code code_;
    retry::duration ended_at_{};
    bool cancelled_in_time_ = false;
    verdict result_;
};

} // namespace

verdict run(const scenario& setup, const schedule& injections) { return world{setup}.run(injections); }

} // namespace sweep
