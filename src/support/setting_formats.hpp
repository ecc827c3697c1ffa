#pragma once

// The value formats of settings. Each `parse` throws `setting_error`, and round-trips with `text`.

#include <asio_retry/detail/support/backoff_parts.hpp>
#include <asio_retry/priority.hpp>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace ASIO_RETRY_NAMESPACE::detail {

class setting_error : public std::invalid_argument {
public:
    /// `cause` continues a sentence that begins with the key.
    setting_error(const std::string& key, const std::string& cause)
        : std::invalid_argument{"asio_retry: " + key + ' ' + cause}, cause_size_{cause.size()} {}

    [[nodiscard]] std::string_view cause() const noexcept {
        const std::string_view all = what();
        return all.substr(all.size() - cause_size_);
    }

private:
    std::size_t cause_size_;
};

/// A setting's key and its unparsed value.
struct typed_value {
    std::string_view key;
    std::string_view text;
};

/// Throws `setting_error`: "<key> must be <requirement>, got <text><suggestion>".
[[noreturn]] void reject_value(typed_value input, const std::string& requirement,
                               const std::string& suggestion = {});

struct duration_format {
    bool may_be_zero = true;
    std::string_view endless{}; // the keyword for `duration::max()`, or empty
    std::string_view others{};  // other accepted values, for the error message

    [[nodiscard]] duration parse(typed_value input) const;
    /// Returns `nullopt` for a `length` that `parse` would reject.
    [[nodiscard]] std::optional<std::string> text(duration length) const;
};

struct number_format {
    double lowest = 0;
    bool may_be_zero = true;
    double highest = std::numeric_limits<double>::infinity();
    bool takes_percent = false;

    [[nodiscard]] double parse(typed_value input) const;
    [[nodiscard]] static std::string text(double value);
};

struct count_format {
    int lowest = 1;

    [[nodiscard]] int parse(typed_value input) const;
    [[nodiscard]] static std::string text(int count);
};

/// An integer of at least 1, or `word` for `nullopt`.
template <class Count>
struct count_or_word_format {
    std::string_view word;

    [[nodiscard]] std::optional<Count> parse(typed_value input) const;
    [[nodiscard]] std::string text(std::optional<Count> count) const {
        return count ? std::to_string(*count) : std::string{word};
    }
};

struct shape_format {
    [[nodiscard]] static backoff_shape parse(typed_value input);
    [[nodiscard]] static std::string text(backoff_shape shape);
};

struct priority_format {
    [[nodiscard]] static priority parse(typed_value input);
    [[nodiscard]] static std::optional<std::string> text(std::optional<priority> level);
};

struct jitter_format {
    [[nodiscard]] static backoff_jitter parse(typed_value input);
    [[nodiscard]] static std::string text(backoff_jitter jitter);
};

[[nodiscard]] bool parse_switch(typed_value input);

} // namespace ASIO_RETRY_NAMESPACE::detail
