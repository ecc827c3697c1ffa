#include "executor_node.hpp"
#include "time_source.hpp"
#include "timer_queue.hpp"

#include <asio_retry/detail/runtime/call_executor.hpp>
#include <asio_retry/now.hpp>

#include ASIO_RETRY_DETAIL_ASIO(execution/occupancy.hpp)
#include ASIO_RETRY_DETAIL_ASIO(recycling_allocator.hpp)
#include ASIO_RETRY_DETAIL_ASIO(strand.hpp)
#include ASIO_RETRY_DETAIL_ASIO(system_executor.hpp)
#include ASIO_RETRY_DETAIL_ASIO(thread_pool.hpp)

#include <array>
#include <memory>
#include <new>
#include <typeinfo>

namespace ASIO_RETRY_NAMESPACE::detail {
namespace {

namespace execution = asio::execution;
using any_executor = asio::any_io_executor;
using io_executor = asio::io_context::executor_type;
using pool_executor = asio::thread_pool::executor_type;

template <class Executor, class Property>
using with_property = std::decay_t<typename asio::prefer_result<Executor, Property>::type>;

/// Wraps an executor whose type is not in `executor_types`, so that the library's strand over it has a different
/// type from the program's `strand<any_io_executor>`.
struct custom_executor : asio::any_io_executor {
    explicit custom_executor(asio::any_io_executor inner) noexcept : asio::any_io_executor{std::move(inner)} {}
};
using custom_strand = asio::strand<custom_executor>;

enum class context_kind : std::uint8_t { io, pool, system, unknown };

using restore_function = void (*)(void* storage, any_executor& field) noexcept;

struct executor_type {
    const std::type_info* type;
    context_kind context;
    bool (*runs_here)(const any_executor&) noexcept;
    restore_function (*save_executor)(const any_executor&, void* storage) noexcept; // null if it is a strand
};

template <class Executor>
const Executor& get_target_as(const any_executor& executor) noexcept {
    return *static_cast<const Executor*>(executor.target<void>()); // its type has been checked
}

template <class Executor>
bool runs_here(const any_executor& executor) noexcept {
    if constexpr (requires(Executor one) { one.running_in_this_thread(); }) {
        return get_target_as<Executor>(executor).running_in_this_thread();
    } else {
        return true; // the system executor may run on any thread
    }
}

// NOLINTNEXTLINE(bugprone-exception-escape): `own` has a target, so no query of it throws
void recycle_strand(any_executor& own) noexcept {
    if (&own.target_type() != &typeid(strand_cache::strand)) return;
    auto& strand = *static_cast<strand_cache::strand*>(own.target<void>());
    timer_queue::of(strand.get_inner_executor().context()).get_strand_cache().add(std::move(strand));
}

template <class Executor>
restore_function save_executor(const any_executor& executor, void* storage) noexcept {
    static_assert(sizeof(Executor) <= 2 * sizeof(void*), ASIO_RETRY_DETAIL_ASIO_DIFFERS);
    ::new (storage) Executor{get_target_as<Executor>(executor)};
    return [](void* storage, any_executor& field) noexcept {
        Executor* const saved = std::launder(static_cast<Executor*>(storage));
        recycle_strand(field);
        std::destroy_at(&field);
        std::construct_at(&field, std::move(*saved));
        std::destroy_at(saved);
    };
}

restore_function save_in_strand(const any_executor& /*executor*/, void* /*storage*/) noexcept {
    return [](void* /*storage*/, any_executor& field) noexcept { field = unwrap_own_strand(field); };
}

restore_function save_tagged(executor_node& tag, void* storage) noexcept {
    tag.add_tag_reference();
    ::new (storage) executor_node* {&tag};
    return [](void* storage, any_executor& field) noexcept {
        executor_node& saved = **std::launder(static_cast<executor_node**>(storage));
        recycle_strand(field);
        executor_node::tagging::attach(field = saved.executor, saved);
    };
}

template <class Executor>
constexpr executor_type describe_bare(context_kind context) {
    return {&typeid(Executor), context, runs_here<Executor>, save_executor<Executor>};
}

template <class Executor>
constexpr executor_type describe_serial(context_kind context) {
    return {&typeid(Executor), context, runs_here<Executor>, nullptr};
}

using tracked = execution::outstanding_work_t::tracked_t;
using continuation = execution::relationship_t::continuation_t;
using posting_system = asio::basic_system_executor<execution::blocking_t::never_t,
                                                   execution::relationship_t::fork_t, std::allocator<void>>;

/// Ordered by frequency. No other executor property changes the type.
constexpr std::array executor_types{
    describe_bare<io_executor>(context_kind::io),
    describe_serial<own_strand<io_executor>>(context_kind::io),
    describe_serial<asio::strand<io_executor>>(context_kind::io),
    describe_serial<asio::strand<any_executor>>(context_kind::unknown),
    describe_bare<pool_executor>(context_kind::pool),
    describe_serial<asio::strand<pool_executor>>(context_kind::pool),
    describe_serial<own_strand<pool_executor>>(context_kind::pool),
    describe_bare<asio::system_executor>(context_kind::system),
    describe_serial<own_strand<asio::system_executor>>(context_kind::system),
    describe_bare<with_property<io_executor, tracked>>(context_kind::io),
    describe_serial<asio::strand<with_property<io_executor, tracked>>>(context_kind::io),
    describe_bare<with_property<pool_executor, tracked>>(context_kind::pool),
    describe_bare<with_property<asio::system_executor, continuation>>(context_kind::system),
    describe_serial<custom_strand>(context_kind::unknown),
    describe_bare<posting_system>(context_kind::system),
    describe_bare<with_property<posting_system, continuation>>(context_kind::system),
};

ASIO_RETRY_DETAIL_COLD const executor_type& find_executor_type(const std::type_info& type) noexcept {
    static constexpr executor_type unknown{nullptr, context_kind::unknown, nullptr, save_in_strand};
    // Addresses first, since comparing two that differ is a comparison of long names.
    for (const executor_type& known : executor_types) {
        if (known.type == &type) return known;
    }
    for (const executor_type& known : executor_types) {
        if (*known.type == type) return known;
    }
    return unknown;
}

ASIO_RETRY_DETAIL_INLINE inline const executor_type& get_executor_type(const any_executor& executor) noexcept {
    const std::type_info& type = executor.target_type();
    if (&type == executor_types[0].type) return executor_types[0];
    return &type == executor_types[1].type ? executor_types[1] : find_executor_type(type);
}

bool is_over_io_context(const any_executor& executor) {
    if (!is_erased_strand(executor)) return get_executor_type(executor).context == context_kind::io;
    return is_over_io_context(get_inner_executor(executor));
}

template <class Context>
Context& get_context_as(const any_executor& executor) noexcept {
    return static_cast<Context&>(asio::query(executor, execution::context));
}

/// Calls `use` with the plain executor of a known context.
template <class Use>
auto with_plain_executor(const any_executor& executor, const Use& use) {
    switch (get_executor_type(executor).context) {
    case context_kind::io: return use(get_context_as<asio::io_context>(executor).get_executor());
    case context_kind::pool: return use(get_context_as<asio::thread_pool>(executor).get_executor());
    default: return use(asio::system_executor{});
    }
}

template <class Executor>
own_strand<Executor> make_own_strand(const Executor& plain) {
    if constexpr (std::same_as<Executor, io_executor>) {
        if (auto cached = timer_queue::of(plain.context()).get_strand_cache().try_take()) return std::move(*cached);
    }
    return own_strand<Executor>{asio::prefer(plain, execution::allocator(asio::recycling_allocator<void>{}))};
}

/// Calls `use` with a new strand over `executor`, which must need one.
template <class Use>
auto with_new_strand(const any_executor& executor, const Use& use) {
    if (get_executor_type(executor).context == context_kind::unknown)
        return use(custom_strand{custom_executor{executor}});
    return with_plain_executor(executor, [&](const auto& plain) { return use(make_own_strand(plain)); });
}

template <class Executor>
bool is_own_strand(const any_executor& executor) noexcept {
    return executor.target_type() == typeid(own_strand<Executor>);
}

/// The depth of inline strand entries on this thread. It is bounded, or calls that never suspend would overflow the
/// stack.
thread_local int strand_depth = 0;
constexpr int max_strand_depth = 8;

} // namespace

bool is_erased_strand(const any_executor& executor) noexcept {
    const executor_type& type = get_executor_type(executor);
    return type.context == context_kind::unknown && type.runs_here != nullptr;
}

any_executor get_inner_executor(const any_executor& strand) {
    if (strand.target_type() == typeid(custom_strand))
        return static_cast<any_executor&&>(get_target_as<custom_strand>(strand).get_inner_executor());
    return get_target_as<asio::strand<any_executor>>(strand).get_inner_executor();
}

call_executor call_executor::of(const any_executor& executor) {
    if (is_io_executor(executor) && !is_any_time_simulated()) {
        timer_queue& queue = timer_queue::of(get_target_as<io_executor>(executor).context());
        return {&executor, &queue, nullptr, detail::runs_here<io_executor>, !queue.has_one_thread(), true};
    }
    return describe_executor(executor);
}

ASIO_RETRY_DETAIL_COLD call_executor call_executor::describe_executor(const any_executor& executor) {
    const executor_type& type = get_executor_type(executor);
    call_executor known{.executor = &executor, .runs_here = type.runs_here};
    if (type.context == context_kind::io ||
        (type.context == context_kind::unknown && is_over_io_context(executor))) {
        known.timers = &timer_queue::of(get_context_as<asio::io_context>(executor));
        known.needs_strand = type.save_executor != nullptr && !known.timers->has_one_thread();
        known.shares_timer = !is_any_time_simulated() || time_source::of(executor) == nullptr;
    } else {
        known.timers = &timer_queue::without_timer(executor);
        known.needs_strand =
            type.save_executor != nullptr &&
            (type.context != context_kind::pool ||
             asio::query(get_context_as<asio::thread_pool>(executor).get_executor(), execution::occupancy) > 1);
    }
    return known;
}

any_executor on_strand_if_needed(const any_executor& executor, bool can_be_cancelled) {
    if (!can_be_cancelled && get_executor_type(executor).context == context_kind::io) return executor;
    if (!call_executor::of(executor).needs_strand) return executor;
    return with_new_strand(executor, [](auto strand) { return any_executor{std::move(strand)}; });
}

any_executor unwrap_own_strand(const any_executor& executor) {
    if (executor.target_type() == typeid(custom_strand)) return get_inner_executor(executor);
    if (!is_own_strand<io_executor>(executor) && !is_own_strand<pool_executor>(executor) &&
        !is_own_strand<asio::system_executor>(executor)) {
        return executor;
    }
    return with_plain_executor(executor, [](const auto& plain) { return any_executor{plain}; });
}

std::optional<any_executor> plain_executor_under(const any_executor& executor) {
    const executor_type& type = get_executor_type(executor);
    if (type.context != context_kind::unknown) {
        return with_plain_executor(executor, [](const auto& plain) { return any_executor{plain}; });
    }
    if (type.runs_here == nullptr) return std::nullopt;
    return plain_executor_under(get_inner_executor(executor));
}

ASIO_RETRY_DETAIL_COLD bool strand_scope::replace(any_executor& field, call_executor& known) {
    // Nothing else holds the new strand, so on one of its context's threads it runs a function at once.
    const bool can_enter = known.is_current() && strand_depth < max_strand_depth;
    with_new_strand(field, [&]<class Strand>(Strand strand) {
        executor_node* const tag = executor_node::tagging::find(field);
        restore_ = tag != nullptr ? save_tagged(*tag, saved_executor_.data())
                                  : get_executor_type(field).save_executor(field, saved_executor_.data());
        std::destroy_at(&field); // an assignment would move it twice more
        std::construct_at(&field, std::move(strand));
        known.runs_here = runs_here<Strand>;
    });
    replaced_ = &field;
    known.needs_strand = false;
    return can_enter;
}

void strand_scope::run_inside(const any_executor& strand, coroutine_continuation rest) {
    const auto run_in = [rest](const auto& in_field) {
        // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the coroutine may change the field
        const auto held = in_field;
        const std::unique_ptr<int, void (*)(int*)> counted{&++strand_depth, [](int* count) { --*count; }};
        held.execute(rest);
    };
    switch (get_executor_type(strand).context) {
    case context_kind::io: return run_in(get_target_as<own_strand<io_executor>>(strand));
    case context_kind::pool: return run_in(get_target_as<own_strand<pool_executor>>(strand));
    default: return run_in(get_target_as<own_strand<asio::system_executor>>(strand));
    }
}

} // namespace ASIO_RETRY_NAMESPACE::detail
