#include <asio_retry/detail/retry/other_executor.hpp>

#include ASIO_RETRY_DETAIL_ASIO(thread_pool.hpp)

#include <stdexcept>

namespace ASIO_RETRY_NAMESPACE::detail {

asio::any_io_executor get_executor_of_type(const std::type_info& expected, const asio::any_io_executor& given,
                                           bool can_be_interrupted) {
    if (given.target_type() == expected) return given;

    // An awaitable that names a bare executor's type cannot be on the call's strand.
    asio::any_io_executor bare = unwrap_own_strand(given);
    if (bare.target_type() == expected) {
        if (!can_be_interrupted || expected != typeid(asio::thread_pool::executor_type)) return bare;
        throw std::invalid_argument{"asio_retry: an attempt cannot be interrupted safely on a pool of several "
                                    "threads; return awaitable<T>, or one whose executor type is a strand"};
    }
    throw std::invalid_argument{
        "asio_retry: the call's executor is not of the type that the operation's awaitable names"};
}

} // namespace ASIO_RETRY_NAMESPACE::detail
