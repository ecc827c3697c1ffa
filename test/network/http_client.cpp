#include "http_origins.hpp"

BOOST_FIXTURE_TEST_SUITE(http_client, two_origins)

BOOST_AUTO_TEST_CASE(keeps_its_connection_and_names_the_host) {
    a.start();
    for (int i = 0; i < 3; ++i) BOOST_TEST(send(client).value().body() == "ok");
    BOOST_TEST(a.peers.size() == 1U);
    BOOST_TEST(contains(a.requests.back(), "Host: 127.0.0.1:" + a.place.service() + "\r\n"));

    const retry::http::client named{io, a.address(), {.host = " shop.test "}};
    BOOST_TEST(send(named).value().body() == "ok");
    BOOST_TEST(contains(a.requests.back(), "Host: shop.test\r\n"));
    retry::host_service found = a.address();
    found.name = "found.test";
    BOOST_TEST(send({io, found}).report().reason == end_reason::succeeded);
    BOOST_TEST(contains(a.requests.back(), "Host: found.test:" + a.place.service() + "\r\n"));

    message own{http::verb::get, "/", 11};
    own.set(http::field::host, "own.test");
    BOOST_TEST(run(named.async_request(own)).body() == "ok");
    BOOST_TEST(contains(a.requests.back(), "Host: own.test\r\n"));
}

BOOST_AUTO_TEST_CASE(even_a_post_moves_on_from_a_replica_that_it_cannot_reach) {
    BOOST_TEST(send(client, http::verb::post, patient.retry_only_on(denied)).report().attempts == 2);
    BOOST_TEST(contains(b.requests.at(0), "Host: 127.0.0.1:" + b.place.service()));
    BOOST_TEST(replicas.status()[0].ejected);
}

BOOST_AUTO_TEST_CASE(a_bad_name_moves_on_unless_the_policy_gives_up_on_it) {
    replicas.replace({{"127.0.0.1", "no-such-service"}, b.address()});
    BOOST_TEST(send(client, http::verb::get, patient.give_up_on<system_error>()).report().attempts == 1);
    BOOST_TEST(send(client).report().attempts == 2);
    BOOST_TEST(replicas.status()[0].ejected);

    const retry::http::client alone{io, retry::host_service{"127.0.0.1", "no-such-service"}};
    BOOST_TEST(send(alone).report().reason == end_reason::not_retryable);
}

