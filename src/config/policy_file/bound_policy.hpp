#pragma once

#include "policy_tables.hpp"

#include <any>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace ASIO_RETRY_NAMESPACE::detail {

/// The result of applying one version of the file to one name. Preparing it has no side effects.
struct policy_update {
    policy next;
    std::vector<std::pair<std::shared_ptr<admission_controller>, std::any>> new_options;
    /// For each guard of `next` whose options the file sets, one of those settings.
    std::map<const guard_kind*, const file_setting*> edits;
};

/// One bound name. `get` is thread-safe; its file calls the rest under a lock.
class bound_policy {
public:
    bound_policy(std::string_view name, const policy& base);

    [[nodiscard]] const std::string& name() const noexcept;
    /// The base's guard of this kind, else its own, else null.
    [[nodiscard]] std::shared_ptr<admission_controller> find_guard(const guard_kind& kind) const noexcept;

    /// `tables` must have this name, and outlive the result.
    [[nodiscard]] policy_update prepare(const policy_tables& tables) const;
    void commit(const policy_update& update);

    [[nodiscard]] policy get() const;

private:
    policy base_;
    setting_values original_; // the base, with guards of its own that keep the first options
    std::vector<const guard_kind*> edited_;

    mutable std::mutex mutex_;
    policy current_;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
