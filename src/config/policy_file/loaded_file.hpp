#pragma once

#include "bound_policy.hpp"
#include "file_version.hpp"

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace ASIO_RETRY_NAMESPACE::detail {

/// What copies of a `policy_file` share: the last good version, and the names bound to it. Thread-safe.
class loaded_file {
public:
    /// What one watcher remembers between polls.
    struct watch_state {
        std::optional<file_version> last_read;
        std::optional<file_version> rejected;
    };

    explicit loaded_file(const std::filesystem::path& path);

    [[nodiscard]] std::shared_ptr<const bound_policy> bind(std::string_view name, const policy& base);
    void reload();
    /// Reloads if the file is as the last poll found it, and is neither in force nor already rejected.
    void poll(watch_state& watcher);

private:
    void load(file_version version);
    void commit(bound_policy& bound, const policy_update& update);
    /// Throws if the tables lack the name, or change a guard that another bound name shares.
    [[nodiscard]] policy_update prepare(const bound_policy& bound, const policy_tables& tables) const;
    [[noreturn]] void reject_shared_edit(const file_setting& edit, const bound_policy& one,
                                         const bound_policy& other) const;

    const std::filesystem::path display_path_;
    const std::filesystem::path path_; // absolute, since the working directory may change

    std::mutex mutex_; // held while reading too, so that an older version never replaces a newer one
    file_version active_version_;
    policy_tables tables_;
    std::map<std::string_view, std::shared_ptr<bound_policy>> bound_; // by their own names
    std::multimap<const admission_controller*, const bound_policy*> guard_users_;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
