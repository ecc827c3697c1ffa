#include "setting_keys.hpp"

#include "../support/escape.hpp"
#include "../support/words.hpp"

#include <algorithm>
#include <ranges>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

using key_list = std::vector<setting_key>;
using listed_text = std::optional<std::string>;

template <class Values, class Value, class Owner>
auto& part_of(Values& values, Value Owner::* member) {
    if constexpr (std::is_same_v<Owner, policy_data>) {
        return values.data.*member;
    } else {
        return values.*member;
    }
}

template <class Format, class Member>
setting_key key_for(const char* name, Format format, Member member) {
    return {name,
            [=](setting_values& values, std::string_view text) {
                part_of(values, member) = format.parse({name, text});
            },
            [=](const setting_values& values) -> listed_text { return format.text(part_of(values, member)); }};
}

void add_limit_keys(key_list& keys) {
    constexpr duration_format limit{.may_be_zero = false, .endless = "off"};
    keys.push_back(
        key_for("max_attempts", count_or_word_format<std::int64_t>{"unlimited"}, &policy_data::max_attempts));
    keys.push_back(key_for("deadline", limit, &setting_values::deadline));
    keys.push_back(key_for("attempt_timeout", limit, &policy_data::attempt_timeout));
    keys.push_back(key_for("reset_after", duration_format{.endless = "off"}, &policy_data::reset_after));
    keys.push_back(
        key_for("max_retry_after", duration_format{.endless = "unlimited"}, &policy_data::max_retry_after));
    keys.push_back(key_for("priority", priority_format{}, &setting_values::priority));
}

std::any options_in(const policy_data& data, const guard_kind& kind) {
    const auto found = (data.guards.has(kind) ? data.guards : data.disabled_guards).find(kind).shared;
    return found ? kind.options(*found) : kind.defaults();
}

bool is_disabled(const policy_data& data, const guard_kind& kind) {
    return !data.guards.has(kind) && data.disabled_guards.has(kind);
}

void recreate_guard(policy_data& data, const guard_kind& kind, const std::any& options, bool enabled) {
    (enabled ? data.disabled_guards : data.guards).remove(kind);
    (enabled ? data.guards : data.disabled_guards).insert({kind.make(options)}, guard_kinds);
}

/// `hedge_after` takes a fixed delay, or the one option of the guard that finds a delay.
void add_hedge_keys(key_list& keys) {
    const option_key quantile = adaptive_delay_kind.keys().front();
    const auto assign = [quantile](setting_values& values, std::string_view text) {
        constexpr duration_format delay{.others = R"(, a quantile such as "p95", or "off")"};
        const typed_value typed{quantile.name, text};
        std::any options = options_in(values.data, adaptive_delay_kind);
        const bool adapts = normalize_text(text).starts_with('p');
        if (adapts) quantile.assign(options, typed);
        values.data.hedge_after = normalize_text(text) == "off"
                                      ? std::nullopt
                                      : std::optional{adapts ? duration::max() : delay.parse(typed)};
        if (adapts || values.data.guards.has(adaptive_delay_kind)) {
            recreate_guard(values.data, adaptive_delay_kind, options, adapts);
        }
    };
    const auto text_in = [quantile](const setting_values& values) -> listed_text {
        if (values.data.guards.has(adaptive_delay_kind))
            return quantile.text(options_in(values.data, adaptive_delay_kind));
        return values.data.hedge_after ? duration_format{}.text(*values.data.hedge_after) : "off";
    };
    keys.push_back({std::string{quantile.name}, assign, text_in, &adaptive_delay_kind});
    keys.push_back(key_for("hedge_max_running", count_format{}, &policy_data::hedge_max_running));
}

