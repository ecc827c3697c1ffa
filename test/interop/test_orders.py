"""The order service of docs/servers.md, on four threads."""

import itertools
import signal
import socket
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from order_rig import Shop
from servers import HOST, SANITIZED, accepts, report, wait_until

CHARGED, NOT_CHARGED, UNSURE = "charged: 5", "not charged", "may have been charged"
TRACE, CALLER = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
INTERNAL, SERVER, CLIENT = "0", "1", "2"


class Payments(Shop):
    def test_an_order_is_paid_once_and_a_refusal_is_passed_on(self):
        self.open_shop()
        self.assertEqual(self.ask("/items/flaky", "order-1"), (200, CHARGED))
        self.assertEqual(self.ask("/items/1", "declined-2"), (402, NOT_CHARGED))
        self.assertEqual(self.ask("/items/down", "order-3")[1], NOT_CHARGED)
        self.assertEqual([each["body"] for each in self.bank.requests()], ["order-1 5", "declined-2 5"])
        self.assertLessEqual(sum(each["target"] == "/items/down" for each in self.inventory.requests()), 4)

    def test_each_answer_is_true_while_the_bank_freezes_dies_and_slows(self):
        self.open_shop(bank=(0.02,))
        answers, numbers, done = {}, itertools.count(), threading.Event()

        def buy():
            while not done.wait(0.02):
                order = f"order-{next(numbers)}"
                answers[order] = self.ask("/items/1", order)[1]

        def wait_for(answer):
            def count():
                return list(answers.values()).count(answer)

            enough = count() + 5
            wait_until(lambda: count() >= enough, f"orders that are answered as '{answer}'", seconds=60)

        with ThreadPoolExecutor(8) as pool:
            buyers = [pool.submit(buy) for _ in range(8)]
            try:
                wait_for(CHARGED)
                self.bank.process.freeze()
                wait_for(UNSURE)
                self.bank.process.thaw()
                wait_for(CHARGED)
                self.bank.process.child.send_signal(signal.SIGUSR1)
                wait_for(UNSURE)
                self.bank.process.kill()
                wait_for(NOT_CHARGED)
                self.bank.start()
                wait_for(CHARGED)
            finally:
                done.set()
        for buyer in buyers:
            buyer.result()

        charges = Counter(each["body"].split()[0] for each in self.bank.requests())
        allowed = {CHARGED: {1}, NOT_CHARGED: {0}, UNSURE: {0, 1}}
        self.assertEqual([order for order, answer in answers.items() if charges[order] not in allowed[answer]], [])
        report(dict(Counter(answers.values())))

    def test_a_bank_that_cannot_be_reached_has_charged_nobody(self):
        self.open_shop()
        self.assertEqual(self.ask("/items/1", "order-1")[1], CHARGED)
        self.bank.process.kill()
        self.assertEqual(self.ask("/items/1", "order-2")[1], NOT_CHARGED)


class Deadlines(Shop):
    def test_the_time_left_is_clamped_and_goes_on(self):
        self.open_shop(inventory=(0.1,))
        for given, most in (("900", 900), (" 900 ", 900), ("99999999999999999999", 1000), ("soon", 1000)):
            self.ask("/items/1", "order", time_left=given)
            self.assertLessEqual(int(self.inventory.requests()[-1]["time-left"]), most)
            self.assertLessEqual(int(self.bank.requests()[-1]["time-left"]), 800 if most == 900 else most)

        self.inventory.process.freeze()
        self.assertEqual(self.ask("/items/2", "order", time_left=3_600_000), (504, NOT_CHARGED))
        self.inventory.process.thaw()
        self.assertEqual(self.ask("/items/1")[0], 200)
        self.assertIn(sum(each["target"] == "/items/2" for each in self.inventory.requests()), (1, 2))  # of 1 s each

    def test_nothing_starts_once_the_time_is_up(self):
        self.open_shop(inventory=(0.5,))
        for time_left in (0, -5):
            self.assertEqual(self.ask("/items/1", "order", time_left=time_left), (504, NOT_CHARGED))
        self.assertEqual(self.inventory.requests(), [])

        self.assertEqual(self.ask("/items/1", "order", time_left=300), (504, NOT_CHARGED))
        self.assertEqual(self.ask("/items/down", "order", time_left=60)[1], NOT_CHARGED)
        self.inventory.process.freeze()
        self.assertEqual(self.ask("/items/2", "order", time_left=300), (504, NOT_CHARGED))
        self.inventory.process.thaw()
        time.sleep(1)  # for any retry or payment that is still to come
        self.assertLessEqual(sum(each["target"] != "/items/down" for each in self.inventory.requests()), 2)
        self.assertEqual(self.bank.requests(), [])

    def test_hasty_callers_open_no_breaker(self):
        self.open_shop(inventory=(0.3,), traced=True)
        self.assertEqual(self.ask("/items/1")[0], 200)
        for target in ("/items/1", "/items/gives-up", "/items/refuses"):
            with ThreadPoolExecutor(8) as pool:
                statuses = list(pool.map(lambda _, at=target: self.ask(at, time_left=100)[0], range(80)))
            self.assertNotIn(200, statuses)
            self.assertEqual(self.ask("/items/1", "order"), (200, CHARGED))
        self.assertGreater(len(self.inventory.requests()), 100)
        self.assertNotIn("circuit_open", self.shop.out)


