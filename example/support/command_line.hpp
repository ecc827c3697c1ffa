#pragma once

#include <asio_retry/host_service.hpp>

#include <boost/program_options/options_description.hpp>
#include <boost/program_options/positional_options.hpp>
#include <boost/program_options/variables_map.hpp>

#include <chrono>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace example {

namespace po = boost::program_options;

/// Parses the command line, answers `--help`, and calls `body`. Gives the exit status: `body`'s own, 2 for
/// bad usage, which includes any `std::invalid_argument`, or 1 for any other exception.
/// Output that cannot be written gives an error, and never a signal.
[[nodiscard]] int run_program(int argc, char** argv, std::string_view usage, po::options_description options,
                              const po::positional_options_description& positional,
                              const std::function<int(const po::variables_map&)>& body);

/// The value of an option, which must be above zero.
[[nodiscard]] std::chrono::duration<double> seconds(const po::variables_map& given, const char* option);
[[nodiscard]] int count(const po::variables_map& given, const char* option);

/// The value of an option that names a file to write. Refuses "-".
[[nodiscard]] std::string output_path(const po::variables_map& given, const char* option);

/// True for a number from 1 to 65535.
[[nodiscard]] bool is_port(std::string_view text) noexcept;

struct address {
    std::string host;
    std::string port;
};

/// HOST:PORT, with an IPv6 host in brackets.
[[nodiscard]] address parse_address(const std::string& text);
/// The same, but port 0 is allowed.
[[nodiscard]] address parse_listening_address(const std::string& text);
/// The values of an option that gives a HOST:PORT each time it is repeated.
[[nodiscard]] std::vector<asio_retry::host_service> servers(const po::variables_map& given, const char* option);

/// Outside text, made fit for one line of output.
[[nodiscard]] std::string printable(std::string_view text);

} // namespace example
