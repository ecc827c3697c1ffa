"""What RFC 9110 and RFC 9112 ask of an intermediary, in both directions."""

import email.utils
import http.client
import time

from test_gateway import OK, GatewayCase

GET = b"GET / HTTP/1.1\r\nHost: a\r\n"
POST = b"POST / HTTP/1.1\r\nHost: a\r\n"
CHUNKED = b"Transfer-Encoding: chunked\r\n"


class Message:
    def __init__(self, reader, head_only=False):
        self.line = reader.readline().decode().split()
        self.fields = http.client.parse_headers(reader)
        self.body = b"" if head_only else reader.read(int(self.fields.get("Content-Length", 0)))

    @property
    def status(self):
        return int(self.line[1])

    @property
    def names(self):
        return {name.lower() for name in self.fields}


class Http(GatewayCase):
    def setUp(self):
        super().setUp()
        self.answer, self.forwarded = OK, []

        def handle(connection, reader):
            while reader.peek():
                self.forwarded.append(Message(reader))
                connection.sendall(self.answer)
                if b"Content-Length" not in self.answer and b"chunked" not in self.answer:
                    break  # the close ends its body

        self.upstream = self.serve(handle)
        self.start_gateway(self.upstream, "--timeout", 30, "--deadline", 30)

    def ask(self, text, head_only=False):
        self.socket = self.client().sock
        self.reader = self.socket.makefile("rb")
        self.addCleanup(self.reader.close)
        self.socket.sendall(text)
        return Message(self.reader, head_only)

    def ask_in_parts(self, parts):
        sock = self.client().sock
        sock.settimeout(10)  # well before the gateway's own patience ends
        for part in parts:
            sock.sendall(part)
            time.sleep(0.005)
        with sock.makefile("rb") as reader:
            return Message(reader)

    def forward(self, text):
        self.assertEqual(self.ask(text).status, 200)
        return self.forwarded[-1]

    def test_a_client_that_expects_100_gets_it(self):
        self.assertEqual(self.ask(POST + b"Expect: 100-Continue\r\nContent-Length: 2\r\n\r\n").status, 100)
        self.socket.sendall(b"hi")
        self.assertEqual(Message(self.reader).status, 200)
        self.assertEqual((self.forwarded[0].body, self.forwarded[0].fields["Expect"]), (b"hi", None))
        self.forward(b"POST / HTTP/1.0\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\nhi")

    def test_fields_for_one_connection_are_not_passed_on(self):
        fields = b"Connection: x-a\r\nConnection: X-B, x-c\r\nX-A: 1\r\nX-B: 1\r\nX-C: 1\r\nX-D: 1\r\n"
        fields += b"Proxy-Connection: keep-alive\r\nKeep-Alive: timeout=5\r\n"
        self.answer = OK.replace(b"\r\n", b"\r\n" + fields, 1)
        for message in (self.ask(GET + fields + b"\r\n"), self.forwarded[0]):
            self.assertEqual(message.names - {"host", "via", "date", "connection", "content-length"}, {"x-d"})

    def test_connection_cannot_remove_the_host_or_the_length(self):
        sent = self.forward(POST + b"Connection: host, content-length\r\nContent-Length: 2, 2\r\n\r\nhi")
        self.assertEqual((sent.fields["Host"], sent.fields["Content-Length"], sent.body), ("a", "2", b"hi"))

    def test_a_requests_trailers_do_not_become_its_header(self):
        sent = self.forward(POST + CHUNKED + b"X-A: 1\r\n\r\n2\r\nhi\r\n0\r\nX-A: 2\r\nX-Admin: 1\r\nHost: b\r\n\r\n")
        self.assertEqual([sent.fields.get_all(name) for name in ("X-A", "X-Admin", "Host")], [["1"], None, ["a"]])
        self.assertEqual(sent.body, b"hi")

    def test_a_responses_trailers_do_not_become_its_header(self):
        self.answer = b"HTTP/1.1 200 OK\r\n" + CHUNKED + b"Trailer: X-A\r\nTrailer: x-b\r\nX-D: 1\r\n\r\n"
        self.answer += b"2\r\nok\r\n0\r\nX-A: 1\r\nX-B: 1\r\nSet-Cookie: a=b\r\nX-D: 2\r\n\r\n"
        got = self.ask(GET + b"\r\n")
        self.assertEqual(got.names, {"x-d", "via", "date", "content-length"})
        self.assertEqual((got.fields.get_all("X-D"), got.body), (["1"], b"ok"))

    def test_expect_is_read_from_every_line(self) -> None:
        self.assertEqual(self.ask(POST + b"Expect:\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n").status, 100)

    def test_transfer_encoding_is_read_from_every_line(self) -> None:
        self.answer = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: identity\r\n" + CHUNKED + b"Trailer: X-A\r\n\r\n"
        self.answer += b"2\r\nok\r\n0\r\nX-A: 1\r\n\r\n"
        received = self.ask(GET + b"\r\n")
        self.assertEqual((received.body, received.fields["X-A"]), (b"ok", None))

    def test_via_and_date_are_added(self):
        self.answer = OK.replace(b"1.1", b"1.0")
        got = self.ask(GET + b"Via: 1.0 first\r\n\r\n")
        self.assertEqual(self.forwarded[0].fields.get_all("Via"), ["1.0 first", "1.1 gateway"])
        self.assertEqual(got.fields["Via"], "1.0 gateway")
        self.assertTrue(email.utils.parsedate_to_datetime(got.fields["Date"]).tzinfo)
        self.answer = OK.replace(b"\r\n", b"\r\nDate: kept\r\n", 1)
        self.assertEqual(self.ask(GET + b"\r\n").fields.get_all("Date"), ["kept"])

    def test_the_upstream_gets_http_1_1_in_origin_form(self):
        sent = self.forward(b"GET /a HTTP/1.0\r\n\r\n")
        self.assertEqual((sent.line[2], sent.fields["Via"]), ("HTTP/1.1", "1.0 gateway"))
        self.assertEqual(sent.fields["Host"], f"127.0.0.1:{self.upstream}")
        for method, given, target in [("GET", "HTTP://b:81/c%2F?d", "/c%2F?d"), ("GET", "http://b:81?d", "/?d"),
                                      ("OPTIONS", "http://b:81", "*")]:
            sent = self.forward(f"{method} {given} HTTP/1.1\r\nHost: a\r\n\r\n".encode())
            self.assertEqual((sent.line[1], sent.fields.get_all("Host")), (target, ["b:81"]))

    def test_a_body_of_the_largest_size_arrives_whole(self):
        body = bytes(range(256)) * 4096
        self.assertEqual(self.forward(POST + b"Content-Length: %d\r\n\r\n" % len(body) + body).body, body)
        chunks = b"".join(b"400\r\n" + body[at : at + 1024] + b"\r\n" for at in range(0, len(body), 1024))
        self.assertEqual(self.forward(POST + CHUNKED + b"\r\n" + chunks + b"0\r\n\r\n").body, body)

    def test_a_response_too_large_for_one_write_arrives_whole(self):
        body = bytes(range(256)) * 32768
        self.answer = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(body) + body
        self.assertTrue(self.ask(GET + b"\r\n").body == body)

    def test_a_repeated_length_is_passed_on_once(self):
        for lengths in (b"Content-Length: 2\r\n" * 2, b"Content-Length: 2, 2\r\n", b"Content-Length: 02\r\n"):
            self.assertEqual(self.forward(POST + lengths + b"\r\nhi").fields.get_all("Content-Length"), ["2"])

    def test_a_1_0_client_can_keep_its_connection(self):
        got = self.ask(b"GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n")
        self.assertEqual((got.line[0], got.fields["Connection"]), ("HTTP/1.0", "keep-alive"))
        self.socket.sendall(GET + b"\r\n")
        self.assertEqual(Message(self.reader).status, 200)

    def test_a_request_that_can_never_be_whole_is_refused_at_once(self):
        for parts in ([b"GET /\r\n\r\n"], [b"GET / \r\n\r\n"], [b"GET / HTT\r\n\r\n"], [b"GET / \n\n"], [b"GE", b"T /\n\n"],
                      [b"GET / HTTP/1.1\r\n\n"], [GET + b"\n"], [GET, b"X: 1\n\n"], [POST + CHUNKED + b"\r\n2\nhi\n0\n\n"]):
            with self.subTest(parts):
                self.assertEqual(self.ask_in_parts(parts).status, 400)
        self.assertEqual(self.forwarded, [])

    def test_a_request_may_come_a_byte_at_a_time(self):
        text = POST + CHUNKED + b"\r\n4\r\n\n\n\r\n\r\n0\r\nX-A: 1\r\n\r\n"
        self.assertEqual(self.ask_in_parts([bytes([byte]) for byte in text]).status, 200)
        self.assertEqual(self.forwarded[0].body, b"\n\n\r\n")

    def test_a_trace_may_have_no_body(self):
        trace = b"TRACE / HTTP/1.1\r\nHost: a\r\n"
        self.assertEqual(self.ask(trace + b"Content-Length: 2\r\n\r\nhi").status, 400)
        self.forward(trace + b"\r\n")

    def test_empty_lines_before_a_request_are_skipped(self):
        self.forward(POST + b"Content-Length: 2\r\n\r\nhi\r\n" + GET + b"\r\n")
        self.assertEqual(Message(self.reader).status, 200)

    def test_max_forwards_counts_down(self):
        text = b"%s / HTTP/1.1\r\nHost: a\r\nMax-Forwards: %d\r\n\r\n"
        self.assertEqual([self.ask(text % (method, 0)).status for method in (b"OPTIONS", b"TRACE")], [200, 501])
        self.assertEqual(self.forwarded, [])
        self.assertEqual(self.forward(text % (b"TRACE", 3)).fields["Max-Forwards"], "2")
        self.assertEqual(self.forward(text % (b"GET", 0)).fields["Max-Forwards"], "0")

    def test_a_refusal_arrives_and_nothing_is_forwarded(self):
        large, end = bytes(8 << 20), b"\r\n0\r\n\r\n"
        for name, status, text in [
            ("a large body", 413, POST + b"Content-Length: %d\r\n\r\n" % len(large) + large),
            ("a large chunk", 413, POST + CHUNKED + b"\r\n%x\r\n" % len(large) + large),
            ("a large body to come", 413, POST + b"Expect: 100-continue\r\nContent-Length: 9999999\r\n\r\n"),
            ("a large cookie", 431, GET + b"Cookie: " + b"c" * 9000 + b"\r\n\r\n"),
            ("a long target and cookie", 431, GET.replace(b"/", b"/" * 999, 1) + b"Cookie: " + b"c" * 9000 + b"\r\n\r\n"),
            ("a large trailer", 431, POST + CHUNKED + b"\r\n0\r\nX: " + b"x" * 70_000 + b"\r\n\r\n"),
            ("a long target", 414, GET.replace(b"/", b"/" * 9000, 1) + b"\r\n"),
            ("no host", 400, b"GET / HTTP/1.1\r\n\r\n"),
            ("two hosts", 400, GET + b"Host: b\r\n\r\n"),
            ("a bad host", 400, b"GET / HTTP/1.1\r\nHost: a/b c\r\n\r\n"),
            ("a bad port", 400, b"GET / HTTP/1.1\r\nHost: a:8x\r\n\r\n"),
            ("a bad target", 400, b"GET a HTTP/1.1\r\nHost: a\r\n\r\n"),
            ("a user in the target", 400, b"GET http://u@a/ HTTP/1.1\r\nHost: a\r\n\r\n"),
            ("no framing", 400, POST + b"Transfer-Encoding: gzip\r\n\r\n" + GET + b"\r\n"),
            ("chunked too early", 400, POST + b"Transfer-Encoding: chunked, gzip\r\n" + end),
            ("two framings", 400, POST + CHUNKED + b"Content-Length: 5\r\n" + end),
            ("chunks in 1.0", 400, POST.replace(b"1.1", b"1.0") + CHUNKED + end),
            ("another coding", 501, POST + b"Transfer-Encoding: gzip\r\n" + CHUNKED + end),
            ("a tunnel", 501, b"CONNECT a:443 HTTP/1.1\r\nHost: a:443\r\n\r\n"),
            ("another expectation", 417, GET + b"Expect: more\r\n\r\n"),
        ]:
            with self.subTest(name):
                self.forwarded.clear()
                got = self.ask(text)
                self.assertEqual((got.status, self.forwarded), (status, []))
                self.assertTrue(got.fields["Connection"] == "close" or got.line[0] == "HTTP/1.0")
                self.assertEqual(self.reader.read(), b"")

    def test_a_refused_head_gets_no_body(self):
        self.assertEqual(self.ask(b"HEAD / HTTP/1.1\r\nHost: a\r\nHost: b\r\n\r\n", head_only=True).status, 400)
        self.assertEqual(self.reader.read(), b"")

    def test_a_response_that_cannot_be_passed_on_is_a_502(self):
        for answer in [
            b"HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: other\r\n\r\n",
            b"HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip, chunked\r\n\r\n1\r\nz\r\n0\r\n\r\n",
            b"HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip\r\n\r\nz",
            b"HTTP/1.1 099 Odd\r\n\r\n",
        ]:
            with self.subTest(answer):
                self.answer = answer
                self.assertEqual(self.ask(GET + b"\r\n").status, 502)

    def test_a_response_without_a_body_has_the_right_length(self):
        for status, length in [(204, None), (304, "7")]:
            self.answer = b"HTTP/1.1 %d X\r\nContent-Length: 7\r\n\r\n" % status
            got = self.ask(GET + b"\r\n", head_only=True)
            self.assertEqual((got.status, got.fields["Content-Length"]), (status, length))