class Traces(Shop):
    def spans(self, requests):
        wait_until(lambda: self.shop.out.count("name=request\t") == requests and self.shop.out[-1] == "\n", "spans")
        return [dict(each.split("=", 1) for each in line.split("\t")) for line in self.shop.out.splitlines()]

    def test_one_trace_holds_the_request_its_calls_and_their_attempts(self):
        self.open_shop(traced=True)
        self.ask("/items/flaky", "order", traceparent=f"00-{TRACE}-{CALLER}-01", tracestate="shop=1")
        spans = self.spans(1)
        self.assertEqual({span["trace"] for span in spans}, {TRACE})
        names = {span["id"]: span["name"] for span in spans} | {CALLER: "caller"}
        expected = {("caller", "request", SERVER): 1, ("request", "request attempt", INTERNAL): 1}
        for name, attempts in (("inventory", 2), ("prices", 2), ("bank", 1)):
            expected |= {("request attempt", name, INTERNAL): 1, (name, f"{name} attempt", CLIENT): attempts}
        self.assertEqual(Counter((names[span["parent"]], span["name"], span["kind"]) for span in spans), expected)

        failed, passed = (span for span in spans if span["name"] == "inventory attempt")
        for span, arrived in zip((failed, passed), self.inventory.requests(), strict=True):
            self.assertEqual((arrived["traceparent"], arrived["tracestate"]), (f"00-{TRACE}-{span['id']}-01", "shop=1"))
            self.assertEqual(span["http.request.method"], "GET")
            self.assertEqual(span["url.full"], f"http://127.0.0.1:{self.inventory.port}/items/flaky")
            self.assertEqual((span["server.address"], span["server.port"]), ("127.0.0.1", str(self.inventory.port)))
        wanted = ("http.response.status_code", "error", "error.type", "http.request.resend_count")
        self.assertEqual([failed.get(name) for name in wanted], ["503", "1", "503", None])
        self.assertEqual([passed.get(name) for name in wanted], ["200", "0", None, "1"])

    def test_no_stale_tracestate_goes_out(self):
        self.open_shop(traced=True)
        connection = self.connect()
        self.ask("/items/1", None, connection, traceparent=f"00-{TRACE}-{CALLER}-01", tracestate="shop=1")
        self.ask("/items/1", None, connection, traceparent="junk", tracestate="shop=2")
        self.ask("/items/1", None, connection)
        self.assertEqual([each.get("tracestate") for each in self.prices.requests()], ["shop=1", None, None])
        self.assertEqual(len({span["trace"] for span in self.spans(3)}), 3)


class PaymentsWithOperators(Payments):
    uses_operators = True


class DeadlinesWithOperators(Deadlines):
    uses_operators = True


class TracesWithOperators(Traces):
    uses_operators = True


class Serving(Shop):
    def send_raw_request(self, request: bytes) -> bytes:
        """Returns all that the service sends until it closes the connection."""
        with socket.create_connection((HOST, self.port), timeout=5) as client, client.makefile("rb") as reader:
            client.sendall(request)
            return reader.read()

    def test_a_response_to_head_has_no_body(self) -> None:
        self.open_shop()
        response = self.send_raw_request(b"HEAD /items/1 HTTP/1.1\r\nConnection: close\r\n\r\n")
        self.assertRegex(response, rb"(?s)^HTTP/1.1 200 .*Content-Length: 6\r\n\r\n$")

    def test_connection_is_read_from_every_line(self) -> None:
        self.open_shop()
        response = self.send_raw_request(b"GET /health HTTP/1.1\r\nConnection: TE\r\nConnection: close\r\n\r\n")
        self.assertIn(b"Connection: close", response)

    def test_a_repeated_time_left_is_ignored(self) -> None:
        self.open_shop()
        request = b"GET /items/1 HTTP/1.1\r\nTime-Left: 0\r\nTime-Left: 900\r\nConnection: close\r\n\r\n"
        self.assertRegex(self.send_raw_request(request), rb"^HTTP/1.1 200 ")

    def test_checkouts_and_the_health_check_outlast_ten_times_the_capacity(self):
        workers = 1 if SANITIZED else 4  # or the sanitizer would be what is overloaded
        buying, browsing, checks = self.overload(workers, seconds_each=0.1, times_capacity=14, seconds=15)
        times = (buying.sent + browsing.sent) / (workers / 0.1)
        report(f"{buying.succeeded / buying.sent:.1%} of checkouts, at {times:.1f} times its capacity")
        self.assertGreater(len(checks), 10)
        self.assertLess(browsing.succeeded, browsing.sent / 2)
        self.assertGreaterEqual(buying.succeeded / buying.sent, 0.5 if SANITIZED else 0.99)

    def test_sigterm_lets_a_payment_finish_and_closes_idle_connections(self):
        self.open_shop()
        idle = self.connect()
        self.assertEqual(self.ask("/health", None, idle)[0], 200)
        self.bank.process.freeze()
        with ThreadPoolExecutor(1) as pool:
            paying = pool.submit(self.ask, "/items/1", "order")
            wait_until(lambda: self.prices.requests() and self.inventory.requests(), "the order to be under way")
            self.shop.terminate()
            wait_until(lambda: not accepts(self.port), "the acceptor to close")
            self.bank.process.thaw()
            self.assertEqual(paying.result(), (200, CHARGED))
        self.assertEqual(idle.sock.recv(1), b"")
        self.assertEqual(self.shop.wait(20), 0)

    def test_the_accept_loop_survives_errors(self):
        shim = self.directory / "failing_accept.so"
        self.finish("c++", "-shared", "-fPIC", "-x", "c++", Path(__file__).with_name("failing_accept.in"), "-o", shim,
                    "-DERRORS=ENOMEM,EMFILE,ENONET,EPERM")
        self.open_shop(env={"LD_PRELOAD": str(shim), "ASAN_OPTIONS": "verify_asan_link_order=0"})
        self.assertEqual(self.ask("/items/1"), (200, "5 at 5"))
