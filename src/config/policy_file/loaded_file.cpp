#include "loaded_file.hpp"

#include "../../support/escape.hpp"
#include "../../support/words.hpp"

#include <asio_retry/policy_file.hpp>

#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

std::filesystem::path absolute_if_possible(const std::filesystem::path& path) {
    std::error_code ignored; // reading the file reports the error
    return std::filesystem::absolute(path, ignored);
}

std::string missing_table_cause(std::string_view name, const policy_tables& tables) {
    std::vector<std::string_view> names;
    for (const auto& table : tables) {
        if (table.first != default_table) names.emplace_back(table.first);
    }
    const std::string cause = "has no table in the file, but the program uses it";
    return names.empty() ? cause : cause + "; the nearest is " + quote_text(find_nearest_word(name, names));
}

} // namespace

loaded_file::loaded_file(const std::filesystem::path& path)
    : display_path_{path}, path_{absolute_if_possible(path)} {
    reload();
}

std::shared_ptr<const bound_policy> loaded_file::bind(std::string_view name, const policy& base) {
    const std::scoped_lock lock{mutex_};
    if (bound_.contains(name)) {
        throw policy_file_error{display_path_, 0, std::string{name},
                                "is already bound; copy its live_policy instead"};
    }
    const auto added = std::make_shared<bound_policy>(name, base);
    const policy_update update = prepare(*added, tables_);
    for (const auto& [shared, is_removed] : get_data(base).guards.all()) {
        // A guard that the file changes has only one user, so checking any user suffices.
        const auto user = guard_users_.find(shared.get());
        if (user == guard_users_.end()) continue;
        const auto edits = user->second->prepare(tables_).edits;
        if (edits.contains(&shared->kind())) reject_shared_edit(*edits.at(&shared->kind()), *user->second, *added);
    }

    bound_.emplace(added->name(), added);
    commit(*added, update);
    return added;
}

void loaded_file::reload() {
    const std::scoped_lock lock{mutex_};
    load(read_file_version(path_));
}

void loaded_file::poll(watch_state& watcher) {
    const std::scoped_lock lock{mutex_};
    const file_version read = read_file_version(path_);
    if (std::exchange(watcher.last_read, read) != read || watcher.rejected == read) return;
    watcher.rejected.reset();
    if (read == active_version_) return;
    try {
        load(read);
    } catch (const policy_file_error&) {
        watcher.rejected = read;
        throw;
    }
}

void loaded_file::load(file_version version) {
    if (!version.read_error.empty()) throw policy_file_error{display_path_, 0, {}, version.read_error};
    policy_tables tables = parse_policy_tables(display_path_, version.bytes);
    std::vector<std::pair<bound_policy*, policy_update>> updates;
    updates.reserve(bound_.size());
    for (const auto& [name, bound] : bound_) updates.emplace_back(bound.get(), prepare(*bound, tables));

    // Validation is complete, so the updates are applied together.
    guard_users_.clear();
    for (const auto& [bound, update] : updates) commit(*bound, update);
    tables_ = std::move(tables);
    active_version_ = std::move(version);
}

void loaded_file::commit(bound_policy& bound, const policy_update& update) {
    bound.commit(update);
    for (const guard_kind* kind : guard_kinds) {
        if (const auto used = bound.find_guard(*kind)) guard_users_.emplace(used.get(), &bound);
    }
}

policy_update loaded_file::prepare(const bound_policy& bound, const policy_tables& tables) const {
    if (!tables.contains(bound.name())) {
        throw policy_file_error{display_path_, 0, bound.name(), missing_table_cause(bound.name(), tables)};
    }
    policy_update update = bound.prepare(tables);
    for (const auto& [kind, edit] : update.edits) {
        const auto [first, last] = guard_users_.equal_range(bound.find_guard(*kind).get());
        for (auto user = first; user != last; ++user) {
            if (user->second != &bound) reject_shared_edit(*edit, bound, *user->second);
        }
    }
    return update;
}

void loaded_file::reject_shared_edit(const file_setting& edit, const bound_policy& one,
                                     const bound_policy& other) const {
    throw policy_file_error{display_path_, edit.line, edit.written_as,
                            "would change a guard that " + quote_text(one.name()) + " and " +
                                quote_text(other.name()) +
                                " share; give each its own, or set its options in the program"};
}

} // namespace ASIO_RETRY_NAMESPACE::detail
