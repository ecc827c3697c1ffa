#pragma once

// Selects Boost.Asio or, with ASIO_RETRY_STANDALONE, standalone Asio. The rest of the library uses only the aliases
// `asio::`, `error_code` and `system_error`.

#include <system_error>

// NOLINTBEGIN(bugprone-macro-parentheses): they are paths and names
#ifdef ASIO_RETRY_STANDALONE

#define ASIO_RETRY_HAS_BOOST 0
#define ASIO_RETRY_DETAIL_ASIO(header) <asio/header>

// The inline namespace lets both builds be linked into one program. Boost's has none, so its names are as released.
#define ASIO_RETRY_NAMESPACE asio_retry::inline standalone

namespace asio {}

namespace ASIO_RETRY_NAMESPACE {

namespace asio = ::asio;
using error_code = std::error_code;
using system_error = std::system_error;

namespace detail {
namespace errors = std;
} // namespace detail

} // namespace ASIO_RETRY_NAMESPACE

#else

#include <boost/system/error_code.hpp>
#include <boost/system/system_error.hpp>

#define ASIO_RETRY_HAS_BOOST 1
#define ASIO_RETRY_DETAIL_ASIO(header) <boost/asio/header>
#define ASIO_RETRY_NAMESPACE asio_retry

namespace boost::asio {}

namespace ASIO_RETRY_NAMESPACE {

namespace asio = boost::asio;
/// The error code type of the Asio in use: `std::error_code` with standalone Asio.
using error_code = boost::system::error_code;
/// The exception type of the Asio in use: `std::system_error` with standalone Asio.
using system_error = boost::system::system_error;

namespace detail {
namespace errors = boost::system; // where error_code's categories, conditions and traits are
} // namespace detail

} // namespace ASIO_RETRY_NAMESPACE

#endif
// NOLINTEND(bugprone-macro-parentheses)
