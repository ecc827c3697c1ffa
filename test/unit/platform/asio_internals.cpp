// One test for each thing that detail/platform/asio_internals.hpp takes for granted. It needs no other part of the
// library, so that it is cheap to run on every Asio.

#include <asio_retry/detail/platform/asio_internals.hpp>

#include ASIO_RETRY_DETAIL_ASIO(as_tuple.hpp)
#include ASIO_RETRY_DETAIL_ASIO(bind_cancellation_slot.hpp)
#include ASIO_RETRY_DETAIL_ASIO(bind_executor.hpp)
#include ASIO_RETRY_DETAIL_ASIO(co_spawn.hpp)
#include ASIO_RETRY_DETAIL_ASIO(deferred.hpp)
#include ASIO_RETRY_DETAIL_ASIO(post.hpp)
#include ASIO_RETRY_DETAIL_ASIO(steady_timer.hpp)
#include ASIO_RETRY_DETAIL_ASIO(strand.hpp)
#include ASIO_RETRY_DETAIL_ASIO(use_awaitable.hpp)
#include <boost/test/unit_test.hpp>

#include <optional>
#include <stdexcept>

namespace internals {

namespace asio = asio_retry::asio;
using asio::awaitable;
using asio::cancellation_type;
using asio::use_awaitable;
using asio_retry::detail::coroutine_fields;
using asio_retry::detail::find_fields;

struct context {
    asio::io_context io;
    int completions = 0;

