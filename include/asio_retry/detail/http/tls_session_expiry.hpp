#pragma once

#include <asio_retry/detail/platform/build.hpp>
#include <asio_retry/time.hpp>

#include <openssl/ssl.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <ctime>

namespace asio_retry::detail {

/// When the authentication of a full handshake stops being valid for resumption. A resumed handshake verifies no
/// certificate, so its sessions inherit this value unchanged (RFC 8446, 4.6.1). The default has expired.
class tls_session_expiry {
public:
    tls_session_expiry() = default;

    /// `connection` completed a full handshake at `now`.
    tls_session_expiry(const SSL& connection, time_point now) {
        // There is no verified chain if the program has replaced OpenSSL's verification.
        const auto* chain = SSL_get0_verified_chain(&connection);
        if (chain == nullptr) chain = SSL_get_peer_cert_chain(&connection);

        const std::int64_t verified_at = std::time(nullptr);
        std::chrono::seconds lifetime = max_lifetime;
        for (int index = 0; index < sk_X509_num(chain); ++index) {
            const ASN1_TIME* const not_after = X509_get0_notAfter(sk_X509_value(chain, index));
            int days = 0;
            int seconds = 0;
            if (ASN1_TIME_diff(&days, &seconds, nullptr, not_after) != 1 || days < 0) return;
            lifetime = (std::min)(lifetime, std::chrono::days{days} + std::chrono::seconds{seconds});
        }
        steady_expiry_ = now + lifetime;
        system_expiry_ = verified_at + lifetime.count();
    }

    /// Either clock suffices: the system clock can be set back, and the steady clock can stop during a suspend.
    [[nodiscard]] bool has_expired(time_point now) const noexcept {
        return now >= steady_expiry_ || std::time(nullptr) >= system_expiry_;
    }

private:
    static constexpr std::chrono::hours max_lifetime{1};

    time_point steady_expiry_;
    std::int64_t system_expiry_ = 0; // by `std::time`, which OpenSSL checks certificates against
};

} // namespace asio_retry::detail
