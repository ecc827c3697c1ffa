#pragma once

#include <boost/asio/execution_context.hpp>

#include <functional>
#include <map>
#include <utility>

namespace explorer {

/// The handlers of attempts that are waiting, by attempt. Their context owns them, as it owns a socket's.
class waits final : public boost::asio::execution_context::service {
public:
    /// Told whether the wait ran to its end.
    using handler = std::function<void(bool)>;

    static inline boost::asio::execution_context::id id;
    explicit waits(boost::asio::execution_context& owner) : service{owner} {}

    void add(std::size_t attempt, handler resume) { pending_.emplace(attempt, std::move(resume)); }

    /// Empty if that attempt is not waiting.
    handler take(std::size_t attempt) {
        const auto found = pending_.extract(attempt);
        return found ? std::move(found.mapped()) : handler{};
    }

    std::map<std::size_t, handler> take_all() { return std::exchange(pending_, {}); }

private:
    void shutdown() override { take_all(); }

    std::map<std::size_t, handler> pending_;
};

} // namespace explorer
