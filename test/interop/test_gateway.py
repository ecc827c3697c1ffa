import contextlib
import http.client
import os
import re
import resource
import signal
import socket
import threading
import time
import unittest
from pathlib import Path

from servers import HOST, SANITIZED, Case, Nginx, accepts, example, pipe_without_reader, read_head, report, reset, wait_until

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


class GatewayCase(Case):
    def start_gateway(self, upstreams, *options, **settings):
        """Takes the port of one upstream, or a list."""
        ports = upstreams if isinstance(upstreams, list) else [upstreams]
        replicas = [part for port in ports for part in ("--upstream", f"{HOST}:{port}")]
        self.gateway = self.start(example("gateway"), "--listen", f"{HOST}:0", *replicas, *options, **settings)
        self.port = int(wait_until(lambda: re.search(r"listening on .*:(\d+)\n", self.gateway.out), "the gateway")[1])

    def client(self):
        client = http.client.HTTPConnection(HOST, self.port, timeout=30)
        self.addCleanup(client.close)
        client.connect()
        return client

    def wrk(self, seconds, *options, path="/small", connections=50):
        return self.start("wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s", *options,
                          f"http://{HOST}:{self.port}{path}")

    def gentle_wrk(self, seconds):
        """At most 200 requests a second, for a test that spends most of its time waiting."""
        script = self.directory / "gentle.lua"
        script.write_text("function delay() return 50 end")
        return self.wrk(seconds, "-s", script, connections=10)

    def status(self, path="/small", method="GET", body=None):
        with contextlib.closing(self.client()) as client:
            client.request(method, path, body)
            return client.getresponse().status

    def stop_without_failures(self, wrk):
        """Gives the number of requests that wrk made."""
        wrk.child.send_signal(signal.SIGINT)
        self.assertEqual(wrk.wait(), 0)
        self.assertNotRegex(wrk.out, "Non-2xx|Socket errors")
        return int(re.search(r"(\d+) requests", wrk.out)[1])

    def held_upstream(self):
        """Adds each request's head to self.arrived, and answers it once self.release is set."""
        arrived, release = self.arrived, self.release = [], threading.Event()
        self.addCleanup(release.set)

        def handle(connection, reader):
            while head := read_head(reader):
                arrived.append(head)
                release.wait(120)
                connection.sendall(OK)
        return self.serve(handle)

    def broken_upstream(self):
        """Resets every connection. Unlike a closed port, it can count them."""
        attempts = self.attempts = []

        def handle(connection, _):
            attempts.append(time.monotonic())
            reset(connection)
        return self.serve(handle)


