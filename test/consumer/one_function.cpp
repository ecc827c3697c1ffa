// Uses as little of the library as a program can, to show that a mismatched build is refused all the same.

#ifdef POLICY_ONLY

#include <asio_retry/policy.hpp>

#ifdef BOOST_ASIO_DETAIL_CONFIG_HPP
#error "policy.hpp must not include Asio"
#endif

int main() { return to_string(asio_retry::end_reason::stopped) == "stopped" ? 0 : 1; }

#else

#include <asio_retry/tcp.hpp>

// The attempt is never awaited, so nothing is connected.
int main() { return asio_retry::connect_tcp(std::vector<boost::asio::ip::tcp::endpoint>{}).valid() ? 0 : 1; }

#endif
