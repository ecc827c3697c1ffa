#pragma once

#include <utility> // some releases of awaitable.hpp use std::exchange without it

#include <asio_retry/detail/platform/asio_build.hpp>

#include ASIO_RETRY_DETAIL_ASIO(any_io_executor.hpp)
#include ASIO_RETRY_DETAIL_ASIO(awaitable.hpp)