/// `shapes` are those that use the part. If there are none, all do, and so does a sequence or a function.
template <class Format, class Value>
setting_key backoff_key(const char* name, Format format, Value backoff_parts::* member,
                        const std::vector<backoff_shape>& shapes = {}) {
    const auto assign = [=](setting_values& values, std::string_view text) {
        backoff_parts parts = get_parts(values.data.delays);
        if (!shapes.empty() && parts.shape == backoff_shape::custom) parts.shape = backoff_parts{}.shape;
        parts.*member = format.parse({name, text});
        values.data.delays = backoff_from(parts);
    };
    const auto text_in = [=](const setting_values& values) -> listed_text {
        const backoff_parts& parts = get_parts(values.data.delays);
        if (!shapes.empty() && !std::ranges::contains(shapes, parts.shape)) return std::nullopt;
        if constexpr (std::is_same_v<Value, decltype(parts.step)>) {
            return format.text(parts.linear_step());
        } else {
            return format.text(parts.*member);
        }
    };
    return {name, assign, text_in};
}

void add_backoff_keys(key_list& keys) {
    using shape = backoff_shape;
    const std::vector named{shape::constant, shape::linear, shape::exponential, shape::fibonacci,
                            shape::decorrelated};
    keys.push_back(backoff_key("backoff.shape", shape_format{}, &backoff_parts::shape, named));
    keys.push_back(backoff_key("backoff.first", duration_format{}, &backoff_parts::first, named));
    keys.push_back(
        backoff_key("backoff.factor", number_format{.lowest = 1}, &backoff_parts::factor, {shape::exponential}));
    keys.push_back(backoff_key("backoff.step", duration_format{}, &backoff_parts::step, {shape::linear}));
    keys.push_back(backoff_key("backoff.cap", duration_format{.endless = "unlimited"}, &backoff_parts::cap));
    keys.push_back(backoff_key("backoff.jitter", jitter_format{}, &backoff_parts::jitter));
}

void add_guard_keys(key_list& keys, const guard_kind* kind) {
    const std::string prefix = std::string{kind->name} + '.';
    const auto enable = [kind, name = prefix + "enabled"](setting_values& values, std::string_view text) {
        recreate_guard(values.data, *kind, options_in(values.data, *kind), parse_switch({name, text}));
    };
    const auto is_enabled = [kind](const setting_values& values) -> listed_text {
        if (is_disabled(values.data, *kind)) return "false";
        return values.data.guards.has(*kind) ? listed_text{"true"} : std::nullopt;
    };
    keys.push_back({prefix + "enabled", enable, is_enabled});

    for (const option_key& one : kind->keys()) {
        const std::string name = prefix + std::string{one.name};
        const auto assign = [kind, one, name](setting_values& values, std::string_view text) {
            std::any options = options_in(values.data, *kind);
            one.assign(options, {name, text});
            recreate_guard(values.data, *kind, options, !is_disabled(values.data, *kind));
        };
        const auto text_in = [kind, one](const setting_values& values) {
            return values.data.guards.has(*kind) ? one.text(options_in(values.data, *kind)) : std::nullopt;
        };
        keys.push_back({name, assign, text_in, kind});
    }
}

} // namespace

const std::vector<setting_key>& setting_keys() {
    static const key_list all = [] {
        key_list keys;
        add_limit_keys(keys);
        add_hedge_keys(keys);
        add_backoff_keys(keys);
        for (const guard_kind* kind : std::views::reverse(guard_kinds)) {
            if (!kind->name.empty()) add_guard_keys(keys, kind);
        }
        return keys;
    }();
    return all;
}

const setting_key& find_setting(std::string_view typed) {
    std::string name = normalize_text(typed);
    std::ranges::replace(name, '-', '_');
    const key_list& keys = setting_keys();
    if (const auto found = std::ranges::find(keys, name, &setting_key::name); found != keys.end()) return *found;

    std::vector<std::string_view> names;
    for (const setting_key& key : keys) names.emplace_back(key.name);
    throw setting_error{quote_text(typed),
                        "is not a setting; the nearest is " + quote_text(find_nearest_word(name, names))};
}

} // namespace ASIO_RETRY_NAMESPACE::detail
