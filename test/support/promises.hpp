#pragma once

#include <string>
#include <string_view>

/// Remembers the first promise that one run broke. What follows from it would only mislead.
class promises {
public:
    void expect(bool holds, std::string_view promise) {
        if (!holds && broken_.empty()) broken_ = promise;
    }

    [[nodiscard]] bool all_kept() const { return broken_.empty(); }
    [[nodiscard]] const std::string& broken() const { return broken_; }

private:
    std::string broken_;
};
