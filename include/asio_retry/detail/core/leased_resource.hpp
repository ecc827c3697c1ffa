#pragma once

#include <asio_retry/detail/platform/build.hpp>

#include <memory>

namespace ASIO_RETRY_NAMESPACE::detail {

struct attempt_state;
struct operation_result;

/// A resource that an attempt leases together with its endpoint, such as a connection.
class leased_resource {
public:
    struct releaser {
        void operator()(leased_resource* resource) const noexcept { resource->release(); }
    };
    using pointer = std::unique_ptr<leased_resource, releaser>;

    leased_resource() = default;
    leased_resource(const leased_resource&) = delete;
    leased_resource& operator=(const leased_resource&) = delete;
    virtual ~leased_resource() = default;

    virtual void on_interrupt() noexcept = 0;
    /// Before the attempt is classified, so it may still annotate it. It is not called for a discarded attempt.
    virtual void on_attempt_end(attempt_state& done, const operation_result& result) = 0;

    bool is_kept_on_failure = false; // see `attempt::keep_connection`

private:
    /// Returns ownership to the lessor.
    virtual void release() noexcept = 0;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
