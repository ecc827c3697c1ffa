#include "name_lookup.hpp"

#include <asio_retry/detail/net/address_text.hpp>
#include <asio_retry/detail/runtime/cancellation_scope.hpp>
#include <asio_retry/detail/runtime/intrusive_timer.hpp>
#include <asio_retry/detail/runtime/stored_handler.hpp>
#include <asio_retry/detail/support/saturating.hpp>

#include ASIO_RETRY_DETAIL_ASIO(associated_cancellation_slot.hpp)
#include ASIO_RETRY_DETAIL_ASIO(deferred.hpp)
#include ASIO_RETRY_DETAIL_ASIO(io_context.hpp)

#include <algorithm>
#include <deque>
#include <locale>
#include <map>
#include <mutex>
#include <thread>

namespace ASIO_RETRY_NAMESPACE::detail {

/// Runs the process's lookups. A thread exits when the queue is empty.
class lookup_thread_pool {
public:
    /// The instance is never destroyed, since its threads may outlive `main`. A child process has none of those
    /// threads, so it creates its own instance and never locks the inherited one.
    [[nodiscard]] static lookup_thread_pool& instance() {
        static constinit std::atomic<lookup_thread_pool*> current = nullptr;
        lookup_thread_pool* existing = current.load();
        if (existing != nullptr && existing->fork_generation_ == get_fork_generation()) return *existing;
        auto created = std::make_unique<lookup_thread_pool>();
        created->inherited_ = existing;
        return current.compare_exchange_strong(existing, created.get()) ? *created.release() : *existing;
    }

    [[nodiscard]] std::shared_ptr<name_lookup> start(std::string host, std::string service,
                                                     const std::shared_ptr<waker>& done) {
        for (char& letter : host) letter = std::tolower(letter, std::locale::classic());
        std::pair name{std::move(host), std::move(service)};
        const std::scoped_lock lock{mutex_};
        auto found = pending_lookups_.find(name);
        if (found == pending_lookups_.end()) {
            if (thread_count_ < max_thread_count) {
                std::thread{[this] { run_worker(); }}.detach();
                ++thread_count_;
            }
            queue_.emplace_back(std::make_shared<name_lookup>())->name_ = name;
            found = pending_lookups_.emplace(std::move(name), queue_.back()).first;
        }
        found->second->waiting_.add(done);
        return found->second;
    }

private:
    /// Further lookups queue until a thread is free.
    static constexpr int max_thread_count = 64;

    void run_worker() {
        std::unique_lock lock{mutex_};
        while (!queue_.empty()) {
            const std::shared_ptr<name_lookup> next = std::move(queue_.front());
            queue_.pop_front();
            if (!next->waiting_.is_abandoned()) { // otherwise the queue would grow during a DNS outage
                lock.unlock();
                resolve(*next);
                lock.lock();
            }
            pending_lookups_.erase(next->name_);
            lock.unlock();
            deliver_result(*next);
            lock.lock();
        }
        --thread_count_;
    }

    static void deliver_result(name_lookup& completed) {
        const fork_blocker blocker;
        completed.is_done_.store(true, std::memory_order_release);
        completed.waiting_.wake_all();
    }

    void resolve(name_lookup& lookup) {
        asio::ip::tcp::resolver resolver{resolver_context_};
        const auto entries = resolver.resolve(lookup.name_.first, lookup.name_.second, lookup.failed_);
        lookup.found_.assign(entries.begin(), entries.end());
        if (!lookup.failed_ && entries.empty()) lookup.failed_ = asio::error::host_not_found;
    }

    const std::uint64_t fork_generation_ = get_fork_generation();
    const lookup_thread_pool* inherited_ = nullptr; // keeps the parent's instance reachable, for a leak checker
    asio::io_context resolver_context_;             // a resolver needs one
    std::mutex mutex_;
    std::map<std::pair<std::string, std::string>, std::shared_ptr<name_lookup>> pending_lookups_;
    std::deque<std::shared_ptr<name_lookup>> queue_;
    int thread_count_ = 0;
};

std::expected<std::shared_ptr<const name_lookup>, error_code>
name_lookup::start(std::string host, std::string service, const std::shared_ptr<waker>& done) {
    if (!done->is_thread_safe()) return std::unexpected{error_code{asio::error::operation_not_supported}};
    try {
        return lookup_thread_pool::instance().start(std::move(host), std::move(service), done);
    } catch (const std::system_error&) { // from the constructor of `std::thread`
        return std::unexpected{error_code{asio::error::host_not_found_try_again}};
    }
}

const addresses& name_lookup::result() const {
    if (failed_) throw system_error{failed_, "look up " + name_.first + ':' + name_.second};
    return found_;
}

namespace {

/// A coroutine's wait for a lookup, which leaves nothing in its context once it is over.
class lookup_waiter final : intrusive_timer {
public:
    explicit lookup_waiter(const asio::any_io_executor& executor) : executor_{call_executor::of(executor)} {}

    [[nodiscard]] auto async_wait(const std::string& host, const std::string& service) {
        const auto initiation = [this, &host, &service](auto handler) {
            // Another thread of the context may run `on_expiry` before this initiation returns.
            const std::scoped_lock lock{start_mutex_};
            set(executor_, never);
            const std::shared_ptr<waker> wake = get_waker();
            if (auto slot = asio::get_associated_cancellation_slot(handler); slot.is_connected()) {
                slot.assign([weak = std::weak_ptr{wake}](asio::cancellation_type) {
                    if (const auto waiting = weak.lock()) waiting->wake();
                });
            }
            handler_.hold(std::move(handler));
            lookup = name_lookup::start(host, service, wake);
            if (!lookup) wake->wake();
        };
        return asio::async_initiate<const asio::deferred_t&, void()>(initiation, asio::deferred);
    }

    std::expected<std::shared_ptr<const name_lookup>, error_code> lookup;

private:
    void on_expiry() override {
        { const std::scoped_lock lock{start_mutex_}; }
        clear();
        stored_handler::handle{handler_}();
    }
    void abandon() noexcept override { static_cast<void>(stored_handler::handle{handler_}); }

    call_executor executor_;
    stored_handler handler_;
    std::mutex start_mutex_;
};

} // namespace

asio::awaitable<addresses> async_lookup(std::string host, std::string service) {
    coroutine_fields caller{};
    co_await find_fields<>{&caller};
    const auto throw_if_cancelled = [&] {
        if (get_effective_cancellation(caller) != asio::cancellation_type::none) {
            throw system_error{asio::error::operation_aborted};
        }
    };
    throw_if_cancelled();
    lookup_waiter wait{*caller.executor};
    co_await wait.async_wait(host, service);
    throw_if_cancelled();
    if (!wait.lookup) throw system_error{wait.lookup.error(), "look up " + host + ':' + service};
    if (!(*wait.lookup)->is_done()) throw system_error{asio::error::operation_aborted};
    co_return (*wait.lookup)->result();
}

std::optional<asio::ip::tcp::endpoint> numeric_address(const std::string& host, const std::string& service) {
    error_code not_an_address;
    const auto address = asio::ip::make_address(host, not_an_address);
    const auto port = numeric_port(service);
    if (!port || not_an_address) return std::nullopt;
    return asio::ip::tcp::endpoint{address, *port};
}

} // namespace ASIO_RETRY_NAMESPACE::detail