class Gateway(GatewayCase):
    def test_no_request_fails_while_the_upstream_restarts(self):
        nginx = Nginx(self)
        self.start_gateway(nginx.port, "--deadline", 30)
        wrk = self.wrk(300)
        for _ in range(2):
            nginx.wait_for_traffic(500)
            nginx.process.kill()
            time.sleep(1)  # the outage
            nginx.start()
        nginx.wait_for_traffic(500)
        requests = self.stop_without_failures(wrk)
        self.assertNotIn("error:", self.gateway.err)
        slowest = re.search(r"Latency\s+\S+\s+\S+\s+(\S+)", wrk.out)[1]
        report(f"{requests} requests, none failed, the slowest took {slowest}")

    def test_the_guards_spare_an_upstream_that_is_down(self):
        def send_50_requests(*options):
            self.start_gateway(self.broken_upstream(), *options)
            clients = [self.client() for _ in range(50)]
            for client in clients:
                client.request("GET", "/")
            return clients

        send_50_requests("--unguarded", "--deadline", 60)
        wait_until(lambda: len(self.attempts) > 500, "unguarded retries")
        self.gateway.kill()

        start = time.monotonic()
        clients = send_50_requests("--deadline", 4)
        self.assertEqual({client.getresponse().status for client in clients}, {504})
        # At most the 50 first attempts, what the budget holds, and a probe each second.
        self.assertLessEqual(len(self.attempts), 50 + 100 + 1 + time.monotonic() - start)
        report(f"50 requests made over 500 connections unguarded, and {len(self.attempts)} guarded")

    def test_it_forwards_every_kind_of_request_on_one_connection(self):
        self.start_gateway(Nginx(self).port)
        client = self.client()
        for method, path, body, status in [("GET", "/small", None, 200), ("HEAD", "/small", None, 200),
                                           ("POST", "/small", iter([b"chunked"]), 405), ("GET", "/missing", None, 404)]:
            client.request(method, path, body)
            response = client.getresponse()
            self.assertEqual((response.status, response.will_close), (status, False))
            self.assertEqual(len(response.read()), 0 if method == "HEAD" else int(response.headers["Content-Length"]))
        client.sock.sendall(b"GET /small HTTP/1.1\r\nHost: a\r\n\r\nGET /small HTTP/1.0\r\n\r\n")
        with client.sock.makefile("rb") as reader:
            self.assertEqual(reader.read().count(b"small\n"), 2)

    def test_a_post_is_sent_once_whatever_its_key_and_its_answer(self):
        arrived = []

        def handle(connection, reader):
            while head := read_head(reader):
                arrived.append(head)
                if (wanted := head.split()[1][1:]) != "slow":
                    connection.sendall(f"HTTP/1.1 {wanted} X\r\nContent-Length: 0\r\n\r\n".encode())

        self.start_gateway(self.serve(handle), "--timeout", 1, "--deadline", 3)
        key = {"Idempotency-Key": "k-1"}
        for method, path, fields, status in [("POST", "/slow", key, 504), ("POST", "/500", key, 500),
                                             ("PATCH", "/503", key, 503), ("POST", "/429", {}, 429)]:
            with self.subTest(path):
                arrived.clear()
                client = self.client()
                client.request(method, path, headers=fields)
                self.assertEqual((client.getresponse().status, len(arrived)), (status, 1))

    def test_failures_get_a_status(self):
        self.start_gateway(self.broken_upstream(), "--deadline", 0.3)
        for text, status in [(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n", b"504"), (b"nonsense\r\n\r\n", b"400"),
                             (b"PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: 9999999\r\n\r\n", b"413")]:
            client = self.client()
            client.sock.sendall(text)
            self.assertIn(status, client.sock.recv(100))

    def test_a_client_that_leaves_cancels_its_retries(self):
        self.start_gateway(self.broken_upstream(), "--unguarded", "--deadline", 60)
        client = self.client()
        client.request("GET", "/")
        wait_until(lambda: len(self.attempts) >= 2, "a retry")
        client.close()
        wait_until(lambda: "(cancelled)" in self.gateway.err, "the cancellation")
        made = int(re.search(r"after (\d+) attempts", self.gateway.err)[1])
        time.sleep(1)
        self.assertLessEqual(len(self.attempts), made)

    def test_a_client_that_leaves_is_noticed_behind_its_next_requests(self):
        self.start_gateway(self.held_upstream(), "--timeout", 60, "--deadline", 60)
        get = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"
        for count, (waiting, leave) in enumerate([(1, socket.socket.close), (2500, reset)], start=1):
            with socket.create_connection((HOST, self.port)) as client:
                client.sendall(get * (1 + waiting))
                wait_until(lambda: len(self.arrived) == count, "the first request")
                leave(client)
            wait_until(lambda: self.gateway.err.count("(cancelled)") == count, "the cancellation")

    def test_it_answers_more_pipelined_requests_than_it_buffers(self):
        self.start_gateway(Nginx(self).port)
        get = b"GET /small HTTP/1.1\r\nHost: a\r\nCookie: " + b"c" * 700 + b"\r\n\r\n"
        client = self.client().sock
        threading.Thread(target=client.sendall, args=(get * 300 + b"GET /small HTTP/1.0\r\n\r\n",)).start()
        with client.makefile("rb") as reader:
            self.assertEqual(reader.read().count(b"small\n"), 301)

    def test_a_client_that_will_not_close_is_cut_off(self):
        self.start_gateway(Nginx(self).port)
        client = self.client().sock
        client.sendall(b"GET /small HTTP/1.0\r\n\r\n")
        self.assertIn(b"200", client.recv(100))
        self.gateway.terminate()
        self.assertEqual(self.gateway.wait(), 0)

    def test_the_last_attempt_decides_the_status(self):
        def handle(connection, reader):
            while read_head(reader):
                if answers:
                    connection.sendall(answers.pop())
        self.start_gateway(self.serve(handle), "--timeout", 60, "--deadline", 2)
        unavailable = b"HTTP/1.1 503 Down\r\nContent-Length: 0\r\n"
        answers = [unavailable + b"\r\n"]  # and then silence
        self.assertEqual(self.status(), 504)
        answers = [unavailable + b"Retry-After: 60\r\n\r\n"]
        self.assertEqual(self.status(), 503)

    def test_it_outlives_the_reader_of_its_log(self):
        self.start_gateway(self.broken_upstream(), "--deadline", 0.1, stderr=pipe_without_reader(self))
        for _ in range(2):
            client = self.client()
            client.request("GET", "/")
            self.assertEqual(client.getresponse().status, 504)

    def start_with_accept_errors(self, *names):
        shim = self.directory / "failing_accept.so"
        self.finish("c++", "-shared", "-fPIC", "-x", "c++", Path(__file__).with_name("failing_accept.in"), "-o", shim,
                    f"-DERRORS={','.join(names)}")
        self.start_gateway(Nginx(self).port, env={"LD_PRELOAD": str(shim), "ASAN_OPTIONS": "verify_asan_link_order=0"})

    def test_the_accept_loop_survives_errors_that_pass(self):
        names = ["ENOMEM", "ENOBUFS", "ENOPROTOOPT", "ENONET", "EOPNOTSUPP", "EPERM", "ENOSR", "EHOSTDOWN", "ETIMEDOUT"]
        self.start_with_accept_errors(*names)
        client = self.client()
        client.request("GET", "/small")
        self.assertEqual(client.getresponse().read(), b"small\n")
        self.assertEqual(self.gateway.err.count("warning: accept"), len(names))

    def test_an_unusable_acceptor_ends_it(self):
        self.start_with_accept_errors("EINVAL")
        self.assertEqual(self.gateway.wait(), 1)
        self.assertIn("Invalid argument", self.gateway.err)

    @unittest.skipIf(SANITIZED, "UBSan needs a descriptor to check a virtual call")
    def test_it_does_not_spin_without_descriptors(self):
        self.start_gateway(Nginx(self).port)
        pid = self.gateway.child.pid
        limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, limits[1]))

        def cpu_seconds():
            return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")
        clients = [self.client() for _ in range(10)]
        before, start = cpu_seconds(), time.monotonic()
        time.sleep(1)
        self.assertLess(cpu_seconds() - before, 0.2)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
        starved = time.monotonic() - start

        for client in clients:
            client.request("GET", "/small")
            self.assertEqual(client.getresponse().read(), b"small\n")
        failed = self.gateway.err.count("Too many open files")
        self.assertTrue(1 <= failed <= 2 + starved / 0.2, self.gateway.err)
        report(f"{failed} failed accepts in {starved:.1f} s, then all 10 clients were served")

    def test_sigterm_drains(self):
        arrived, answer = threading.Event(), threading.Event()

        def handle(connection, reader):
            read_head(reader)
            arrived.set()
            answer.wait(30)
            connection.sendall(b"HTTP/1.0 200 OK\r\n\r\nlate")
        self.start_gateway(self.serve(handle), "--timeout", 60, "--deadline", 60)
        idle, busy = self.client(), self.client()
        busy.request("GET", "/")
        self.assertTrue(arrived.wait(30))

        self.gateway.terminate()
        self.assertEqual(idle.sock.recv(1), b"")
        wait_until(lambda: not accepts(self.port), "the listener to close")
        answer.set()
        response = busy.getresponse()
        self.assertEqual((response.read(), response.will_close), (b"late", True))
        self.assertEqual(self.gateway.wait(), 0)

    def test_usage(self):
        upstream = ["--upstream", f"{HOST}:{self.reserve_port()}"]
        self.check_usage("gateway", (upstream, "--listen"), ([*upstream, "--listen", f"{HOST}:0", "--threads", 0], "--threads"))
        self.check_usage("gateway", (["--listen", f"{HOST}:0", "--upstream", f"{HOST}:0"], "not HOST:PORT"))
        for option, value in [("--hedge", "soon"), ("--hedge", 0), ("--hedge", "nan"), ("--max-concurrent", 1.5),
                              ("--max-concurrent", 0), ("--rate", "auto"), ("--rate", ""), ("--upstream", "a b:1")]:
            complaint = self.finish(example("gateway"), *upstream, "--listen", f"{HOST}:0", option, value, status=2).err
            self.assertIn(f"'{value}'", complaint)
        with socket.create_server((HOST, 0)) as taken:
            listen = f"{HOST}:{taken.getsockname()[1]}"
            self.assertIn("in use", self.finish(example("gateway"), *upstream, "--listen", listen, status=1).err)
