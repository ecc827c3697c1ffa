#pragma once

// Portable comparison of error codes. `==` is insufficient: a system code on Windows is not an errno value,
// standalone Asio's codes equal no `std::errc`, and each DLL has its own copy of Asio's categories.

#include <asio_retry/detail/platform/build.hpp>

#include <exception>
#include <optional>
#include <string>
#include <system_error>

#if ASIO_RETRY_HAS_BOOST
#include <boost/throw_exception.hpp>
#endif

namespace ASIO_RETRY_NAMESPACE::detail {

/// The same code as an `error_code`, in the category in which it equals Asio's where there is one.
[[nodiscard]] error_code convert_std_code(const std::error_code& code) noexcept;

/// Returns the POSIX condition of `code`, or `nullopt` if `code` is not in a system category.
[[nodiscard]] std::optional<std::errc> get_system_condition(const error_code& code) noexcept;

/// Whether `a` and `b` are equal, or denote the same system error in different categories.
[[nodiscard]] bool is_same_error(const error_code& a, const error_code& b) noexcept;

/// `code == condition`, as it would be on POSIX with Boost.
[[nodiscard]] bool matches_condition(const error_code& code, std::errc condition) noexcept;

/// Whether `code` is `EHOSTDOWN`, the only network error that has no `std::errc`.
[[nodiscard]] bool is_host_down(const error_code& code) noexcept;

/// `thrown.what()`, without the category and the source location that Boost appends to the text of `code`.
[[nodiscard]] std::string get_plain_what(const std::exception& thrown, const error_code& code);

/// The exact type that Asio throws for a code.
#if ASIO_RETRY_HAS_BOOST
using thrown_by_asio = boost::wrapexcept<system_error>;
#else
using thrown_by_asio = system_error;
#endif

} // namespace ASIO_RETRY_NAMESPACE::detail
