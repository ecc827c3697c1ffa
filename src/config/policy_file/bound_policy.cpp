#include "bound_policy.hpp"

#include <algorithm>
#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail {

bound_policy::bound_policy(std::string_view name, const policy& base)
    : base_{base.name(name)}, original_{policy_editor::read(base_)} {
    for (const auto& [shared, is_removed] : get_data(base).guards.all()) {
        original_.data.guards.insert({shared->kind().make(shared->kind().options(*shared))}, guard_kinds);
    }
}

const std::string& bound_policy::name() const noexcept { return get_data(base_).name; }

std::shared_ptr<admission_controller> bound_policy::find_guard(const guard_kind& kind) const noexcept {
    const auto of_base = get_data(base_).guards.find(kind).shared;
    return of_base ? of_base : get_data(current_).guards.find(kind).shared;
}

policy_update bound_policy::prepare(const policy_tables& tables) const {
    policy_update update;
    setting_values values = original_;
    for (const auto table : {tables.find(default_table), tables.find(name())}) {
        if (table == tables.end()) continue;
        for (const file_setting& setting : table->second) {
            setting.key->assign(values, setting.value);
            if (setting.key->option_of != nullptr) update.edits[setting.key->option_of] = &setting;
        }
    }

    // Assigning the keys created new guards. A guard that is in use keeps its identity and state, and takes the new
    // options.
    for (const guard_kind* kind : guard_kinds) {
        const auto expected = values.data.guards.find(*kind).shared;
        const auto original = original_.data.guards.find(*kind).shared;
        const auto existing = find_guard(*kind);
        if (!expected) update.edits.erase(kind);
        if (expected) {
            auto is_removed = get_data(current_).guards.find(*kind).is_removed;
            if (!is_removed && !kind->name.empty()) is_removed = std::make_shared<std::atomic<bool>>();
            values.data.guards.insert({existing ? existing : expected, is_removed}, guard_kinds);
        }
        if (existing && update.edits.contains(kind)) {
            update.new_options.emplace_back(existing, kind->options(*expected));
        } else if (existing && (expected || original) && std::ranges::contains(edited_, kind)) {
            update.new_options.emplace_back(existing, kind->options(original ? *original : *expected));
        }
    }
    update.next = policy_editor::write(base_, values);
    return update;
}

void bound_policy::commit(const policy_update& update) {
    for (const auto& [shared, is_removed] : get_data(current_).guards.all()) {
        if (!is_removed || get_data(update.next).guards.has(shared->kind())) continue;
        *is_removed = true;
        shared->kind().change(*shared, shared->kind().options(*shared)); // wakes the guard's waiters
    }
    for (const auto& [existing, options] : update.new_options) existing->kind().change(*existing, options);
    edited_.clear();
    for (const auto& edit : update.edits) edited_.push_back(edit.first);

    policy previous = update.next; // is destroyed outside the lock
    const std::scoped_lock lock{mutex_};
    std::swap(current_, previous);
}

policy bound_policy::get() const {
    const std::scoped_lock lock{mutex_};
    return current_;
}

} // namespace ASIO_RETRY_NAMESPACE::detail
