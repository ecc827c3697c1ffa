"""--max-concurrent and --rate. How much useful work they keep is for `./run bench overload` to show."""

import time

from servers import Nginx, wait_until
from test_gateway import GatewayCase

# Longer than a client waits, so a refusal that came only at the deadline would fail the test.
PATIENT = ("--timeout", 600, "--deadline", 600)


class Limits(GatewayCase):
    def hold(self, count):
        clients = [self.client() for _ in range(count)]
        for client in clients:
            client.request("GET", "/")
        wait_until(lambda: len(self.arrived) == count, "the requests to arrive")
        return clients

    def test_a_request_past_the_limit_is_refused_at_once(self):
        self.start_gateway(self.held_upstream(), *PATIENT, "--max-concurrent", 3)
        held = self.hold(3)
        self.assertEqual([self.status(method=method) for method in ("GET", "POST")], [503, 503])
        self.assertEqual(len(self.arrived), 3)
        self.release.set()
        self.assertEqual({client.getresponse().status for client in held}, {200})
        self.assertEqual(self.status(), 200)
        self.assertEqual(self.gateway.err, "")

    def test_a_request_past_an_adaptive_limit_waits(self):
        self.start_gateway(self.held_upstream(), *PATIENT, "--max-concurrent", "auto")
        held = self.hold(20)
        extra = self.client()
        extra.request("GET", "/")
        time.sleep(0.2)
        self.assertEqual(len(self.arrived), 20)
        self.release.set()
        self.assertEqual({client.getresponse().status for client in [*held, extra]}, {200})

    def test_both_are_off_by_default(self):
        self.start_gateway(self.held_upstream(), *PATIENT)
        held = self.hold(100)
        self.release.set()
        self.assertEqual({client.getresponse().status for client in held}, {200})

    def test_a_client_that_leaves_frees_its_slot(self):
        self.start_gateway(self.held_upstream(), *PATIENT, "--max-concurrent", 1)
        self.hold(1)[0].close()
        wait_until(lambda: "(cancelled)" in self.gateway.err, "the cancellation")
        self.release.set()
        self.assertEqual(self.status(), 200)

    def test_a_request_whose_turn_is_far_off_is_refused_at_once(self):
        nginx = Nginx(self)
        self.start_gateway(nginx.port, *PATIENT, "--rate", 0.005)
        self.assertEqual([self.status() for _ in range(3)], [200, 503, 503])
        self.assertEqual(len(nginx.requests()), 1)

    def test_nginx_refuses_nothing_that_is_sent_at_its_rate(self):
        nginx = Nginx(self)
        self.start_gateway(nginx.port, *PATIENT, "--rate", 10)
        start = time.monotonic()
        self.assertEqual({self.status("/limited/small") for _ in range(16)}, {200})
        self.assertGreaterEqual(time.monotonic() - start, 1.5)
        self.assertEqual([status for _, status, *_ in nginx.requests()], [200] * 16)

    def test_a_request_under_the_limits_still_waits_out_an_open_breaker(self):
        nginx = Nginx(self)
        nginx.process.kill()
        self.start_gateway(nginx.port, *PATIENT, "--max-concurrent", 100, "--rate", 1000)
        clients = [self.client() for _ in range(10)]
        for client in clients:
            client.request("GET", "/small")
        wait_until(lambda: "circuit is open" in self.gateway.err, "the breaker to open")
        nginx.start()
        self.assertEqual({client.getresponse().status for client in clients}, {200})
