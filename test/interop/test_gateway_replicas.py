"""Several upstreams, and the connections that are kept to them."""

import collections
import itertools
import os
import select
import signal
from pathlib import Path

from servers import HOST, SANITIZED, Case, Nginx, example, read_head, report, wait_until
from test_gateway import OK, GatewayCase

SOAK = int(os.environ.get("ASIO_RETRY_SOAK_CALLS", "30000"))


class Replicas(GatewayCase):
    def start_with_three(self, *options):
        replicas = [Nginx(self, folder) for folder in "abc"]
        self.start_gateway([one.port for one in replicas], "--timeout", 30, "--deadline", 60, *options)
        return replicas

    def test_no_request_fails_in_a_rolling_restart(self):
        replicas = self.start_with_three()
        wrk = self.wrk(600)
        for nginx, ending in zip(replicas, (signal.SIGQUIT, signal.SIGTERM, signal.SIGKILL)):
            nginx.wait_for_traffic(200)
            nginx.process.child.send_signal(ending)
            nginx.process.wait()
            others = [one for one in replicas if one is not nginx]
            for other in others:
                other.wait_for_traffic(200)
            nginx.start()
            nginx.wait_for_traffic(200)
        report(f"{self.stop_without_failures(wrk)} requests, none failed")

    def test_memory_and_descriptors_stay_flat_while_replicas_die_and_return(self):
        replicas = self.start_with_three("--threads", 1)  # which takes the least processor time
        process = Path(f"/proc/{self.gateway.child.pid}")
        at_rest = len(os.listdir(process / "fd"))
        victims = itertools.cycle(replicas)
        wrk = self.wrk(900, path="/cheap")

        def served():
            return sum(one.served() for one in replicas)

        def kibibytes_after(count):
            goal = served() + count
            while served() < goal:
                nginx, step = next(victims), served() + min(count, 5000)
                nginx.process.kill()
                wait_until(lambda step=step: served() >= step, "requests to be served", seconds=120)
                nginx.start()
                # 50 clients, and as many connections again for each replica, doubled by hedges.
                self.assertLessEqual(len(os.listdir(process / "fd")), at_rest + 50 + 3 * 100)
            return int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") // 1024

        warm = kibibytes_after(1000 if SANITIZED else 5000)
        growth = kibibytes_after(1000 if SANITIZED else SOAK) - warm
        requests = self.stop_without_failures(wrk)
        if not SANITIZED:  # AddressSanitizer keeps what is freed, and reports leaks itself
            self.assertLess(growth, 900)  # the smallest allocation, 32 bytes, leaked by each request would be more
        report(f"{requests} requests, none failed, and {warm} KiB grew by {growth}")

    def test_one_connection_serves_requests_in_turn(self):
        nginx = Nginx(self)
        self.start_gateway(nginx.port, "--timeout", 30, "--deadline", 30)
        self.assertEqual({self.status() for _ in range(20)}, {200})
        self.assertEqual(nginx.connections(), 1)

    def test_the_first_requests_are_hedged_past_a_frozen_replica(self):
        nginx = Nginx(self)
        for hedge in ([], ["--hedge", " Auto"], ["--hedge", 0.01]):
            with self.subTest(hedge):
                self.start_gateway([self.held_upstream(), nginx.port], "--timeout", 60, "--deadline", 60, *hedge)
                self.assertEqual({self.status() for _ in range(6)}, {200})
                wait_until(lambda: self.arrived, "a request at the frozen replica")

    def test_what_is_not_to_be_hedged_is_sent_once(self):
        for replicas, method, options in [(2, "POST", []), (2, "PUT", []), (2, "GET", ["--hedge", "off"]), (1, "GET", [])]:
            with self.subTest((replicas, method, options)):
                upstreams, arrivals = zip(*((self.held_upstream(), self.arrived) for _ in range(replicas)))
                self.start_gateway(list(upstreams), "--timeout", 60, "--deadline", 0.5, *options)
                self.assertEqual(self.status(method=method), 504)
                self.assertLessEqual(sum(map(len, arrivals)), 1)


class ClosingServer(GatewayCase):
    def send(self, method, count):
        """Gives the status for each of that many targets."""
        client, statuses = self.client(), {}
        for number in range(count):
            target = f"/{method.lower()}/{number}"
            client.request(method, target)
            response = client.getresponse()
            response.read()
            statuses[target] = response.status
        return statuses

    def check(self, handle):
        """Gives how many POSTs failed."""
        self.arrivals = collections.Counter()
        self.start_gateway([self.serve(handle), self.serve(handle)], "--timeout", 30, "--deadline", 30)
        self.assertEqual(set(self.send("GET", 40).values()), {200})
        statuses = self.send("POST", 200)
        for target, status in statuses.items():
            self.assertIn((status, self.arrivals[target]), {(200, 1), (502, 1), (502, 0)}, target)
        self.assertIn(200, statuses.values())
        return sum(status != 200 for status in statuses.values())

    def take_request(self, reader):
        if head := read_head(reader):
            self.arrivals[head.split()[1]] += 1
        return head

    def test_no_post_arrives_twice_if_it_closes_on_the_next_request(self):
        def handle(connection, reader):
            if self.take_request(reader):
                connection.sendall(OK)
                self.take_request(reader)

        self.assertGreater(self.check(handle), 0)

    def test_no_post_arrives_twice_if_its_idle_timeout_races_with_reuse(self):
        timeouts = itertools.cycle(step / 10_000 for step in range(10))

        def handle(connection, reader):
            while self.take_request(reader):
                connection.sendall(OK)
                if not select.select([connection], [], [], next(timeouts))[0]:
                    break

        report(f"{self.check(handle)} of 200 POSTs met the close")

    def test_a_post_does_not_fail_on_a_connection_that_was_closed_earlier(self):
        closed = []

        def handle(connection, reader):
            read_head(reader)
            connection.sendall(OK)
            reader.close()
            connection.close()
            closed.append(connection)

        self.start_gateway(self.serve(handle), "--timeout", 30, "--deadline", 30)
        for count in range(1, 6):
            self.assertEqual(self.status(method="POST"), 200)
            wait_until(lambda count=count: len(closed) == count, "the close")


class Tls(Case):
    def send(self, replicas, trusted, **expected):
        options = [part for one in replicas for part in ("--replica", f"{HOST}:{one.tls_port}")]
        options += [part for one in trusted for part in ("--trust", one.certificate)]
        return self.finish(example("tls_requests"), "--count", 30, *options, **expected)

    def test_a_replica_with_a_wrong_certificate_is_ejected_and_sent_nothing(self):
        good = [Nginx(self, "a"), Nginx(self, "b")]
        misnamed, unknown = Nginx(self, "misnamed", certified_address="127.0.0.2"), Nginx(self, "unknown")
        for runs, wrong in enumerate((misnamed, unknown), start=1):
            with self.subTest(wrong.home.name):
                client = self.send([wrong, *good], trusted=[*good, misnamed])
                self.assertEqual(client.out, "200\n" * 30 + f"ejected {HOST}:{wrong.tls_port}\n")
                self.assertEqual(client.err.count("certificate verify failed"), 3)
                self.assertEqual(wrong.requests(), [])
                self.assertEqual([one.connections() for one in good], [runs, runs])

    def test_with_no_right_certificate_each_is_tried_once(self):
        replicas = [Nginx(self, folder, certified_address="127.0.0.2") for folder in "ab"]
        client = self.send(replicas, trusted=replicas, status=1)
        self.assertRegex(client.err, r"\(not_retryable\) after 2 attempts.*certificate verify failed")
