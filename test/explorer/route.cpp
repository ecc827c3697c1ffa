#include "route.hpp"

#include <algorithm>

namespace explorer {
namespace {

std::vector<std::string> replica_names(std::size_t first, std::size_t count) {
    std::vector<std::string> names;
    while (names.size() < count) names.push_back("replica " + std::to_string(first + names.size()));
    return names;
}

} // namespace

route::route(std::size_t count, promises& checks)
    : count_{count}, checks_{&checks}, replicas_{replica_names(0, count), {.eject_after = 1}} {}

void route::replace_one() { replicas_.replace(replica_names(++replaced_, count_)); }

void route::note_start(const std::string& replica, retry::duration now) {
    checks_->expect(!has_untried() || std::ranges::count(tried_, replica) == 0,
                    "an attempt goes to a replica that the call has not tried");
    checks_->expect(now >= held_until_[replica], "no attempt goes to a replica that a hint holds");
    tried_.push_back(replica);
}

void route::check_in_flight(const std::vector<const std::string*>& in_use) const {
    for (const std::string* replica : in_use)
        checks_->expect(std::ranges::count(tried_, *replica) > 0, "a replica stays valid for its attempt");
    for (const auto& one : replicas_.status()) {
        const auto users =
            std::ranges::count_if(in_use, [&](const std::string* used) { return *used == one.value; });
        checks_->expect(one.in_flight == users, "in_flight counts the attempts that are running");
    }
}

} // namespace explorer
