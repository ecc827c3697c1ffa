// What is swept, and how each run must end when nothing is injected.

#include "scenario.hpp"

#include <array>

namespace sweep {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;
using kind = ending::kind;

struct request_way {
    const char* name;
    way made;
    bool has_pool;
    std::size_t pooled = 0;
};

constexpr std::array request_ways{
    request_way{"fresh", way::fresh_connection, false}, request_way{"borrowed", way::borrowed_connection, true},
    request_way{"client", way::client, true}, request_way{"client with a kept connection", way::client, true, 1}};

constexpr std::array faults{fault::stall, fault::close, fault::reset, fault::flood};

std::string name_of(fault what) {
    constexpr std::array names{"serves on", "stalls", "closes", "truncates", "resets", "floods"};
    return names.at(static_cast<std::size_t>(what));
}

/// A place in a response, and what a flood repeats there.
struct stage {
    std::string name;
    std::string sent;
    std::string flood_unit;
    unsigned status = 0;
    bool flood_is_valid = false;
};

/// More than Beast reads at first, so that a signal can fall between two reads.
std::string page() { return std::string(0x800, 'b'); }
std::string chunk() { return "800\r\n" + page() + "\r\n"; }
std::string interim() { return "HTTP/1.1 103 Early Hints\r\nLink: </" + std::string(400, 'l') + ">\r\n\r\n"; }
std::string status_line(unsigned status) { return "HTTP/1.1 " + std::to_string(status) + " X\r\n"; }
std::string chunked_header(unsigned status) { return status_line(status) + "Transfer-Encoding: chunked\r\n\r\n"; }
std::string huge_header(unsigned status) { return status_line(status) + "Content-Length: 1000000000\r\n\r\n"; }

stage inside_the_body(unsigned status) {
    return {"inside the body of a " + std::to_string(status), huge_header(status) + page(), "b", status, true};
}

std::vector<stage> stages() {
    const std::string ok = status_line(200);
    const std::string chunked = chunked_header(200);
    const std::string field = "X-Field: value\r\n";
    return {{"before the status line", "", interim()},
            {"inside the status line", "HTTP/1.1 200 O", "K"},
            {"before a field", ok, field},
            {"inside a field", ok + "X-Field: va", "l"},
            {"inside an interim response", "HTTP/1.1 103 Early Hints\r\nLink: </", "l"},
            {"after an interim response", interim(), interim()},
            {"before a chunk's size", chunked + chunk(), chunk(), 200, true},
            {"inside a chunk's size", chunked + chunk() + "800;name=", "v", 200},
            {"inside a chunk", chunked + "40000000\r\n" + page(), "b", 200, true},
            {"before the body", huge_header(200), "b", 200, true},
            inside_the_body(200),
            {"before the trailers", chunked + chunk() + "0\r\n", field, 200},
            {"inside the trailers", chunked + chunk() + "0\r\nX-Sum: a", "b", 200},
            inside_the_body(503)};
}

peer_script script_at(const stage& place, fault then) {
    return {.text = place.sent,
            .status = place.status,
            .then = then,
            .flood_unit = place.flood_unit,
            .flood_is_valid = place.flood_is_valid};
}

peer_script whole(unsigned status) {
    return {.text = status_line(status) + "Content-Length: 2048\r\n\r\n" + page(),
            .status = status,
            .whole_body = page()};
}

ending answered(unsigned status) { return {kind::success, status}; }
ending retried_after(milliseconds failure) { return {kind::success, 200, 1, failure + backoff}; }

/// The ending after a fault that leaves the first response, or handshake, unfinished.
ending after_fault(const peer_script& script, bool may_retry) {
    const bool hangs = script.then == fault::stall || (script.then == fault::flood && script.flood_is_valid);
    if (script.status == 503) {
        if (may_retry) return retried_after(hangs ? page_limit : 0ms);
        return {kind::status, 503, 0, hangs ? attempt_timeout : 0ms};
    }
    if (script.then == fault::flood && !hangs) return {kind::final};
    if (may_retry) return retried_after(hangs ? attempt_timeout : 0ms);
    return hangs ? ending{kind::timed_out, 0, 0, attempt_timeout} : ending{kind::transient};
}

/// Adds the scenarios of one way to make a call.
class catalogue {
public:
    catalogue(std::vector<scenario>& all, scenario base) : all_{&all}, base_{std::move(base)} {}

    /// Gives the new scenario, which is valid until the next is added.
    scenario& add(const std::string& method, const std::string& what, peer_script script, ending expected) {
        scenario& added = all_->emplace_back(base_);
        added.name += ", " + method + (method.empty() ? "" : ", ") + what + ", peer " + name_of(script.then);
        added.method = method;
        added.large = script.early;
        added.script = std::move(script);
        added.expected = expected;
        return added;
    }

    scenario& add_fault(const std::string& method, const std::string& where, const peer_script& script) {
        return add(method, where, script, after_fault(script, method != "POST" || script.handshake_bytes));
    }

