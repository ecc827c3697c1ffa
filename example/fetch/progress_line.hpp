#pragma once

#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <iostream>
#include <optional>
#include <utility>

namespace example {

class progress_line {
public:
    void show(std::uint64_t done, std::optional<std::uint64_t> total) {
        const auto now = std::chrono::steady_clock::now();
        if (!on_terminal_ || (now < next_ && done != total)) return;
        next_ = now + std::chrono::milliseconds{100};
        shown_ = true;
        std::cerr << '\r' << done / 1024 << " KiB";
        if (total > 0U) std::cerr << " of " << *total / 1024 << " KiB (" << done * 100 / *total << "%)";
        std::cerr << "\x1b[K";
    }

    void end() {
        if (std::exchange(shown_, false)) std::cerr << '\n';
    }

private:
    bool on_terminal_ = isatty(STDERR_FILENO) != 0;
    bool shown_ = false;
    std::chrono::steady_clock::time_point next_;
};

} // namespace example
