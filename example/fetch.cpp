// Downloads a URL to a file, resuming where a broken connection left off.

#include "fetch/assembly.hpp"
#include "fetch/partial_file.hpp"
#include "fetch/progress_line.hpp"
#include "fetch/web_url.hpp"
#include "support/command_line.hpp"
#include "support/signals.hpp"
#include "support/trusting.hpp"

#include <asio_retry.hpp>
#include <asio_retry/http.hpp>
#include <asio_retry/ssl.hpp>

#include <boost/algorithm/string/trim.hpp>
#include <boost/beast/core/stream_traits.hpp>
#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/empty_body.hpp>

#include <iostream>

namespace asio = boost::asio;
namespace http = boost::beast::http;
namespace retry = asio_retry;
using asio::awaitable;
using boost::system::system_error;
using example::progress_line;
using example::web_url;

namespace {

constexpr std::string_view usage = R"(usage: fetch URL -o FILE [options]

Downloads an http or https URL. FILE ends up whole, or is left untouched.
Exit status: 0 done, 1 failed, 2 bad usage, 128 + N ended by signal N.
)";

constexpr int most_redirects = 10;
constexpr int most_setbacks = 3;
constexpr std::size_t chunk_size = std::size_t{64} * 1024;

bool is_redirect(unsigned status) { return (status >= 300 && status <= 303) || status == 307 || status == 308; }

/// Not every 2xx does: a 202 or a 204 must not replace the file. A 416 says that the file has shrunk.
bool describes_file(unsigned status) { return status == 200 || status == 203 || status == 206 || status == 416; }

/// The operation. What it has already saved carries over from one attempt to the next.
class download {
public:
    download(web_url url, example::partial_file& file, asio::ssl::context& tls, progress_line& progress)
        : url_{std::move(url)}, saved_{file}, tls_{&tls}, progress_{&progress} {}

    awaitable<void> operator()(retry::attempt& attempt) {
        web_url url = url_;
        for (int redirects = 0; redirects <= most_redirects; ++redirects) {
            std::string location;
            if (url.is_secure()) {
                auto stream = co_await retry::ssl::connect_tls(*tls_, url.host(), url.port());
                location = co_await exchange(stream, url, attempt);
            } else {
                auto stream = co_await retry::connect_tcp(url.host(), url.port());
                location = co_await exchange(stream, url, attempt);
            }
            if (location.empty()) co_return;

            const auto next = url.resolve(location);
            if (!next || (url.is_secure() && !next->is_secure()))
                throw std::runtime_error{"refused a redirect to " + location};
            url = *next;
        }
        throw std::runtime_error{"more than " + std::to_string(most_redirects) + " redirects"};
    }

private:
    /// Gives the location of a redirect, or nothing when the file is whole.
    template <class Stream>
    awaitable<std::string> exchange(Stream& stream, const web_url& url, retry::attempt& attempt) {
        // Beast's reads and TLS reads take several steps, and miss a cancellation that falls between two.
        const auto closer =
            attempt.on_interrupt([&] { boost::beast::close_socket(boost::beast::get_lowest_layer(stream)); });

        const auto request = request_for(url);
        co_await http::async_write(stream, request, asio::use_awaitable);

        boost::beast::flat_buffer buffer{chunk_size}; // also keeps a trailer within what Beast can store
        buffer.reserve(chunk_size);
        const retry::http::limits any_size{.body = std::numeric_limits<std::uint64_t>::max()};
        const auto parser = co_await retry::http::async_read_final_header<http::buffer_body>(
            stream, buffer, request.method(), any_size);
        auto& response = parser->get();
        const unsigned status = response.result_int();
        if (const auto busy = retry::http::check_status(response.base(), attempt)) throw system_error{busy};
        const std::string location = example::get_singleton_field(response, http::field::location);
        if (is_redirect(status) && !location.empty()) co_return location;
        if (!describes_file(status)) throw system_error{retry::http::status_error(status)};

        const auto length = parser->content_length();
        saved_.begin(response, length ? std::optional{*length} : std::nullopt, url.get_resource());
        // If the server always breaks off at the same place, progress() would keep the call going for ever.
        if (saved_.setbacks() >= most_setbacks) attempt.commit();

        std::vector<char> chunk(chunk_size);
        while (!parser->is_done()) {
            response.body().data = chunk.data();
            response.body().size = chunk.size();
            retry::error_code error;
            co_await http::async_read_some(stream, buffer, *parser,
                                           asio::redirect_error(asio::use_awaitable, error));
            save({chunk.data(), chunk.size() - response.body().size}, attempt);
            if (error && error != http::error::need_buffer) throw system_error{error};
        }
        saved_.check_whole();
        co_return "";
    }

