#include "../load_balancing/replica_table.hpp"
#include "../support/validation.hpp"
#include "name_lookup.hpp"

#include <asio_retry/detail/support/saturating.hpp>
#include <asio_retry/dns_replicas.hpp>

#include <mutex>
#include <utility>

namespace ASIO_RETRY_NAMESPACE {

namespace detail {
namespace {

/// The minimum interval between lookups that are triggered by unreachable replicas.
constexpr duration min_early_lookup_interval = std::chrono::milliseconds{500};

class dns_source final : public replica_source, public waker, public std::enable_shared_from_this<dns_source> {
public:
    dns_source(const std::shared_ptr<replica_table>& table, host_service server, duration refresh)
        : table_{table}, server_{std::move(server)}, refresh_{refresh} {}

    [[nodiscard]] std::string get_name() const override { return server_.host + ':' + server_.service; }

    [[nodiscard]] status current() const override {
        const std::scoped_lock lock{mutex_};
        return status_;
    }

    status refresh(time_point now, bool unreachable) override {
        const std::scoped_lock lock{mutex_};
        const bool is_due = unreachable ? now >= early_due_ : !status_.has_list || now >= due_;
        if (is_lookup_pending() || !is_due) return status_;
        if (unreachable) early_due_ = add_saturating(now, min_early_lookup_interval);
        due_ = add_saturating(now, refresh_);
        if (status_.has_list) static_cast<void>(start_lookup()); // a failure keeps the list
        return status_;
    }

    [[nodiscard]] error_code wake_after(std::uint64_t update_count, const std::shared_ptr<waker>& call) override {
        if (!call->is_thread_safe()) return asio::error::operation_not_supported;
        const std::scoped_lock lock{mutex_};
        if (status_.update_count > update_count) {
            call->wake();
            return {};
        }
        waiting_.add(call);
        return is_lookup_pending() ? error_code{} : start_lookup();
    }

    void throw_failure(error_code wait_error) const override {
        const std::scoped_lock lock{mutex_};
        if (!wait_error && completed_lookup_) static_cast<void>(completed_lookup_->result());
        throw system_error{wait_error ? wait_error : error_code{asio::error::timed_out}, "look up " + get_name()};
    }

private:
    // The next two functions require `mutex_` to be locked.
    [[nodiscard]] bool is_lookup_pending() const noexcept {
        return pending_lookup_ && !pending_lookup_->is_inherited();
    }
    [[nodiscard]] error_code start_lookup() {
        const auto started = name_lookup::start(server_.host, server_.service, shared_from_this());
        pending_lookup_ = started.value_or(nullptr);
        return started.error_or(error_code{});
    }

    /// Runs on the lookup thread when the lookup completes.
    void wake() override {
        std::unique_lock lock{mutex_};
        const std::shared_ptr<const name_lookup> completed = pending_lookup_;
        lock.unlock(); // replacing closes connections, which no call should wait for
        const bool is_published = publish_addresses(*completed);

        lock.lock();
        completed_lookup_ = std::exchange(pending_lookup_, nullptr);
        status_ = {status_.has_list || is_published, status_.update_count + 1};
        std::exchange(waiting_, {}).wake_all();
    }

    [[nodiscard]] bool publish_addresses(const name_lookup& completed) const {
        replica_values values;
        try {
            for (const asio::ip::tcp::endpoint& address : completed.result()) {
                host_service one{address.address().to_string(), std::to_string(address.port())};
                one.name = server_.host;
                values.push_back(std::make_shared<replica_value_of<host_service>>(std::move(one)));
                values.back()->address_family = address.protocol().family();
            }
        } catch (const std::exception&) {
            return false;
        }
        if (const auto table = table_.lock()) table->replace(values);
        return true;
    }

    const std::weak_ptr<replica_table> table_;
    const host_service server_;
    const duration refresh_;

    mutable std::mutex mutex_;
    status status_;
    time_point due_;
    time_point early_due_ = time_point::min();
    std::shared_ptr<const name_lookup> pending_lookup_; // while it is under way
    std::shared_ptr<const name_lookup> completed_lookup_;
    waker_list waiting_;
};

} // namespace
} // namespace detail

replica_set<host_service> dns_replicas(std::string_view host, std::string_view service, const dns_options& dns,
                                       const replica_options& options) {
    host_service server{host, service};
    const duration refresh = detail::check_positive(dns.refresh, "dns_options.refresh");
    if (detail::numeric_address(server.host, server.service)) return replica_set{std::vector{server}, options};

    auto replicas = detail::empty_replica_set<host_service>(options);
    const std::shared_ptr<detail::replica_table>& table = detail::get_table(replicas);
    table->source = std::make_shared<detail::dns_source>(table, std::move(server), refresh);
    return replicas;
}

} // namespace ASIO_RETRY_NAMESPACE