BOOST_AUTO_TEST_CASE(a_503_holds_its_replica_and_a_post_is_not_sent_again) {
    a.answer = reply(503, "Retry-After: 120\r\n", "busy");
    a.start();
    const auto refused_post = send(client, http::verb::post);
    BOOST_TEST(refused_post.report().reason == end_reason::committed);
    BOOST_TEST(refused_post.last_result().value().body() == "busy");
    BOOST_TEST(b.requests.empty());
    BOOST_TEST(send(client).report().attempts == 1);
    BOOST_TEST(b.requests.size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_429_holds_the_call_and_no_replica) {
    a.first = {reply(429, "Retry-After: 120\r\n")};
    a.start();
    const auto limited = send(client, http::verb::get, quickly().deadline(1min));
    BOOST_TEST(limited.report().reason == end_reason::deadline_exceeded);
    BOOST_TEST(limited.last_result().value().result_int() == 429U);
    BOOST_TEST(send(client).value().body() == "ok");
    BOOST_TEST(b.requests.empty());
}

BOOST_AUTO_TEST_CASE(without_trust_in_keys_a_post_that_was_sent_is_never_replayed) {
    const retry::http::client proxy{io, b.address(), {.trust_keys = false}};
    message keyed{http::verb::post, "/", 11, "body"};
    keyed.set("Idempotency-Key", "k-1");
    b.first = {reply(500), reply(429), ""};
    for (std::size_t sent = 1; sent <= b.first.size(); ++sent) {
        BOOST_TEST(run(proxy.async_request(keyed, quickly(), retry::as_outcome)).report().reason ==
                   end_reason::committed);
        BOOST_TEST(b.requests.size() == sent);
    }

    b.first.insert(b.first.end(), {reply(429), b.answer, reply(500)});
    BOOST_TEST(send(proxy, http::verb::get, quickly()).value().body() == "ok");
    BOOST_TEST(send(proxy, http::verb::post, quickly().idempotent()).value().body() == "ok");
}

BOOST_AUTO_TEST_CASE(a_connection_found_dead_costs_nothing) {
    a.start();
    for (const std::string& farewell : {std::string{}, reply(408), std::string{"reset"}}) {
        BOOST_TEST(send(client).value().body() == "ok");
        tcp::socket& kept = a.peers.back();
        if (farewell == "reset") {
            reset_connection(kept);
        } else {
            asio::write(kept, asio::buffer(farewell));
            kept.close();
        }
        BOOST_TEST(send(client, http::verb::post, patient.max_attempts(1)).value().body() == "ok");
    }
    BOOST_TEST(a.requests.size() == 6U);
    BOOST_TEST(b.requests.empty());
}

BOOST_AUTO_TEST_CASE(one_that_closes_as_it_is_reused_costs_no_health_and_repeats_no_post) {
    a.first = {a.answer, "", a.answer, ""};
    a.start();
    BOOST_TEST(send(client).report().attempts == 1);
    BOOST_TEST(send(client).report().attempts == 2);
    BOOST_TEST(send(client).report().attempts == 1);
    BOOST_TEST(send(client, http::verb::post).report().reason == end_reason::committed);
    BOOST_TEST(b.requests.size() == 1U);
    BOOST_TEST(!replicas.status()[0].ejected);
}

BOOST_AUTO_TEST_CASE(hedges_only_what_reads) {
    a.answer = "hang";
    a.start();
    const auto hedged = patient.hedge_after(1ms);
    const retry::replica_options never_ejects{.choice = retry::replica_choice::in_order, .eject_after = 100};
    client = {io, retry::replica_set<retry::host_service>{{a.address(), b.address()}, never_ejects}};
    BOOST_TEST(send(client, http::verb::get, hedged).value().body() == "ok");
    BOOST_TEST(contains(b.requests.at(0), "Host: 127.0.0.1:" + b.place.service()));

    client = {io, a.address()};
    for (const message& unsafe :
         {message{http::verb::delete_, "/", 11}, message{http::verb::get, "/", 11, "body"}}) {
        BOOST_TEST(run(client.async_request(unsafe, hedged.deadline(50ms), retry::as_outcome)).report().attempts <=
                   1);
    }
    BOOST_TEST(send(client, http::verb::post, hedged.idempotent().deadline(50ms)).report().attempts <= 1);
}

BOOST_AUTO_TEST_CASE(keeps_no_more_than_it_may_and_for_no_longer) {
    const retry::http::client thrifty{io, b.address(), {.max_idle = 1, .idle_timeout = 1min}};
    const auto both = {spawn(thrifty.async_request(message{http::verb::get, "/", 11})),
                       spawn(thrifty.async_request(message{http::verb::get, "/", 11}))};
    run_until([&] { return b.closed == 1 && std::ranges::all_of(both, [](auto& one) { return one->done; }); });

    retry::testing::virtual_time time{io};
    BOOST_TEST(send(thrifty).value().body() == "ok");
    BOOST_TEST(b.peers.size() == 2U);
    time.stall(1min);
    BOOST_TEST(send(thrifty).value().body() == "ok");
    BOOST_TEST(b.peers.size() == 3U);
}

BOOST_AUTO_TEST_CASE(connections_close_with_their_replica_or_the_last_handle) {
    a.start();
    BOOST_TEST(send(client).value().body() == "ok");
    replicas.replace({b.address()});
    run_until([&] { return a.closed == 1; });

    auto request = retry::http::client{io, replicas}.async_request(message{http::verb::get, "/", 11});
    const auto response = run(std::move(request));
    BOOST_TEST(response.body() == "ok");
    run_until([&] { return b.closed == 1; });
}

BOOST_AUTO_TEST_CASE(it_serves_any_context_and_outlives_its_own) {
    std::optional<retry::http::client> survivor;
    {
        on_real_time own;
        survivor.emplace(own.io, b.address());
        const auto call = own.spawn(survivor->async_request(message{http::verb::get, "/", 11}));
        for (io.restart(); !call->done; own.io.restart()) static_cast<void>(io.poll() + own.io.poll());
        BOOST_TEST(call->get().body() == "ok");
        own.io.run_for(20s);
        BOOST_TEST(own.io.stopped());
        BOOST_TEST(send(*survivor).value().body() == "ok");
    }
    run_until([&] { return b.closed == 1; });
    BOOST_TEST(send(*survivor).value().body() == "ok");
    BOOST_TEST(b.peers.size() == 2U);
}

BOOST_AUTO_TEST_CASE(a_retry_after_a_status_takes_another_connection) {
    const retry::http::client balanced{io, b.address()};
    b.first = {reply(503), reply(421)};
    BOOST_TEST(send(balanced, http::verb::get, quickly()).report().attempts == 3);
    BOOST_TEST(b.peers.size() == 3U);

    b.first.insert(b.first.end(), {b.answer, reply(421)});
    BOOST_TEST(send(balanced, http::verb::post, quickly()).value().body() == "ok");
}

BOOST_AUTO_TEST_CASE(a_connection_is_not_lent_when_the_server_is_about_to_close_it) {
    retry::testing::virtual_time time{io};
    for (const char* hint : {"timeout=5", "max=100, Timeout = \"5\""}) {
        const retry::http::client node{io, b.address()};
        const std::size_t before = b.peers.size();
        b.answer = reply(200, std::string{"Keep-Alive: "} + hint + "\r\n");
        for (const auto idle : {3900ms, 4900ms, 0ms}) {
            BOOST_TEST(send(node, http::verb::post).report().reason == end_reason::succeeded);
            time.stall(idle);
        }
        BOOST_TEST(b.peers.size() == before + 2);
    }
}

BOOST_AUTO_TEST_CASE(with_no_limit_in_the_policy_a_frozen_server_times_out) {
    a.answer = "hang";
    a.start();
    retry::testing::virtual_time time{io};
    const message get{http::verb::get, "/", 11};
    const auto connect = [&] { return retry::connect_tcp(a.address()); };
    const auto never_connects = []() -> awaitable<tcp::socket> {
        co_await async_sleep(24h);
        throw std::logic_error{"it was not interrupted"};
    };
    const auto pooled = spawn(client.async_request(get, {}, retry::as_outcome));
    const auto free = spawn(retry::http::async_request(connect, get, quickly(1), retry::as_outcome));
    const auto stuck = spawn(retry::http::async_request(never_connects, get, quickly(1), retry::as_outcome));
    const auto limited = spawn(client.async_request(get, quickly().deadline(1h), retry::as_outcome));
    run_until([&] { return a.requests.size() == 3; });
    time.advance(60s);
    run_until([&] { return pooled->done; });
    BOOST_TEST(pooled->get().value().body() == "ok");
    BOOST_TEST(replicas.status()[0].ejected);
    BOOST_TEST((free->get().report().code() == timed_out && free->get().report().elapsed == 60s));
    BOOST_TEST((stuck->get().report().code() == timed_out && stuck->get().report().elapsed == 10s));
    BOOST_TEST(!limited->done);
}

BOOST_AUTO_TEST_CASE(each_attempt_sends_its_time_left) {
    retry::testing::virtual_time time{io};
    const retry::http::client telling{io, b.address(), {.deadline_header = "X-Time-Left"}};
    message forwarded{http::verb::get, "/", 11};
    forwarded.set("x-time-left", "99999");
    run(telling.async_request(forwarded, quickly().deadline(1min).attempt_timeout(1'500'900us)));
    BOOST_TEST(contains(b.requests.back(), "X-Time-Left: 1500\r\n"));
    BOOST_TEST(!contains(b.requests.back(), "99999"));

    BOOST_TEST(send(telling, http::verb::get, quickly()).report().reason ==
               end_reason::succeeded); // a default limit is no deadline
    BOOST_TEST(!contains(b.requests.back(), "X-Time-Left"));
    BOOST_TEST(send(telling, http::verb::get, quickly().deadline(0s)).report().attempts == 0);

    using retry::http::parse_time_left;
    BOOST_TEST(parse_time_left(" 1500\t").value() == 1500ms);
    BOOST_TEST(parse_time_left("-3").value() == 0s);
    for (const char* huge : {"9000000000000000000", "99999999999999999999999"}) {
        BOOST_TEST(parse_time_left(huge).value() == retry::duration::max());
    }
    for (const char* junk : {"", "-", "1.5", "15ms", "1 2"}) BOOST_TEST(!parse_time_left(junk));
}

BOOST_AUTO_TEST_CASE(the_free_request_has_an_outcome_too) {
    b.answer = reply(503, "", "busy");
    const auto connect = [&] { return retry::connect_tcp(b.address()); };
    const message get{http::verb::get, "/", 11};
    const auto ended = run(retry::http::async_request(connect, get, quickly(2), retry::as_outcome));
    BOOST_TEST(ended.report().code() == retry::http::status_error(503));
    BOOST_TEST(ended.last_result().value().body() == "busy");

    b.answer = reply(200, "", "long");
    const auto cut = run(retry::http::async_request(connect, get, quickly(), {.body = 1}, retry::as_outcome));
    BOOST_TEST((cut.report().code() == http::error::body_limit));
}

BOOST_AUTO_TEST_CASE(bad_options_are_named) {
    const auto make = [&](const retry::http::client_options& options) {
        return retry::http::client{io, replicas, options};
    };
    CHECK_REJECTED(make({.max_idle = -1}), "max_idle", "-1");
    CHECK_REJECTED(make({.idle_timeout = -1s}), "idle_timeout", "-1");
    CHECK_REJECTED(make({.limits = {.silence = 0s}}), "limits.silence", "0");
    CHECK_REJECTED(make({.max_open = 0}), "client_options.max_open", "0");
    CHECK_REJECTED(make({.deadline_header = "Time Left"}), "deadline_header", "name");
    CHECK_REJECTED(make({.host = "a\r\nX: 1"}), "host", "a\\r\\nX");
}

BOOST_AUTO_TEST_SUITE_END()