    [[nodiscard]] http::request<http::empty_body> request_for(const web_url& url) const {
        http::request<http::empty_body> request{http::verb::get, url.target(), 11};
        request.set(http::field::host, url.host_and_port());
        request.set(http::field::user_agent, "asio-retry-fetch");
        request.set(http::field::accept_encoding, "identity");
        request.keep_alive(false);
        saved_.ask_for_rest(request, url.get_resource());
        return request;
    }

    void save(std::span<const char> bytes, retry::attempt& attempt) {
        if (bytes.empty()) return;
        saved_.append(bytes);
        attempt.progress();
        progress_->show(saved_.size(), saved_.total());
    }

    web_url url_;
    example::assembly saved_;
    asio::ssl::context* tls_;
    progress_line* progress_;
};

int fetch(const example::po::variables_map& given) {
    const std::string text = boost::trim_copy(given["url"].as<std::string>());
    const auto url = web_url::parse(text);
    if (!url) throw std::invalid_argument{"'" + text + "' is not an http or https URL with a valid host and port"};
    if (url->has_credentials()) throw std::invalid_argument{"credentials in a URL are not supported"};

    progress_line progress;
    auto policy =
        retry::policy{}.name("fetch").retry_if(retry::http::is_transient).on_event([&](const retry::event& event) {
            progress.end();
            if (event.kind != retry::event_kind::gave_up) retry::log_to{std::cerr}(event);
        });
    if (given.contains("attempts")) policy = policy.max_attempts(example::count(given, "attempts"));
    if (given.contains("timeout")) policy = policy.attempt_timeout(example::seconds(given, "timeout"));
    if (given.contains("deadline")) policy = policy.deadline(example::seconds(given, "deadline"));

    asio::ssl::context tls = example::trusting(given);
    asio::io_context io;
    asio::signal_set signals{io, SIGINT, SIGTERM}; // caught for as long as the partial file exists
    example::add_other_ending_signals(signals);

    example::partial_file file{example::output_path(given, "output")};
    download transfer{*url, file, tls, progress};
    if (const int signal =
            example::run_until_signalled(io, signals, retry::async_retry(std::ref(transfer), policy))) {
        return 128 + signal;
    }
    file.finish();
    return 0;
}

} // namespace

int main(int argc, char** argv) {
    namespace po = example::po;
    po::options_description options;
    auto add = options.add_options();
    add("url", po::value<std::string>()->required()->value_name("URL"), "what to download");
    add("output,o", po::value<std::string>()->required()->value_name("FILE"), "where to save it");
    add("attempts", po::value<int>()->value_name("N"), "attempts in a row without progress (default: 4)");
    add("timeout", po::value<double>()->value_name("SECONDS"), "how long an attempt may stall (default: no limit)");
    add("deadline", po::value<double>()->value_name("SECONDS"), "for the whole download (default: no limit)");
    add("cacert", po::value<std::string>()->value_name("PEM"), "trust these certificates instead of the system's");
    return example::run_program(argc, argv, usage, options, po::positional_options_description{}.add("url", 1),
                                fetch);
}
