#include "error_conditions.hpp"

#include <asio_retry/detail/platform/error_codes.hpp>

#include ASIO_RETRY_DETAIL_ASIO(error.hpp)

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

using enum condition;

constexpr std::array<std::pair<std::errc, error_conditions>, 23> system_conditions{{
    {std::errc::connection_refused, {transient, connect_failure}},
    {std::errc::connection_reset, {transient, connection_lost}},
    {std::errc::connection_aborted, {transient, connection_lost}},
    {std::errc::broken_pipe, {transient, connection_lost}},
    {std::errc::not_connected, {transient, connection_lost}},
    {std::errc::timed_out, {transient, timeout}},
    {std::errc::operation_canceled, {cancelled}},
    {std::errc::network_down, {transient, unreachable}},
    {std::errc::network_reset, {transient, unreachable}},
    {std::errc::network_unreachable, {transient, unreachable}},
    {std::errc::host_unreachable, {transient, unreachable}},
    {std::errc::resource_unavailable_try_again, {transient}},
    {std::errc::operation_would_block, {transient}},
    {std::errc::interrupted, {transient}},
    {std::errc::address_not_available, {transient, local_error}},
    {std::errc::no_buffer_space, {transient, local_error}},
    {std::errc::too_many_files_open, {transient, local_error}},
    {std::errc::too_many_files_open_in_system, {transient, local_error}},
    {std::errc::not_enough_memory, {local_error}},
    {std::errc::address_in_use, {local_error}},
    {std::errc::bad_file_descriptor, {local_error}},
    {std::errc::address_family_not_supported, {local_error}},
    {std::errc::device_or_resource_busy, {overloaded}},
}};

/// Asio's codes that equal no `std::errc`. They are compared by value, since on Windows some have no category of
/// their own.
error_conditions get_asio_conditions(const error_code& code) noexcept {
    namespace error = asio::error;
    const auto is_any_of = [&](std::initializer_list<error_code> codes) {
        return std::ranges::any_of(codes, [&](const error_code& other) { return is_same_error(code, other); });
    };
    if (is_any_of({error::eof})) return {transient, end_of_stream};
    if (is_any_of({error::host_not_found_try_again})) return {transient, connect_failure};
    if (is_host_down(code)) return {transient};
    if (is_any_of({error::host_not_found, error::no_data, error::no_recovery, error::service_not_found,
                   error::socket_type_not_supported})) {
        return {lookup_failure, connect_failure};
    }
    return {};
}

/// The categories of optional libraries are matched by name, so that the core needs none of their headers.
error_conditions get_library_conditions(const error_code& code) noexcept {
    constexpr int channel_cancelled = 2;
    const std::string_view name = code.category().name();
    if (name == "asio.channel" && code.value() == channel_cancelled) return {cancelled};
    if (name == "asio.ssl.stream") return {tls_error, end_of_stream};
    if (name.starts_with("asio.ssl")) return {tls_error};
    if (name.contains("beast")) return {protocol_error};
    return {};
}

} // namespace

error_conditions get_conditions(const error_code& code) noexcept {
    if (!code) return {};
    if (const std::optional<std::errc> system = get_system_condition(code)) {
        const auto listed =
            std::ranges::find(system_conditions, *system, [](const auto& row) { return row.first; });
        return listed != system_conditions.end() ? listed->second : get_asio_conditions(code);
    }
    if (const auto* const adapter = dynamic_cast<const adapter_category*>(&code.category())) {
        return adapter->get_conditions(code.value());
    }
    error_conditions found; // another category may declare one code equivalent to several conditions
    for (const auto& [listed, conditions] : system_conditions) {
        if (matches_condition(code, listed)) found |= conditions;
    }
    found |= get_asio_conditions(code);
    return found |= get_library_conditions(code);
}

error_conditions get_conditions(std::span<const failure> failures) noexcept {
    error_conditions found;
    for (const failure& failed : failures) found |= get_conditions(failed.code());
    return found;
}

} // namespace ASIO_RETRY_NAMESPACE::detail
