#include "http_server.hpp"

#include <asio_retry/http/tls_client.hpp>

#include <array>
#include <ctime>
#include <list>
#include <thread>

BOOST_FIXTURE_TEST_SUITE(tls_session_expiry, on_real_time)

/// The `notAfter` times of a root, an intermediate and a leaf certificate.
using chain_expiry = std::array<std::time_t, 3>;

/// Makes `server_context` present a new leaf and intermediate certificate, and `client_context` trust their root.
inline void install_chain(SSL_CTX* server_context, SSL_CTX* client_context, const chain_expiry& expiry) {
    const std::shared_ptr<EVP_PKEY> key{EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"), EVP_PKEY_free};
    std::vector<std::shared_ptr<X509>> chain;
    for (const std::time_t not_after : expiry) {
        const auto common_name = static_cast<unsigned char>('a' + chain.size());
        X509* const certificate = chain.emplace_back(X509_new(), X509_free).get();
        const X509* const issuer = chain.size() == 1 ? certificate : chain[chain.size() - 2].get();
        const bool is_leaf = chain.size() == expiry.size();
        const std::shared_ptr<X509_EXTENSION> extension{
            is_leaf ? X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, "IP:127.0.0.1")
                    : X509V3_EXT_conf_nid(nullptr, nullptr, NID_basic_constraints, "CA:TRUE"),
            X509_EXTENSION_free};
        X509_set_version(certificate, X509_VERSION_3);
        X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC, &common_name, 1, -1, 0);
        X509_set_issuer_name(certificate, X509_get_subject_name(issuer));
        X509_gmtime_adj(X509_getm_notBefore(certificate), -3600);
        ASN1_TIME_set(X509_getm_notAfter(certificate), not_after);
        X509_add_ext(certificate, extension.get(), -1);
        X509_set_pubkey(certificate, key.get());
        BOOST_REQUIRE(X509_sign(certificate, key.get(), nullptr) > 0);
    }
    BOOST_REQUIRE(X509_STORE_add_cert(SSL_CTX_get_cert_store(client_context), chain[0].get()) == 1);
    BOOST_REQUIRE(SSL_CTX_use_certificate(server_context, chain[2].get()) == 1);
    BOOST_REQUIRE(SSL_CTX_add1_chain_cert(server_context, chain[1].get()) == 1);
    BOOST_REQUIRE(SSL_CTX_use_PrivateKey(server_context, key.get()) == 1);
}

/// A server, and a client that opens a new connection to it for each request.
struct tls_peers {
    tls_peers(on_real_time& owner, int tls_version, const chain_expiry& expiry)
        : fixture{&owner}, listener{owner.io} {
        SSL_CTX_set_max_proto_version(client_context.native_handle(), tls_version);
        install_chain(server_context.native_handle(), client_context.native_handle(), expiry);
        listener.listen();
    }

    awaitable<void> serve_request() {
        asio::ssl::stream<tcp::socket> peer{co_await listener.acceptor.async_accept(use_awaitable), server_context};
        co_await peer.async_handshake(asio::ssl::stream_base::server, use_awaitable);
        is_resumed = SSL_session_reused(peer.native_handle()) == 1;
        co_await read_request(peer);
        const std::string response = reply(200, "Connection: close\r\n");
        co_await asio::async_write(peer, asio::buffer(response), use_awaitable);
    }

    /// Returns "full" or "resumed" for the request's handshake, or else the error message.
    [[nodiscard]] std::string send_request() {
        namespace http = boost::beast::http;
        const auto served = fixture->spawn(serve_request());
        const http::request<http::string_body> request{http::verb::get, "/", 11};
        const auto outcome = fixture->run(client.async_request(request, quickly(1), retry::as_outcome));
        while (!served->done) BOOST_REQUIRE(fixture->io.run_one_for(20s) > 0);
        if (!outcome) return outcome.report().last_failure()->message();
        return is_resumed ? "resumed" : "full";
    }

    on_real_time* fixture;
    port listener;
    asio::ssl::context server_context{asio::ssl::context::tls_server};
    asio::ssl::context client_context{asio::ssl::context::tls_client};
    retry::http::tls_client client{fixture->io, client_context,
                                   retry::host_service{"127.0.0.1", listener.service()}};
    bool is_resumed = false;
};

constexpr std::time_t seconds_per_day = 86'400;

BOOST_AUTO_TEST_CASE(resumption_ends_one_hour_after_each_full_handshake) {
    retry::testing::virtual_time simulated_time{io};
    const std::time_t tomorrow = std::time(nullptr) + seconds_per_day;
    for (const int tls_version : {TLS1_2_VERSION, TLS1_3_VERSION}) {
        tls_peers peers{*this, tls_version, {tomorrow, tomorrow, tomorrow}};
        for (int hour = 0; hour < 2; ++hour) {
            BOOST_TEST(peers.send_request() == "full");
            simulated_time.advance(30min);
            BOOST_TEST(peers.send_request() == "resumed");
            simulated_time.advance(29min);
            BOOST_TEST(peers.send_request() == "resumed");
            simulated_time.advance(1min);
        }
    }
}

BOOST_AUTO_TEST_CASE(resumption_ends_when_any_certificate_of_the_chain_expires) {
    const std::time_t not_after = std::time(nullptr) + 3; // OpenSSL reads the system clock
    std::list<tls_peers> all_peers;
    for (const int tls_version : {TLS1_2_VERSION, TLS1_3_VERSION}) {
        for (std::size_t index = 0; index < 3; ++index) {
            chain_expiry expiry{};
            expiry.fill(not_after + seconds_per_day);
            expiry.at(index) = not_after;
            tls_peers& peers = all_peers.emplace_back(*this, tls_version, expiry);
            BOOST_TEST(peers.send_request() == "full");
            BOOST_TEST(peers.send_request() == "resumed");
        }
    }
    while (std::time(nullptr) <= not_after) std::this_thread::sleep_for(20ms);
    for (tls_peers& peers : all_peers) {
        const std::string result = peers.send_request();
        BOOST_TEST(contains(result, "certificate has expired"), result);
    }
}

BOOST_AUTO_TEST_SUITE_END()
