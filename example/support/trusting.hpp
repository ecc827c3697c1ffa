#pragma once

#include "command_line.hpp"

#include <boost/asio/ssl/context.hpp>

namespace example {

/// A client's context that trusts the certificates of `--cacert`, or else the system's.
[[nodiscard]] inline boost::asio::ssl::context trusting(const po::variables_map& given) {
    boost::asio::ssl::context tls{boost::asio::ssl::context::tls_client};
    if (!given.contains("cacert")) {
        tls.set_default_verify_paths();
        return tls;
    }
    const auto& path = given["cacert"].as<std::string>();
    if (SSL_CTX_load_verify_file(tls.native_handle(), path.c_str()) != 1) {
        throw std::invalid_argument{"--cacert: cannot read PEM certificates from '" + path + "'"};
    }
    return tls;
}

} // namespace example