    [[nodiscard]] bool tls() const { return base_.tls; }

private:
    std::vector<scenario>* all_;
    scenario base_;
};

void add_connect_tcp(std::vector<scenario>& all) {
    using enum address;
    const auto add = [&](const char* name, const std::vector<address>& addresses, ending expected) {
        for (const bool timed : {true, false}) {
            all.push_back({.name = std::string{"connect_tcp, "} + name,
                           .made = way::connect_tcp,
                           .addresses = addresses,
                           .timed = timed,
                           .expected = timed || expected.is != kind::timed_out ? expected : ending{},
                           .inject_everywhere = true});
        }
    };
    const ending at_once{kind::success};
    const ending staggered{kind::success, 0, 0, connection_stagger};
    const ending never{kind::timed_out, 0, 1, 2 * attempt_timeout + backoff};
    add("listening", {listening}, at_once);
    add("two listening", {listening, listening}, at_once);
    add("refusing", {refusing}, {kind::transient, 0, 1, backoff});
    add("silent", {silent}, never);
    add("two silent and a refusing", {silent, refusing, silent}, never);
    add("refusing, then listening", {refusing, listening}, at_once);
    add("silent, then listening", {silent, listening}, staggered);
    add("silent, four refusing, then listening", {silent, refusing, refusing, refusing, refusing, listening},
        staggered);
}

void add_handshake_faults(catalogue& list, const std::string& method) {
    // Before it, and inside the first record's header, the ServerHello, and the encrypted records.
    for (const std::size_t bytes : {0U, 3U, 20U, 400U}) {
        for (const fault then : faults) {
            list.add_fault(method, "after " + std::to_string(bytes) + " bytes of handshake",
                           {.handshake_bytes = bytes, .then = then, .flood_unit = "j"});
        }
    }
    // A pool continues this handshake after the attempt's timeout, and after the call.
    list.add_fault(method, "a stalled handshake, everywhere", {.handshake_bytes = 400, .then = fault::stall})
        .inject_everywhere = true;
    list.add(method, "untimed handshake", {.handshake_bytes = 400, .then = fault::stall}, {}).timed = false;
}

void add_connect_tls(std::vector<scenario>& all) {
    catalogue list{all, {.name = "connect_tls", .made = way::connect_tls, .tls = true, .inject_everywhere = true}};
    list.add("", "a whole handshake", {}, {kind::success});
    add_handshake_faults(list, "");
}

void add_whole_responses(catalogue& list) {
    const peer_script every_part{.text = interim() + chunked_header(200) + chunk() + "0\r\nX-Sum: a\r\n\r\n",
                                 .status = 200,
                                 .whole_body = page()};
    const peer_script until_closed{.text = status_line(200) + "\r\n" + page(),
                                   .status = 200,
                                   .whole_body = page(),
                                   .keeps_alive = false,
                                   .then = fault::close};
    for (const char* method : {"GET", "POST"})
        list.add(method, "a whole response", every_part, answered(200)).inject_everywhere = true;
    list.add("GET", "a whole 503", whole(503), retried_after(0ms)).inject_everywhere = true;
    list.add("POST", "a whole 503", whole(503), answered(503));
    list.add("GET", "a body that ends with the connection", until_closed, answered(200));

    for (const auto& [method, status] : {std::pair{"GET", 101U}, std::pair{"CONNECT", 200U}}) {
        const peer_script tunnel{
            .text = status_line(status) + "\r\n", .status = status, .whole_body = "", .keeps_alive = false};
        list.add(method, "another protocol", tunnel, answered(status));
    }
}

void add_broken_responses(catalogue& list) {
    for (const stage& place : stages()) {
        for (const fault then : faults) {
            for (const char* method : {"GET", "POST"}) list.add_fault(method, place.name, script_at(place, then));
        }
    }

    // Nothing but a clean close ends such a body, and an interruption must not pass for one.
    const stage unsized{"inside a body with no length", status_line(200) + "\r\n" + page(), "b", 200, true};
    for (const fault then : {fault::stall, fault::reset, fault::flood, fault::truncate}) {
        if (then != fault::truncate || list.tls()) list.add_fault("GET", unsized.name, script_at(unsized, then));
    }

    const stage body = inside_the_body(200);
    list.add("GET", "untimed, " + body.name, script_at(body, fault::stall), {}).timed = false;
    for (const fault then : {fault::stall, fault::reset})
        list.add_fault("POST", "nested, " + body.name, script_at(body, then)).nested = true;
}

void add_faults_while_writing(catalogue& list) {
    const auto early = [](peer_script script, fault then) {
        script.early = true;
        script.then = then;
        script.at_once = then != fault::flood;
        return script;
    };
    for (const fault then : faults) {
        for (const char* method : {"PUT", "POST"})
            list.add_fault(method, "while writing", early({.flood_unit = interim()}, then));
    }
    for (const fault then : {fault::stall, fault::close, fault::reset}) {
        list.add("PUT", "a 413 while writing", early(whole(413), then), answered(413));
        list.add("POST", "a 200 while writing", early(whole(200), then), {});
    }
    list.add("PUT", "a 503 while writing", early(whole(503), fault::stall), retried_after(0ms));
    list.add("PUT", "a 200 while writing", early(whole(200), fault::none), answered(200)).inject_everywhere = true;

    const peer_script closing{.text = status_line(200) + "Connection: close\r\nContent-Length: 0\r\n\r\n",
                              .status = 200,
                              .whole_body = "",
                              .keeps_alive = false};
    list.add("PUT", "a closing 200 while writing", early(closing, fault::none), answered(200));
    list.add("PUT", "a closing 200 while writing", early(closing, fault::stall),
             {kind::success, 200, 0, attempt_timeout / 4});

    // The write may be the one to hear of the reset, which leaves the read with what looks like a clean close.
    peer_script unsized = early({.text = status_line(200) + "\r\n" + page(), .status = 200}, fault::reset);
    for (const bool at_once : {true, false}) {
        unsized.at_once = at_once;
        list.add_fault("POST", "part of a 200 with no length while writing", unsized);
    }
}

void add_pools(catalogue& list) {
    constexpr std::array names{"healthy", "closed", "reset", "stray_response", "close_notify"};
    using enum staleness;
    for (const staleness state : {healthy, closed, reset, stray_response, close_notify}) {
        if (state == close_notify && !list.tls()) continue;
        const std::string name = std::string{"a pool that is "} + names.at(static_cast<std::size_t>(state));
        scenario& added = list.add("POST", name, whole(200), answered(200));
        added.pooled = 2;
        added.pooled_are = state;
        added.inject_everywhere = true;
    }
}

void add_hedges(catalogue& list) {
    for (const stage& place : {stages().front(), inside_the_body(200)}) {
        const peer_script script = script_at(place, fault::stall);
        list.add("GET", "hedged, " + place.name, script, {kind::success, 200, 0, hedge_delay}).hedged = true;
        for (const char* method : {"PUT", "POST"})
            list.add_fault(method, "may not be hedged, " + place.name, script).hedged = true;
    }
}

void add_replicas(catalogue& list) {
    for (const address first : {address::refusing, address::silent}) {
        const bool refuses = first == address::refusing;
        scenario& added = list.add("POST", refuses ? "after a replica that refuses" : "after a silent replica",
                                   whole(200), {kind::success, 200, 1, refuses ? 0ms : attempt_timeout});
        added.addresses = {first, address::listening};
        added.inject_everywhere = true;
    }
    for (const unsigned status : {200U, 503U}) {
        scenario& added = list.add("GET", "the handle is dropped, a " + std::to_string(status), whole(status),
                                   status == 200 ? answered(200) : retried_after(0ms));
        added.drops_client = true;
        added.inject_everywhere = true;
    }
}

/// Neither reads an error page, and neither has a POST to tell from a GET.
void add_downloads(std::vector<scenario>& all, scenario base) {
    std::vector<scenario> made;
    catalogue list{made, std::move(base)};
    add_whole_responses(list);
    add_broken_responses(list);
    add_pools(list);
    for (scenario& one : made) {
        if (one.method != "GET" && one.pooled < 2) continue;
        one.method = "GET";
        // `async_open` waits for an error's body as a request does, and an exchange of the user's own does not.
        if (one.script.status == 503 && one.pool_use == use::own_sockets) one.expected = retried_after(0ms);
        all.push_back(std::move(one));
    }
}

} // namespace

