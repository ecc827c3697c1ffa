#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace sweep {

/// What a connection to one of the peer's ports meets.
enum class address { listening, refusing, silent };

/// What the peer does after the bytes of its script.
enum class fault {
    none,     ///< goes on serving
    stall,    ///< neither reads nor writes
    close,    ///< over TLS, after a close_notify
    truncate, ///< closes with no close_notify
    reset,
    flood, ///< writes without end
};

/// What the peer does to a connection that lies in a pool.
enum class staleness { healthy, closed, reset, stray_response, close_notify };

struct response {
    unsigned status = 0;
    std::string body{};

    bool operator==(const response&) const = default;
};

/// What the peer does with the first request, or the first handshake. It serves all later ones well.
struct peer_script {
    /// If set, it sends only this many bytes of its side of the handshake, and `text` is not used.
    std::optional<std::size_t> handshake_bytes{};
    /// Begins once the request's header is in, and not its body.
    bool early = false;
    std::string text{};
    /// The final status, if `text` holds a whole header.
    unsigned status = 0;
    /// Set if `text` is a whole response.
    std::optional<std::string> whole_body{};
    /// Whether a whole response leaves the connection fit for another request.
    bool keeps_alive = true;
    fault then = fault::none;
    /// Otherwise the fault waits until the client has dealt with `text`.
    bool at_once = false;
    /// What a flood repeats.
    std::string flood_unit{};
    /// The flood breaks no limit, so only time can end it.
    bool flood_is_valid = false;
};

} // namespace sweep
