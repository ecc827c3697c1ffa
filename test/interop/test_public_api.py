"""The recipes of docs/public-api.md and the HTTP test of docs/testing.md, in test/interop/api_recipes.cpp."""

import base64
import gzip
import json
import socket
import subprocess
import time
from collections import namedtuple

from servers import HOST, Case, Nginx, Tinyproxy, example, read_head, report, wait_until

NO_PROXY_VARIABLES = {case(f"{name}_proxy"): "" for name in ("http", "https", "all", "no") for case in (str.lower, str.upper)}
Request = namedtuple("Request", "time target fields body connection")


def send_response(connection, status, body=b"", fields=""):
    connection.sendall(f"HTTP/1.1 {status} X\r\n{fields}Content-Length: {len(body)}\r\n\r\n".encode() + body)


def send_chunk(connection, text):
    connection.sendall(f"{len(text):x}\r\n{text}\r\n".encode())


class OriginCase(Case):
    def start_origin(self, respond):
        """Calls respond(connection, request) for each request, and records it. Returns the port."""
        self.requests = []

        def handle(connection, reader):
            while head := read_head(reader):
                line, *lines = head.split("\n")
                fields = dict(field.split(": ", 1) for field in lines)
                body = reader.read(int(fields.get("content-length", 0)))
                request = Request(time.monotonic(), line.split()[1], fields, body, connection)
                self.requests.append(request)
                if respond(connection, request) == "close":
                    return

        return self.serve(handle)

    def run_job(self, *arguments, **variables):
        return self.finish(example("api_recipes"), *arguments, env={**NO_PROXY_VARIABLES, **variables})


class JsonApiCase(OriginCase):
    def setUp(self):
        super().setUp()
        self.port = self.start_origin(self.respond)
        self.nginx = Nginx(self, locations=f"location /v1/ {{ proxy_pass http://{HOST}:{self.port}; }}")

    def get_times(self, prompt):
        return [request.time for request in self.requests if json.loads(request.body)["prompt"] == prompt]

    def respond(self, connection, request):
        prompt = json.loads(request.body)["prompt"]
        is_first = len(self.get_times(prompt)) == 1
        if request.fields.get("authorization") != "bearer key-1" or request.target != "/v1/completions":
            send_response(connection, 401)
        elif prompt == "exhausted":
            send_response(connection, 429, b'{"error": {"code": "insufficient_quota", "message": "Add credit"}}')
        elif prompt == "overloaded" and is_first:
            send_response(connection, 529, fields="retry-after-ms: 400\r\n")
        elif prompt == "limited" and is_first:
            send_response(connection, 403, fields="X-RateLimit-Remaining: 0\r\nX-RateLimit-Reset: 0.5\r\n")
        else:
            send_response(connection, 200, prompt.encode())

    def start_client(self, url=None, **variables):
        env = {**NO_PROXY_VARIABLES, "SSL_CERT_FILE": str(self.nginx.certificate), **variables}
        self.client = self.start(example("api_recipes"), "completions", url or self.nginx.url("/v1", tls=True), env=env,
                                 stdin=subprocess.PIPE)
        self.addCleanup(self.client.child.stdin.close)

    def complete(self, *prompts, meanwhile=lambda: None):
        start = len(self.client.out.splitlines())
        self.client.child.stdin.write(f"{' '.join(prompts)}\n".encode())
        self.client.child.stdin.flush()
        meanwhile()
        wait_until(lambda: self.client.out.count("\n") == start + len(prompts), "the results")
        return self.client.out.splitlines()[start:]

    def check_quota_hints_and_exhausted_account(self):
        start = time.monotonic()
        self.assertEqual(self.complete(*["a"] * 12), ["a"] * 12)
        for count, arrival in enumerate(sorted(self.get_times("a")), 1):
            self.assertLessEqual(100 * count, 200 + 2000 * (arrival - start))
        for prompt, delay in (("overloaded", 0.4), ("limited", 0.5)):
            self.assertEqual(self.complete(prompt), [prompt])
            first, second = self.get_times(prompt)
            self.assertGreaterEqual(second - first, delay)
        self.assertRegex(self.complete("exhausted")[0], "error: HTTP 429: .*Add credit")
        self.assertEqual(len(self.get_times("exhausted")), 1)


class JsonApi(JsonApiCase):
    def test_the_quota_the_hints_and_an_exhausted_account(self):
        self.start_client()
        self.check_quota_hints_and_exhausted_account()

    def test_a_certificate_outside_the_trust_store_is_rejected(self):
        self.start_client(SSL_CERT_FILE="/dev/null")
        self.assertIn("certificate verify failed", self.complete("a")[0])
        self.assertEqual(self.requests, [])


