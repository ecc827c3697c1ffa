#pragma once

#include "harness.hpp"
#include "promises.hpp"

#include <asio_retry/replica_set.hpp>

#include <map>
#include <string>

namespace explorer {

/// The replicas of the explored call, and the promises about which of them its attempts go to.
class route {
public:
    route(std::size_t count, promises& checks);

    [[nodiscard]] const retry::replica_set<std::string>& replicas() const { return replicas_; }

    /// Puts a new replica in place of the first.
    void replace_one();

    void note_start(const std::string& replica, retry::duration now);
    void note_hint(const std::string& replica, retry::duration until) { held_until_[replica] = until; }

    /// Whether the call's first round has a replica left.
    [[nodiscard]] bool has_untried() const { return tried_.size() < count_; }

    /// Given the replicas of the attempts that are running.
    void check_in_flight(const std::vector<const std::string*>& in_use) const;

private:
    std::size_t count_;
    std::size_t replaced_ = 0;
    promises* checks_;
    retry::replica_set<std::string> replicas_;
    std::vector<std::string> tried_;
    std::map<std::string, retry::duration> held_until_;
};

} // namespace explorer
