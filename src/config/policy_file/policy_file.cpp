#include "../../support/validation.hpp"
#include "loaded_file.hpp"

#include <asio_retry/detail/runtime/call_runtime.hpp>
#include <asio_retry/policy_file.hpp>

#include ASIO_RETRY_DETAIL_ASIO(error.hpp)

namespace ASIO_RETRY_NAMESPACE {
namespace {

asio::awaitable<void> watch_file(std::shared_ptr<detail::loaded_file> file, duration interval,
                                 shared_function<void(const policy_file_error&)> on_error) {
    detail::call_runtime runtime;
    co_await runtime.attach();
    co_await runtime.async_take_over();
    const auto throw_if_cancelled = [&] {
        if (runtime.cancelled() != asio::cancellation_type::none)
            throw system_error{asio::error::operation_aborted};
    };
    for (detail::loaded_file::watch_state seen;;) {
        throw_if_cancelled();
        runtime.plan_wait(detail::add_saturating(runtime.time().now(), interval));
        co_await runtime.pause();
        throw_if_cancelled();
        try {
            file->poll(seen);
        } catch (const policy_file_error& error) {
            on_error(error);
        }
    }
}

} // namespace

policy live_policy::get() const { return bound_->get(); }

policy_file::policy_file(const std::filesystem::path& path) : file_{std::make_shared<detail::loaded_file>(path)} {}

live_policy policy_file::bind(std::string_view name, const policy& base) const {
    return live_policy{file_->bind(name, base)};
}

void policy_file::reload() const { file_->reload(); }

asio::awaitable<void>
policy_file::async_watch(any_duration interval,
                         const shared_function<void(const policy_file_error&)>& on_error) const {
    return watch_file(file_, detail::check_positive(interval, "async_watch's interval"),
                      detail::check_not_empty(on_error, "async_watch"));
}

} // namespace ASIO_RETRY_NAMESPACE