class ThroughProxy(JsonApiCase):
    def setUp(self):
        super().setUp()
        self.proxy = Tinyproxy(self)

    def assert_no_credentials(self):
        encoded = base64.b64encode(f"{Tinyproxy.USER}:{Tinyproxy.PASSWORD}".encode()).decode()
        text = f"{self.requests} {self.client.out} {self.client.err}".lower()
        for secret in (Tinyproxy.PASSWORD, encoded.lower(), "proxy-authorization"):
            self.assertNotIn(secret, text)

    def test_the_quota_the_hints_and_an_exhausted_account(self):
        self.start_client(https_proxy=self.proxy.get_url())
        self.check_quota_hints_and_exhausted_account()
        self.assertGreater(self.proxy.count_requests("CONNECT"), 0)
        self.assert_no_credentials()

    def test_a_tunnel_is_reused_and_a_restart_fails_no_call(self):
        self.start_client(HTTPS_PROXY=self.proxy.get_url())
        for prompt in "abcde":
            self.assertEqual(self.complete(prompt), [prompt])
        self.assertEqual(self.proxy.count_requests("CONNECT"), 1)
        self.proxy.process.kill()
        self.assertEqual(self.complete("f", meanwhile=lambda: (time.sleep(0.2), self.proxy.start())), ["f"])
        self.assertEqual((self.nginx.connections(), len(self.requests)), (2, 6))

    def test_no_proxy_bypasses_it(self):
        self.start_client(https_proxy=self.proxy.get_url(), no_proxy="example.test, 127.0.0.0/8")
        self.assertEqual(self.complete("a"), ["a"])
        self.assertEqual(self.proxy.count_requests("CONNECT"), 0)

    def test_a_wrong_password_is_final(self):
        self.start_client(https_proxy=self.proxy.get_url(Tinyproxy.PASSWORD + "x"))
        self.assertIn(f"the proxy {HOST}:{self.proxy.port} rejected the user or the password", self.complete("a")[0])
        self.assertEqual(self.proxy.count_requests("CONNECT"), 1)
        self.assert_no_credentials()

    def test_plain_http_is_forwarded(self):
        self.start_client(f"http://{HOST}:{self.port}/v1/", http_proxy=self.proxy.get_url())
        self.assertEqual(self.complete("a") + self.complete("b"), ["a", "b"])
        self.assertEqual(self.proxy.count_requests("POST"), 2)
        self.assert_no_credentials()


class ServerSentEvents(OriginCase):
    def respond(self, connection, request):
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
        first = int(request.fields.get("last-event-id", 0)) + 1
        for number in range(first, 13):
            if request.target == "/unstable" and number == first + 2:
                send_chunk(connection, f"id: {number}\ndata: trunc")
                if number % 4 == 1:
                    return "close"
                return send_chunk(connection, "")
            send_chunk(connection, f": comment\r\nid: {number}\r\ndata: {number}\r\n\r\n")
        time.sleep(0.03)  # a stream that is shorter than a drain would need a third connection
        send_chunk(connection, "data: [DONE]\n\n")
        time.sleep(0.002)
        return send_chunk(connection, "")

    def read_events(self, *targets):
        def respond(connection, request):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return self.respond(connection, request)

        return self.run_job("events", f"http://{HOST}:{self.start_origin(respond)}", *targets).out.strip()

    def test_no_event_is_lost_or_repeated(self):
        self.assertEqual(self.read_events("/unstable"), "".join(f"{number};" for number in range(1, 13)))
        self.assertEqual(len(self.requests), 6)

    def test_complete_streams_reuse_their_connections(self):
        self.assertEqual(self.read_events(*["/stable"] * 20).count(";"), 20 * 12)
        connection_count = len({request.connection for request in self.requests})
        report(f"20 streams used {connection_count} connections")
        self.assertLessEqual(connection_count, 2)


class RedirectsAndGzip(OriginCase):
    def post(self, target):
        def respond(connection, request):
            location = {"/a/relative": "../absolute?page=2", "/absolute?page=2": f"{origin}/gzip", "/loop": "/loop",
                        "/foreign": f"http://{HOST}:{self.reserve_port()}/gzip"}.get(request.target)
            if location:
                return send_response(connection, 307, fields=f"Location: {location}\r\n")
            body = gzip.compress(request.body * (100_000 if request.target == "/oversized" else 3))
            return send_response(connection, 200, body[:-4] if request.target == "/corrupt" else body, "Content-Encoding: gzip\r\n")

        origin = f"http://{HOST}:{self.start_origin(respond)}"
        return self.run_job("post", origin, target).out.strip()

    def test_a_post_follows_same_origin_redirects_to_a_gzip_body(self):
        self.assertEqual(self.post("/a/relative"), "payload" * 3)
        self.assertEqual([request.target for request in self.requests], ["/a/relative", "/absolute?page=2", "/gzip"])
        self.assertEqual(len({request.connection for request in self.requests}), 1)

    def test_bad_responses_are_errors(self):
        for target, message in (("/foreign", "another origin"), ("/loop", "more than 5"), ("/corrupt", "invalid"),
                                ("/oversized", "exceeds max_size")):
            self.assertRegex(self.post(target), f"^error: .*{message}")


class UnitTest(OriginCase):
    def test_an_hour_of_faults_needs_no_socket(self):
        start = time.monotonic()
        self.assertIn("sockets: 0\n", self.run_job("unit_test").err)
        report(f"an hour of faults took {1000 * (time.monotonic() - start):.0f} ms")
        self.assertNotIn("sockets: 0\n", self.run_job("post", f"http://{HOST}:{self.reserve_port()}", "/").err)
