#pragma once

#include "../support/light_mutex.hpp"

#include <asio_retry/detail/platform/asio_internals.hpp>

#include ASIO_RETRY_DETAIL_ASIO(recycling_allocator.hpp)
#include ASIO_RETRY_DETAIL_ASIO(strand.hpp)

#include <array>
#include <mutex>
#include <optional>

namespace ASIO_RETRY_NAMESPACE::detail {

/// A strand that the library has made. Its allocator is the one that Asio uses anyway, and serves only to give it a
/// type that the program's strands do not have.
template <class Executor>
using own_strand = asio::strand<std::decay_t<
    typename asio::prefer_result<Executor, asio::execution::allocator_t<asio::recycling_allocator<void>>>::type>>;

/// The strands of an `io_context`'s latest calls. Creating one takes four locks and an allocation.
class alignas(64) strand_cache {
public:
    using strand = own_strand<asio::io_context::executor_type>;

    /// The oldest strand, unless something still refers to it: a socket, a coroutine or a handler that is running.
    [[nodiscard]] std::optional<strand> try_take() noexcept {
        const std::scoped_lock lock{mutex_};
        if (size_ == 0) return std::nullopt;
        std::optional<strand>& oldest = strands_[first_];
        if (!is_sole_reference(*oldest)) return std::nullopt;
        first_ = (first_ + 1) % capacity;
        --size_;
        return std::move(oldest);
    }

    /// Replaces the oldest strand if the cache is full.
    void add(strand&& used) noexcept {
        const std::scoped_lock lock{mutex_};
        strands_[(first_ + size_) % capacity].emplace(std::move(used));
        size_ < capacity ? ++size_ : first_ = (first_ + 1) % capacity;
    }

private:
    static constexpr unsigned capacity = 4;

    light_mutex mutex_;
    unsigned first_ = 0;
    unsigned size_ = 0;
    std::array<std::optional<strand>, capacity> strands_;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