    template <class Executor>
    void run(awaitable<void, Executor> body) {
        asio::co_spawn(io.get_executor(), std::move(body), [this](const std::exception_ptr& thrown) {
            ++completions;
            if (thrown) std::rethrow_exception(thrown);
        });
        io.run();
        BOOST_TEST(completions == 1);
    }
};

awaitable<void*> link_in_helper() {
    co_await asio::post(use_awaitable);
    coroutine_fields fields{};
    co_await find_fields<>{&fields};
    co_return fields.link();
}

awaitable<void> throw_after_a_wait() {
    co_await asio::post(use_awaitable);
    throw std::domain_error{"expected"};
}

/// Completes with the link that its handler shows.
template <class Token>
auto async_link(Token token) {
    const auto initiation = [](auto handler) {
        const auto fields = asio_retry::detail::associated_coroutine<decltype(handler)>::get(handler);
        void* const link = fields ? fields->link() : nullptr;
        const auto executor = asio::get_associated_executor(handler);
        asio::post(executor, [handler = std::move(handler), link]() mutable { std::move(handler)(link); });
    };
    return asio::async_initiate<Token, void(void*)>(initiation, token);
}

BOOST_FIXTURE_TEST_SUITE(asio_internals, context)

BOOST_AUTO_TEST_CASE(finding_the_fields_neither_suspends_nor_throws_when_cancelled) {
    const auto body = [&]() -> awaitable<void> {
        bool others_ran = false;
        asio::post(io, [&] { others_ran = true; });
        coroutine_fields fields{};
        co_await find_fields<>{&fields};
        BOOST_TEST(!others_ran);

        asio::cancellation_signal signal;
        *fields.state = asio::cancellation_state{signal.slot()};
        signal.emit(cancellation_type::terminal);
        co_await find_fields<>{&fields};
        *fields.state = {};
        co_await asio::post(use_awaitable);
    };
    run(body());
}

// Nothing at compile time would show that Asio had begun to use the spare pointer.
BOOST_AUTO_TEST_CASE(asio_neither_reads_nor_writes_the_link_while_the_coroutine_lives) {
    const auto body = [&]() -> awaitable<void> {
        coroutine_fields fields{};
        co_await find_fields<>{&fields};
        BOOST_TEST(fields.link() == nullptr);
        void* const unmapped = reinterpret_cast<void*>(std::uintptr_t{8}); // NOLINT(performance-no-int-to-ptr)
        fields.set_link(unmapped);

        void* const in_helper = co_await link_in_helper();
        BOOST_TEST(in_helper == unmapped);
        void* const in_spawned = co_await asio::co_spawn(io, link_in_helper(), use_awaitable);
        BOOST_TEST(in_spawned == nullptr);
        asio::steady_timer timer{io, std::chrono::microseconds{1}};
        co_await timer.async_wait(asio::deferred);
        co_await asio::this_coro::reset_cancellation_state();
        BOOST_CHECK_THROW(co_await throw_after_a_wait(), std::domain_error);
        BOOST_TEST(fields.link() == unmapped);
        fields.set_link(nullptr);
    };
    run(body());
}

BOOST_AUTO_TEST_CASE(the_fields_outlive_the_frames_of_a_dying_context) {
    bool was_intact = false;
    std::optional<asio::io_context> dying{std::in_place};
    const asio::any_io_executor dying_executor = dying->get_executor();
    const auto body = [&]() -> awaitable<void> {
        coroutine_fields fields{};
        co_await find_fields<>{&fields};
        fields.set_link(&was_intact);
        const std::shared_ptr<void> on_exit{nullptr, [&](void*) {
                                                was_intact = fields.link() == &was_intact &&
                                                             *fields.executor == dying_executor;
                                                fields.set_link(nullptr);
                                            }};
        asio::steady_timer timer{*fields.executor, std::chrono::hours{1}};
        co_await timer.async_wait(use_awaitable);
    };
    asio::co_spawn(*dying, body(), [](const std::exception_ptr&) {});
    dying->poll();
    dying.reset();
    BOOST_TEST(was_intact);
}

BOOST_AUTO_TEST_CASE(the_cancellation_fields_are_those_that_the_coroutine_goes_by) {
    const auto body = [&]() -> awaitable<void> {
        coroutine_fields fields{};
        co_await find_fields<>{&fields};
        *fields.throws_if_cancelled = false;
        const bool throws = co_await asio::this_coro::throw_if_cancelled();
        BOOST_TEST(!throws);

        asio::cancellation_signal signal;
        *fields.parent_slot = signal.slot();
        co_await asio::this_coro::reset_cancellation_state();
        BOOST_TEST(signal.slot().has_handler());
        asio::post(io, [&] { signal.emit(cancellation_type::terminal); });
        asio::steady_timer timer{io, std::chrono::seconds{20}};
        const auto [code] = co_await timer.async_wait(asio::as_tuple(use_awaitable));
        BOOST_TEST((code == asio::error::operation_aborted));
        BOOST_TEST((fields.state->cancelled() == cancellation_type::terminal));
        *fields.parent_slot = {};
        *fields.state = {};
    };
    run(body());
}

BOOST_AUTO_TEST_CASE(a_replaced_executor_resumes_the_coroutine) {
    const auto body = [&]() -> awaitable<void> {
        coroutine_fields fields{};
        co_await find_fields<>{&fields};
        const auto strand = asio::make_strand(io);
        *fields.executor = strand;
        asio::steady_timer timer{io, std::chrono::microseconds{1}};
        co_await timer.async_wait(use_awaitable);
        BOOST_TEST(strand.running_in_this_thread());
        const asio::any_io_executor given = co_await asio::this_coro::executor;
        BOOST_TEST((given == asio::any_io_executor{strand}));
    };
    run(body());
}

BOOST_AUTO_TEST_CASE(another_executor_type_has_the_fields_but_for_its_executor) {
    using io_executor = asio::io_context::executor_type;
    const auto body = [&]() -> awaitable<void, io_executor> {
        coroutine_fields fields{};
        co_await find_fields<io_executor>{&fields};
        co_await asio::this_coro::throw_if_cancelled(false);
        BOOST_TEST((fields.executor == nullptr && fields.link() == nullptr && !*fields.throws_if_cancelled));
    };
    run(body());
}

template <class Strand>
void run_in(const asio::any_io_executor& executor, asio_retry::detail::coroutine_continuation rest) {
    executor.target<Strand>()->execute(rest);
}

BOOST_AUTO_TEST_CASE(continuing_inside_a_function_does_not_complete_a_spawn_inline) {
    using own_strand = asio::strand<asio::io_context::executor_type>;
    const own_strand strand = asio::make_strand(io);
    const asio::any_io_executor erased = strand;
    bool was_inside = false;
    const auto body = [&]() -> awaitable<void> {
        co_await asio_retry::detail::resume_inside<run_in<own_strand>>{&erased};
        was_inside = strand.running_in_this_thread();
    };
    asio::post(io, [&] {
        asio::co_spawn(io, body(), [&](const std::exception_ptr&) { ++completions; });
        BOOST_TEST((was_inside && completions == 0));
    });
    io.run();
    BOOST_TEST(completions == 1);
}

BOOST_AUTO_TEST_CASE(a_handler_shows_the_link_through_wrappers) {
    const auto body = [&]() -> awaitable<void> {
        coroutine_fields fields{};
        co_await find_fields<>{&fields};
        fields.set_link(this);
        void* const plain = co_await async_link(use_awaitable);
        void* const deferred = co_await async_link(asio::deferred);
        auto wrapped = async_link(
            asio::bind_executor(io.get_executor(), asio::bind_cancellation_slot(asio::cancellation_slot{},
                                                                                asio::as_tuple(use_awaitable))));
        const auto [through_wrappers] = co_await std::move(wrapped);
        void* of_callback = this;
        async_link(asio::bind_executor(io.get_executor(), [&](void* link) { of_callback = link; }));
        co_await asio::post(use_awaitable);
        fields.set_link(nullptr);
        BOOST_TEST((plain == this && deferred == this && through_wrappers == this && of_callback == nullptr));
    };
    run(body());
}

BOOST_AUTO_TEST_CASE(only_a_context_that_says_so_has_a_hint_of_one) {
    asio::io_context one{1};
    asio::io_context four{4};
    BOOST_TEST(asio_retry::detail::get_concurrency_hint(one) == 1);
    BOOST_TEST(asio_retry::detail::get_concurrency_hint(four) == 4);
    BOOST_TEST(asio_retry::detail::get_concurrency_hint(io) != 1);
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace internals
