#include "policy_tables.hpp"

#include "../../support/escape.hpp"
#include "../../support/quantity_text.hpp"
#include "../../support/words.hpp"
#include "toml_segments.hpp"

#include <asio_retry/policy_file.hpp>

// toml++ asserts some things that bad input makes false, such as that a table's name follows its bracket, and then
// reports them properly. Under NDEBUG it would let the optimiser assume them.
#undef NDEBUG
#define TOML_ASSERT(condition) static_assert(true)
#include <toml++/toml.h>

#include <algorithm>
#include <cmath>
#include <optional>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

constexpr std::string_view newest_format = "1";

/// What `policy::set` would be given for this value.
std::optional<std::string> scalar_text(const toml::node& value) {
    if (const auto* text = value.as_string()) return text->get();
    if (const auto* count = value.as_integer()) return std::to_string(count->get());
    if (const auto* flag = value.as_boolean()) return flag->get() ? "true" : "false";
    if (const auto* number = value.as_floating_point()) {
        if (std::isnan(number->get())) return "nan";
        const double size = std::abs(number->get());
        return (number->get() < 0 ? "-" : "") + (std::isinf(size) ? "inf" : format_number(size));
    }
    return std::nullopt;
}

/// In the order of the file, so that the first fault is the one reported.
std::vector<std::pair<const toml::key*, const toml::node*>> entries_of(const toml::table& table) {
    std::vector<std::pair<const toml::key*, const toml::node*>> entries;
    for (const auto& [key, value] : table) entries.emplace_back(&key, &value);
    std::ranges::sort(entries, [](auto a, auto b) { return a.first->source().begin < b.first->source().begin; });
    return entries;
}

class table_reader {
public:
    explicit table_reader(std::filesystem::path file) : file_{std::move(file)} {}

    void read(const toml_segment& segment) {
        lines_before_ = segment.lines_before;
        const toml::table root = parse(segment);
        for (const auto& [key, value] : entries_of(root)) {
            const std::string name{key->str()};
            if (const auto* table = value->as_table()) {
                read_policy(*key, *table);
            } else if (normalize_text(name) == "format") {
                check_format(*key, *value);
            } else if (value->is_array_of_tables()) {
                reject_key(*key, name, "must be a table, with single brackets around its name");
            } else {
                reject_key(*key, name, "is outside any table; put it under [default], or under a policy's name");
            }
        }
    }

    [[nodiscard]] policy_tables take() { return std::move(tables_); }

private:
    [[nodiscard]] std::size_t line_of(const toml::key& key) const {
        return lines_before_ + key.source().begin.line;
    }

    [[noreturn]] void reject_key(const toml::key& key, const std::string& written_as,
                                 std::string_view cause) const {
        throw policy_file_error{file_, line_of(key), written_as, std::string{cause}};
    }

    [[nodiscard]] toml::table parse(const toml_segment& segment) const {
        try {
            return toml::parse(segment.text);
        } catch (const toml::parse_error& error) {
            reject_toml(file_, segment, error.source().begin.line, error.description());
        }
    }

    void check_format(const toml::key& key, const toml::node& value) const {
        const std::string format = normalize_text(scalar_text(value).value_or(""));
        if (format == newest_format) return;
        reject_key(key, "format",
                   "must be " + std::string{newest_format} + ", the newest that this program reads, got " +
                       quote_text(format));
    }

    void read_policy(const toml::key& key, const toml::table& table) {
        const std::string name{key.str()};
        // A misspelt [default] would be an unbound policy, and have no effect.
        if (normalize_text(name) == "defaults") reject_key(key, name, "must be spelt [default]");
        const bool is_default = normalize_text(name) == default_table;
        read_settings(tables_[is_default ? std::string{default_table} : name], name, "", table);
    }

    void read_settings(std::vector<file_setting>& into, const std::string& name, const std::string& prefix,
                       const toml::table& table) {
        for (const auto& [key, value] : entries_of(table)) {
            const std::string path = prefix + std::string{key->str()};
            const std::string written_as = std::string{name}.append(".").append(path);
            const auto* inner = value->as_table();
            try {
                if (inner == nullptr) {
                    add_setting(into, find_setting(path), *key, written_as, *value);
                } else if (inner->empty()) {
                    reject_key(*key, written_as, "is an empty table, which would set nothing");
                } else {
                    read_settings(into, name, path + '.', *inner);
                }
            } catch (const setting_error& error) {
                reject_key(*key, written_as, error.cause());
            }
        }
    }

    void add_setting(std::vector<file_setting>& into, const setting_key& known, const toml::key& key,
                     const std::string& written_as, const toml::node& value) {
        const auto text = scalar_text(value);
        if (!text)
            reject_key(key, written_as,
                       "must be text in quotes, a number, true or false; not a list, a date or a time");
        known.assign(scratch_, *text);

        // TOML takes "Max-Attempts" and "max_attempts" for two keys.
        if (const auto earlier = std::ranges::find(into, &known, &file_setting::key); earlier != into.end()) {
            reject_key(key, written_as, "is already set, on line " + std::to_string(earlier->line));
        }
        into.push_back({&known, *text, written_as, line_of(key)});
    }

    std::filesystem::path file_;
    std::size_t lines_before_ = 0;
    setting_values scratch_ = policy_editor::read({});
    policy_tables tables_;
};

} // namespace

policy_tables parse_policy_tables(const std::filesystem::path& file, std::string_view text) {
    table_reader reader{file};
    for (const toml_segment& segment : split_document(file, text)) reader.read(segment);
    return reader.take();
}

} // namespace ASIO_RETRY_NAMESPACE::detail
