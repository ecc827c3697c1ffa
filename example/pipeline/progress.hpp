#pragma once

#include "../support/command_line.hpp"

#include <asio_retry/event.hpp>

#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <iostream>
#include <string>

namespace example {

/// Counts the lines, shows the counts on a terminal, and says when nothing gets through.
class progress {
public:
    void count(bool delivered) {
        ++(delivered ? delivered_ : dead_);
        if (!on_terminal_ || clock::now() < next_) return;
        next_ = clock::now() + std::chrono::milliseconds{100};
        line() << counts() << std::flush;
    }

    void hear(const asio_retry::event& event) {
        if (event.kind == asio_retry::event_kind::succeeded) {
            if (failures_ >= failures_of_outage) line() << "the sink is back\n";
            failures_ = 0;
        } else if (event.kind == asio_retry::event_kind::retrying && ++failures_ == failures_of_outage) {
            line() << "waiting out an outage of the sink: " << printable(event.failure->message()) << '\n';
        }
    }

    void end() const { line() << counts() << '\n'; }
    [[nodiscard]] bool any_dead() const noexcept { return dead_ > 0; }

private:
    using clock = std::chrono::steady_clock;
    static constexpr int failures_of_outage = 4; // more retries than one bad line has by default

    [[nodiscard]] std::ostream& line() const { return std::cerr << (on_terminal_ ? "\r\x1b[K" : ""); }
    [[nodiscard]] std::string counts() const {
        return "read " + std::to_string(delivered_ + dead_) + ", delivered " + std::to_string(delivered_) +
               ", dead-lettered " + std::to_string(dead_);
    }

    bool on_terminal_ = isatty(STDERR_FILENO) != 0;
    clock::time_point next_;
    std::int64_t delivered_ = 0;
    std::int64_t dead_ = 0;
    int failures_ = 0; // since the latest success
};

} // namespace example
