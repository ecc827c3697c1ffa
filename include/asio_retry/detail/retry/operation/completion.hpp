#pragma once

#include <asio_retry/detail/retry/operation/operation.hpp>

#include <exception>
#include <tuple>
#include <type_traits>

namespace ASIO_RETRY_NAMESPACE::detail {

/// The handler's arguments, as a tuple.
template <class Traits>
struct completion {
    using result = typename Traits::result;
    using type = std::conditional_t<std::is_void_v<result>, std::tuple<std::exception_ptr>,
                                    std::tuple<std::exception_ptr, storable<result>>>;
};
template <class Traits>
    requires Traits::reports_code
struct completion<Traits> {
    using type = typename Traits::arguments;
};

template <class Op>
using completion_of = typename completion<traits_of<Op>>::type;

template <class Tuple>
struct signature;
template <class... Args>
struct signature<std::tuple<Args...>> {
    using type = void(Args...);
};

/// An operation whose result can be default-built, as a handler's arguments must be after a failure.
template <class Op>
concept token_operation = operation<Op> && std::is_default_constructible_v<completion_of<std::decay_t<Op>>>;

/// A deferred operation's own `void(error_code, Ts...)`, else `void(exception_ptr, R)`.
template <operation Op>
using completion_signature_t = typename signature<completion_of<std::decay_t<Op>>>::type;

} // namespace ASIO_RETRY_NAMESPACE::detail
