#pragma once

#include <asio_retry/attempt.hpp>
#include <asio_retry/detail/telemetry/traced_call.hpp>

#include <span>
#include <string>
#include <string_view>

namespace asio_retry::detail {

/// The properties of a connection that affect the requests sent on it.
struct request_origin {
    bool is_secure = false;
    std::string_view host{};            // for a request that has none
    std::string_view deadline_header{}; // if one is to be sent
    std::string_view base_path{};       // empty, or with a slash at each end
    std::string_view proxy_prefix{};    // the scheme and authority, if a proxy forwards the request
    std::span<const header_list::value_type> default_fields{};

    /// Appends `target` to `text`, after `base_path`. A target of "?" stands for `base_path` itself.
    void append_path(std::string& text, std::string_view target) const;
};

/// Records the request on the attempt's span, if it has one. `host` is empty if the request has no `Host` field.
void describe_request(attempt& current, const request_origin& origin, std::string_view method,
                      std::string_view host, std::string_view target);

/// The fields that one attempt sends in place of any that its request has: its trace, and its time left.
class attempt_fields {
public:
    /// Throws `timed_out` if the attempt's deadline has passed, so that no request starts late.
    attempt_fields(attempt& current, const request_origin& origin);

    [[nodiscard]] const header_list& added() const noexcept { return added_; }
    [[nodiscard]] bool replaces(std::string_view name) const noexcept {
        return (is_traced_ || !added_.empty()) && is_replaced(name);
    }
    [[nodiscard]] const request_origin& origin() const noexcept { return *origin_; }

private:
    [[nodiscard]] bool is_replaced(std::string_view name) const noexcept;

    const request_origin* origin_;
    header_list added_;
    bool is_traced_ = false;
};

} // namespace asio_retry::detail