group group_of(const scenario& setup) {
    if (!setup.is_request()) return group::connect;
    if (setup.made == way::client) return setup.tls ? group::tls_client : group::client;
    if (!setup.tls) return group::plain;
    return setup.made == way::fresh_connection ? group::fresh_tls : group::pooled_tls;
}

std::vector<scenario> all_scenarios() {
    std::vector<scenario> all;
    add_connect_tcp(all);
    add_connect_tls(all);
    for (const request_way& one : request_ways) {
        for (const bool tls : {false, true}) {
            catalogue list{all,
                           {.name = std::string{one.name} + (tls ? " TLS" : ""),
                            .made = one.made,
                            .tls = tls,
                            .pooled = one.pooled}};
            add_whole_responses(list);
            add_broken_responses(list);
            add_faults_while_writing(list);
            if (one.made == way::client) add_hedges(list);
            if (one.pooled > 0) continue;
            if (one.has_pool) add_pools(list);
            if (one.made == way::client) add_replicas(list);
            if (tls && one.made != way::borrowed_connection) add_handshake_faults(list, "POST");
        }
    }
    add_downloads(all, {.name = "streamed", .made = way::client, .pool_use = use::stream, .pooled = 1});
    add_downloads(all, {.name = "streamed TLS", .made = way::client, .pool_use = use::stream, .tls = true});
    add_downloads(all, {.name = "pooled sockets", .made = way::client, .pool_use = use::own_sockets, .pooled = 1});
    return all;
}

} // namespace sweep
