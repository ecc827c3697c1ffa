#pragma once

#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <memory>
#include <stdexcept>

/// A new self-signed certificate for `names`, such as "DNS:localhost,IP:127.0.0.1".
class self_signed_certificate {
public:
    explicit self_signed_certificate(const char* names) {
        const std::shared_ptr<X509_EXTENSION> alternatives{
            X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, names), X509_EXTENSION_free};
        require(key_ && certificate_ && alternatives);
        // A store finds a certificate by its subject, so two that are trusted together must differ in it.
        const std::shared_ptr<X509_NAME> subject{X509_NAME_new(), X509_NAME_free};
        X509_NAME_add_entry_by_txt(subject.get(), "O", MBSTRING_ASC, reinterpret_cast<const unsigned char*>(names),
                                   -1, -1, 0);

        X509* const made = certificate_.get();
        X509_set_version(made, X509_VERSION_3);
        X509_gmtime_adj(X509_getm_notBefore(made), -3600);
        X509_gmtime_adj(X509_getm_notAfter(made), 3600);
        X509_set_subject_name(made, subject.get());
        X509_set_issuer_name(made, subject.get());
        X509_add_ext(made, alternatives.get(), -1);
        X509_set_pubkey(made, key_.get());
        require(X509_sign(made, key_.get(), nullptr) > 0);
    }

    void serve_from(SSL_CTX* server) const {
        require(SSL_CTX_use_certificate(server, certificate_.get()) == 1 &&
                SSL_CTX_use_PrivateKey(server, key_.get()) == 1);
    }

    void trust_in(SSL_CTX* client) const {
        require(X509_STORE_add_cert(SSL_CTX_get_cert_store(client), certificate_.get()) == 1);
    }

private:
    static void require(bool done) {
        if (!done) throw std::runtime_error{"OpenSSL could not set up the test's certificate"};
    }

    // The sweep makes thousands of handshakes, and these are the quickest.
    std::shared_ptr<EVP_PKEY> key_{EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"), EVP_PKEY_free};
    std::shared_ptr<X509> certificate_{X509_new(), X509_free};
};
