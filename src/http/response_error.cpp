#include <asio_retry/http/response_error.hpp>

#include <typeinfo>

namespace asio_retry::http {
namespace {

struct response_error_after_commit final : response_error, detail::thrown_after_commit {
    explicit response_error_after_commit(const response_error& thrown) : response_error{thrown} {}
};

} // namespace

response_error::response_error(error_code code, boost::beast::http::response_header<> header, std::string body)
    : system_error{code}, response_{std::make_shared<const header_and_body>(std::move(header), std::move(body))} {}

// A copy of a user's derived class would lose its type.
void response_error::throw_copy(bool carries_commit) const {
    if (carries_commit && typeid(*this) == typeid(response_error)) throw response_error_after_commit{*this};
    if (!carries_commit && typeid(*this) == typeid(response_error_after_commit)) throw response_error{*this};
}

} // namespace asio_retry::http
