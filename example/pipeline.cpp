// Delivers lines through one stage, which waits out an outage. Every line read comes out exactly once.

#include "pipeline/dead_letters.hpp"
#include "pipeline/item.hpp"
#include "pipeline/line_reader.hpp"
#include "pipeline/progress.hpp"
#include "support/command_line.hpp"
#include "support/signals.hpp"

#include <asio_retry/for_each.hpp>
#include <asio_retry/tcp.hpp>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>

#include <csignal>
#include <fstream>
#include <iostream>

namespace asio = boost::asio;
namespace retry = asio_retry;
using asio::awaitable;
using asio::use_awaitable;
using example::item;
using retry::error_code;
using namespace std::chrono_literals;

namespace {

constexpr std::string_view usage = R"(usage: pipeline --sink HOST:PORT --dead-letters FILE [options]

Delivers each input line, of up to 64 KiB, as "KEY LINE" on a connection of its own. The sink answers OK, BUSY
to have it sent again, or anything else to refuse it. A repeat has the same KEY, and the sink must ignore it.
Delivered lines are printed. The others are appended to FILE as JSON, with their key and their report.
An outage of the sink costs a line none of its attempts. If it outlasts the patience, the run fails.
SIGINT, SIGTERM or SIGHUP ends the reading, and 5 s later the retrying. What has been read still comes out.
Exit status: 0 all delivered, 1 failed, 2 bad usage, 3 some dead letters.
)";

constexpr auto retries_after_signal = 5s;

struct sink_busy : std::runtime_error {
    sink_busy() : runtime_error{"the sink is busy"} {}
};

awaitable<void> send_once(const example::address& sink, const item& next, retry::attempt& attempt) {
    if (!next.defect.empty()) throw std::runtime_error{std::string{next.defect}};
    next.key = attempt.idempotency_key();
    auto socket = co_await retry::connect_tcp(sink.host, sink.port);
    const std::string request = next.key + ' ' + next.text + '\n';
    co_await asio::async_write(socket, asio::buffer(request), use_awaitable);

    std::string answer;
    error_code error;
    co_await asio::async_read_until(socket, asio::dynamic_buffer(answer, 1024), '\n',
                                    asio::redirect_error(use_awaitable, error));
    if (error == asio::error::not_found) throw std::runtime_error{"the sink's answer is over 1 KiB"};
    if (error) throw boost::system::system_error{error};
    answer.erase(answer.find_first_of("\r\n"));
    if (answer == "BUSY") throw sink_busy{};
    if (answer != "OK") throw std::runtime_error{"the sink said: " + answer};
}

int run_pipeline(const example::po::variables_map& given) {
    const auto sink = example::parse_address(given["sink"].as<std::string>());
    const retry::for_each_options options{.concurrency = example::count(given, "workers"),
                                          .patience = example::seconds(given, "patience")};
    example::progress progress;
    const auto policy = retry::policy{}
                            .max_attempts(example::count(given, "attempts"))
                            .backoff(retry::exponential(example::seconds(given, "delay")).cap(1min).equal_jitter())
                            .attempt_timeout(example::seconds(given, "timeout"))
                            .retry_on<sink_busy>()
                            .on_event([&](const retry::event& event) { progress.hear(event); });

    const std::string dead_path = example::output_path(given, "dead-letters");
    asio::io_context io{1};
    example::line_reader input{io, given["input"].as<std::string>()};
    example::check_distinct(input.descriptor(), dead_path);
    std::ofstream dead_letters = example::open_dead_letters(dead_path);

    const auto send = [&](const item& next, retry::attempt& attempt) { return send_once(sink, next, attempt); };
    const auto record = [&](const item& done, const retry::outcome<void>& sent) {
        const std::string line = sent ? done.text : example::dead_letter(done, sent.report());
        progress.count(bool{sent});
        if ((sent ? std::cout : dead_letters) << line << '\n' << std::flush) return;
        std::cerr << "error: cannot record this " << (sent ? "delivery: " : "dead letter: ")
                  << example::printable(line) << '\n';
        input.stop();
    };
    const auto deliver = [&]() -> awaitable<void> {
        co_await asio::this_coro::reset_cancellation_state(asio::enable_partial_cancellation{});
        co_await retry::async_for_each([&] { return input.next(); }, send, record, policy, options);
    };

    // A partial cancellation ends the waits, and lets the running attempts finish.
    asio::cancellation_signal give_up;
    asio::steady_timer grace{io};
    std::ios::sync_with_stdio(false); // stdio would fail a blocked write when a signal arrives
    asio::signal_set signals{io, SIGINT, SIGTERM};
    example::add_other_ending_signals(signals);
    signals.async_wait([&](error_code aborted, int) {
        if (aborted) return;
        input.stop();
        grace.expires_after(retries_after_signal);
        grace.async_wait([&](error_code done) {
            if (!done) give_up.emit(asio::cancellation_type::partial);
        });
    });

    std::optional<retry::failure> ending;
    asio::co_spawn(io, deliver, asio::bind_cancellation_slot(give_up.slot(), [&](const std::exception_ptr& thrown) {
                       if (thrown) ending.emplace(thrown);
                       io.stop();
                   }));
    io.run();

    // What is left in the reader's buffer. A file can be read again, from the line that is named below.
    const bool failed = ending && ending->code() != asio::error::operation_aborted;
    while (const auto unsent = failed && input.is_file() ? std::nullopt : input.next_buffered())
        record(*unsent, {});
    progress.end();
    if (failed) {
        throw std::runtime_error{"gave up, having read up to line " + std::to_string(input.lines()) + ": " +
                                 ending->message()};
    }
    input.check();
    return !std::cout || !dead_letters ? 1 : progress.any_dead() ? 3 : 0;
}

} // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): formatting a default value cannot fail
int main(int argc, char** argv) {
    namespace po = example::po;
    po::options_description options;
    auto add = options.add_options();
    add("sink", po::value<std::string>()->required()->value_name("HOST:PORT"), "where lines go");
    add("dead-letters", po::value<std::string>()->required()->value_name("FILE"), "where failures go");
    add("input", po::value<std::string>()->default_value("/dev/stdin")->value_name("FILE"),
        "where lines come from");
    add("workers", po::value<int>()->default_value(16)->value_name("N"), "deliveries at once");
    add("attempts", po::value<int>()->default_value(4)->value_name("N"), "for each line");
    add("delay", po::value<double>()->default_value(0.1, "0.1")->value_name("SECONDS"), "the first backoff");
    add("timeout", po::value<double>()->default_value(5)->value_name("SECONDS"), "for each attempt");
    add("patience", po::value<double>()->default_value(300)->value_name("SECONDS"), "for an outage of the sink");
    return example::run_program(argc, argv, usage, options, {}, run_pipeline);
}
