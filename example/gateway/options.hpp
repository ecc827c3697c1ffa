#pragma once

#include "../support/command_line.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <boost/lexical_cast/try_lexical_convert.hpp>

#include <optional>
#include <string>
#include <vector>

namespace example {

constexpr std::string_view gateway_usage = R"(usage: gateway --listen ADDRESS:PORT --upstream HOST:PORT... [options]

Forwards HTTP requests of up to 1 MiB to the replicas of one service, and retries each until its deadline. It
answers 503 when a limit refuses a request, 504 when the deadline is reached and 502 for any other failure.
SIGINT or SIGTERM lets the requests in flight finish. Exit status: 0 drained, 1 failed, 2 bad usage.
)";

[[nodiscard]] inline po::options_description gateway_options() {
    const auto text = [](const char* name) { return po::value<std::string>()->value_name(name); };
    po::options_description options;
    auto add = options.add_options();
    add("listen", text("ADDRESS:PORT")->required(), "port 0 picks a free one");
    add("upstream", po::value<std::vector<std::string>>()->required()->value_name("HOST:PORT"),
        "where requests go; repeat it for each replica");
    add("threads", po::value<int>()->default_value(2)->value_name("N"), "how many threads serve");
    add("deadline", po::value<double>()->default_value(10)->value_name("SECONDS"), "for each request");
    add("timeout", po::value<double>()->default_value(3)->value_name("SECONDS"), "for each attempt");
    add("hedge", text("SECONDS|auto|off"),
        "when a slow GET, HEAD or OPTIONS is also sent to another replica; auto if there are several, else off");
    add("max-concurrent", text("N|auto|off")->default_value("off"), "how many attempts may run at once");
    add("rate", text("N|off")->default_value("off"), "how many attempts may start each second");
    add("policy", text("FILE"), "a TOML file, watched for changes, whose [upstream] table overrides these options");
    add("metrics", text("ADDRESS:PORT"), "where Prometheus can scrape /metrics");
    add("unguarded", "use no budget and no breaker, to see what they save");
    return options;
}

/// The value of an option that takes a number or a word. With neither member set, it is off.
template <class Number>
struct setting {
    std::optional<Number> number;
    bool is_auto = false;
};

/// Takes "off", a number above zero, and "auto" if the option has that.
template <class Number>
[[nodiscard]] setting<Number> read_setting(const po::variables_map& given, const std::string& option,
                                           bool has_auto) {
    const auto& text = given[option].as<std::string>();
    const std::string word = boost::to_lower_copy(boost::trim_copy(text));
    if (word == "off" || (has_auto && word == "auto")) return {std::nullopt, word == "auto"};
    if (Number number{}; boost::conversion::try_lexical_convert(word, number) && number > 0) return {number, false};
    throw std::invalid_argument{"--" + option + " must be a " + (std::is_integral_v<Number> ? "whole " : "") +
                                "number above zero" + (has_auto ? ", auto" : "") + " or off, and not '" + text +
                                "'"};
}

} // namespace example
