#include "command_line.hpp"

#include <boost/algorithm/string/trim.hpp>
#include <boost/program_options/parsers.hpp>
#include <boost/url/authority_view.hpp>

#include <fcntl.h>
#include <unistd.h>

#include <charconv>
#include <csignal>
#include <cstdint>
#include <filesystem>
#include <iostream>

namespace example {
namespace {

template <class Number>
Number positive(const po::variables_map& given, const char* option) {
    const auto value = given[option].as<Number>();
    if (!(value > 0)) throw std::invalid_argument{std::string{"--"} + option + " must be above zero"};
    return value;
}

void guard_output() {
    for (const int number : {SIGPIPE, SIGXFSZ}) static_cast<void>(std::signal(number, SIG_IGN));
    // The number of a closed standard stream would go to the next file or socket, and the stream's text with it.
    for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (fcntl(standard, F_GETFD) < 0) static_cast<void>(open("/dev/null", O_RDONLY));
    }
}

address split_address(const std::string& text, bool may_be_zero) {
    const std::string trimmed = boost::trim_copy(text);
    const auto parsed = boost::urls::parse_authority(trimmed);
    if (!parsed || parsed->host_address().empty() || parsed->has_userinfo() ||
        !(is_port(parsed->port()) || (may_be_zero && parsed->port() == "0"))) {
        throw std::invalid_argument{"'" + text + "' is not HOST:PORT"};
    }
    return {parsed->host_address(), parsed->port()};
}

} // namespace

int run_program(int argc, char** argv, std::string_view usage, po::options_description options,
                const po::positional_options_description& positional,
                const std::function<int(const po::variables_map&)>& body) {
    const auto fail = [&](const std::exception& error, int status) {
        std::cerr << std::filesystem::path{argv[0]}.filename().string() << ": " << printable(error.what())
                  << (status == 2 ? " (see --help)\n" : "\n");
        return status;
    };
    guard_output();
    try {
        options.add_options()("help,h", "show this help");
        po::variables_map given;
        po::store(po::command_line_parser{argc, argv}.options(options).positional(positional).run(), given);
        if (given.contains("help")) {
            std::cout << usage << '\n' << options;
            return 0;
        }
        po::notify(given);
        return body(given);
    } catch (const po::error& error) {
        return fail(error, 2);
    } catch (const std::invalid_argument& error) {
        return fail(error, 2);
    } catch (const std::exception& error) {
        return fail(error, 1);
    }
}

std::chrono::duration<double> seconds(const po::variables_map& given, const char* option) {
    return std::chrono::duration<double>{positive<double>(given, option)};
}

int count(const po::variables_map& given, const char* option) { return positive<int>(given, option); }

std::string output_path(const po::variables_map& given, const char* option) {
    const auto& path = given[option].as<std::string>();
    if (path == "-") {
        throw std::invalid_argument{std::string{"--"} + option +
                                    " must be a file, and not the standard output; for a file named -, write ./-"};
    }
    return path;
}

bool is_port(std::string_view text) noexcept {
    std::uint16_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    return error == std::errc{} && end == text.data() + text.size() && number != 0;
}

address parse_address(const std::string& text) { return split_address(text, false); }

address parse_listening_address(const std::string& text) { return split_address(text, true); }

std::vector<asio_retry::host_service> servers(const po::variables_map& given, const char* option) {
    std::vector<asio_retry::host_service> all;
    for (const auto& text : given[option].as<std::vector<std::string>>()) {
        const address one = parse_address(text);
        all.emplace_back(one.host, one.port);
    }
    return all;
}

std::string printable(std::string_view text) {
    constexpr std::string_view digits = "0123456789abcdef";
    const auto byte = [&](std::size_t at) -> unsigned {
        return at < text.size() ? static_cast<unsigned char>(text[at]) : 0U;
    };
    const auto starts_c1_control = [&](std::size_t at) {
        return byte(at) == 0xC2 && (byte(at + 1) & 0xE0U) == 0x80;
    };
    std::string shown;
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (byte(at) < 0x20 || byte(at) == 0x7F || starts_c1_control(at) || (at > 0 && starts_c1_control(at - 1))) {
            shown += {'\\', 'x', digits[byte(at) / 16], digits[byte(at) % 16]};
        } else {
            shown += text[at];
        }
    }
    return shown;
}

} // namespace example
