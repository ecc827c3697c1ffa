"""fetch against scripted servers: it saves the whole file or says why not."""

import email.utils
import gzip
import os
import random
import signal
import socket
import ssl
import threading
import time

from servers import HOST, example, pipe_without_reader, read_head, wait_until
from test_fetch import FetchCase

BODY = random.Random(1).randbytes(100_000)
TAG = 'ETag: "a"'


def response(status, body, *fields, sent=None, chunked=False):
    framing = "Transfer-Encoding: chunked" if chunked else f"Content-Length: {len(body)}"
    if chunked:
        body = b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
    head = "\r\n".join([f"HTTP/1.1 {status} X", framing, *fields, "", ""])
    return head.encode() + body[:sent]


def span(first, last=99_999, total=100_000):
    return f"Content-Range: bytes {first}-{last}/{total}"


WHOLE = response(200, BODY, TAG)
BROKEN = response(200, BODY, TAG, sent=40_000)


class Scripted(FetchCase):
    def script(self, *answers):
        """Gives the URL of a server that sends each answer in turn, and then repeats the last."""
        targets, offsets = self.targets, self.offsets = [], []

        def handle(connection, reader):
            targets.append(reader.readline().split()[1].decode())
            _, _, asked = read_head(reader).partition("bytes=")
            offsets.append(int(asked.split("-")[0] or 0))
            connection.sendall(answers[min(len(offsets), len(answers)) - 1])

        return f"http://{HOST}:{self.serve(handle)}"

    def assert_whole(self, answers, offsets):
        self.fetch(self.script(*answers))
        self.assertTrue(self.output.read_bytes() == BODY, "the file is corrupt")
        self.assertEqual(self.offsets, offsets)

    def assert_refused(self, answer, cause):
        self.output.write_text("before")
        self.assertIn(cause, self.fetch(self.script(answer), status=1).err)
        self.assert_untouched()


class Placement(Scripted):
    def test_bytes_go_where_the_server_says(self):
        for name, rest in {
            "status 200": response(200, BODY[40_000:], TAG, span(40_000)),
            "an overlap": response(206, BODY[32_768:], TAG, span(32_768)),
            "from the start": response(206, BODY, 'ETag: "b"', span(0)),
            "no total": response(206, BODY[40_000:], TAG, span(40_000, total="*")),
            "no ranges": WHOLE,
        }.items():
            with self.subTest(name):
                self.assert_whole([BROKEN, rest], [0, 40_000])

    def test_a_part_that_cannot_be_trusted_starts_it_over(self):
        junk = bytes(60_000)
        for name, rest in {
            "an unmarked tail": response(200, BODY[40_000:], TAG),
            "an unmarked chunked tail": response(200, BODY[40_000:], TAG, chunked=True),
            "an unreadable range": response(200, junk, TAG, "Content-Range: 40000-"),
            "a gap": response(200, BODY[50_000:], TAG, span(50_000)),
            "a short length": response(206, junk[:9], TAG, span(40_000)),
            "a long length": response(206, BODY, TAG, span(40_000)),
            "past its range": response(206, junk, TAG, span(40_000, 49_999), chunked=True),
            "another total": response(206, junk[:9], TAG, span(40_000, 40_008, 40_009)),
            "another weak tag": response(206, junk, 'ETag: W/"b"', span(40_000)),
        }.items():
            with self.subTest(name):
                self.assert_whole([BROKEN, rest, WHOLE], [0, 40_000, 0])

    def test_a_file_that_changed_this_second_is_not_spliced(self):
        now = "Tue, 02 Jan 2024 00:00:00 GMT"
        old = response(200, BODY, "Last-Modified: Mon, 01 Jan 2024 00:00:00 GMT", sent=40_000)
        new = response(206, bytes(60_000), f"Last-Modified: {now}", f"Date: {now}", span(40_000))
        self.assert_whole([old, new, WHOLE], [0, 40_000, 0])

    def test_a_part_without_the_validator_is_not_appended(self) -> None:
        modified = "Last-Modified: Mon, 01 Jan 2024 00:00:00 GMT"
        for first_fields, second_fields in [([TAG], []), ([TAG, modified], [modified]), ([modified], []),
                                            ([TAG], [TAG, 'ETag: "b"']), ([TAG], [TAG, span(40_000)])]:
            with self.subTest(first=first_fields, second=second_fields):
                self.assert_whole([response(200, BODY, *first_fields, sent=40_000),
                                   response(206, bytes(60_000), *second_fields, span(40_000)), WHOLE], [0, 40_000, 0])

    def test_only_a_strong_validator_is_sent(self) -> None:
        modified = "Last-Modified: Tue, 02 Jan 2024 00:00:00 GMT"
        for fields, offset in [([modified, "Date: Tue, 02 Jan 2024 00:00:01 GMT"], 40_000),
                               ([modified, "Date: Mon, 01 Jan 2024 23:59:59 GMT"], 0),
                               ([f"Last-Modified: {email.utils.formatdate(usegmt=True)}"], 0),
                               (["Last-Modified: unknown"], 0),
                               ([modified, TAG, 'ETag: "b"'], 0)]:
            with self.subTest(fields):
                self.assert_whole([response(200, BODY, *fields, sent=40_000), WHOLE], [0, offset])

    def test_a_coding_on_a_second_line_is_a_change(self) -> None:
        self.output = self.directory / "archive.gz"
        identity = "Content-Encoding: identity"
        encoded = response(206, bytes(60_000), TAG, span(40_000), identity, "Content-Encoding: gzip")
        self.assert_whole([response(200, BODY, TAG, identity, sent=40_000), encoded, WHOLE], [0, 40_000, 0])

    def test_a_validator_applies_to_one_resource(self) -> None:
        for location, offset in [("/v1?signature=2", 40_000), ("/v2?signature=1", 0)]:
            with self.subTest(location):
                self.fetch(self.script(response(302, b"", "Location: /v1?signature=1"), BROKEN,
                                       response(302, b"", f"Location: {location}"), WHOLE))
                self.assertEqual(self.offsets[-1], offset)

    def test_conflicting_locations_are_not_followed(self) -> None:
        self.fetch(self.script(response(302, b"", "Location: /a", "Location: /b"), WHOLE), status=1)
        self.assertEqual(self.targets, ["/"])

    def test_a_part_that_was_not_asked_for_is_used(self):
        rest = response(206, BODY[40_000:], TAG, span(40_000))
        for status in (200, 206):
            with self.subTest(status):
                self.assert_whole([response(status, BODY, TAG, span(0))], [0])
                self.assert_whole([response(status, BODY[:40_000], TAG, span(0, 39_999)), rest], [0, 40_000])

    def test_an_unreadable_range_on_a_whole_file_is_ignored(self):
        self.assert_whole([response(200, BODY, span(0, 100_000))], [0])

    def test_a_server_that_never_gets_further_is_given_up(self):
        self.fetch(self.script(BROKEN, response(206, BODY[30_000:], TAG, span(30_000), sent=10_000)), status=1)
        self.assertEqual(len(self.offsets), 4)

    def test_what_is_not_the_file_is_refused(self):
        packed = gzip.compress(BODY)
        coded = response(200, packed, chunked=True).replace(b"chunked", b"gzip, chunked", 1)
        for answer, cause in [
            (response(204, b""), "204"),
            (response(202, b"come back later"), "202"),
            (response(304, b"", "Location: /"), "304"),
            (response(200, BODY[9:], span(9)), "does not fit"),
            (response(200, packed, "Content-Encoding: GZip"), "Content-Encoding"),
            (response(200, packed, "Content-Encoding: identity", "Content-Encoding: br"), "Content-Encoding"),
            (coded, "Transfer-Encoding"),
        ]:
            with self.subTest(cause):
                self.assert_refused(answer, cause)

    def test_a_coding_is_kept_under_its_own_extension(self):
        self.assert_whole([response(200, BODY, "Content-Encoding: UTF-8")], [0])
        self.output = self.directory / "archive.tar.gz"
        self.assert_whole([response(200, BODY, "Content-Encoding: x-gzip")], [0])


class Urls(Scripted):
    def test_a_target_is_sent_as_given_or_encoded(self):
        for given, sent in {
            "/group%2Fproject/a%2Bb?q=a%26b+c": "/group%2Fproject/a%2Bb?q=a%26b+c",
            "/%2f%41%2520/%2e%2e": "/%2f%41%2520/%2e%2e",
            "/a b[1]|c?d[]=e f#g h": "/a%20b%5B1%5D%7Cc?d%5B%5D=e%20f",
            '/caf\u00e9/100%/{"x"}': "/caf%C3%A9/100%25/%7B%22x%22%7D",
            "/a/../b//c:d@e?u=http://f/?g": "/b//c:d@e?u=http://f/?g",
        }.items():
            with self.subTest(given):
                self.fetch(self.script(WHOLE) + given)
                self.assertEqual(self.targets, [sent])
                self.fetch(self.script(response(302, b"", f"Location: {given}"), WHOLE))
                self.assertEqual(self.targets, ["/", sent])

    def test_a_relative_redirect_keeps_the_escapes_of_both(self):
        for base, location, sent in [
            ("/a%2Fb/c", "d%2Be f", "/a%2Fb/d%2Be%20f"),
            ("/a%2Fb/c?old", "?new=[]", "/a%2Fb/c?new=%5B%5D"),
            ("/a/b/c", "../d", "/a/d"),
            ("/a", "../../d", "/d"),
            ("/a/", "d/", "/a/d/"),
            ("?a b", "d", "/d"),
        ]:
            with self.subTest(location):
                self.fetch(self.script(response(307, b"", f"Location: {location}"), WHOLE) + base)
                self.assertEqual(self.targets[1], sent)

    def test_a_redirect_may_leave_out_the_scheme(self):
        other = self.script(WHOLE).removeprefix("http:")
        targets = self.targets
        self.fetch(self.script(response(301, b"", f"Location: {other}/a b")))
        self.assertEqual(targets, ["/a%20b"])

    def test_a_port_never_wraps(self):
        port = int(self.script(WHOLE).rpartition(":")[2])
        for extra in (2**16, 2**32):
            with self.subTest(extra):
                url = f"http://{HOST}:{port + extra}/"
                self.assertIn("port", self.fetch(url, status=2).err)
                self.assert_refused(response(302, b"", f"Location: {url}"), "refused a redirect")


class Surroundings(Scripted):
    def start_stalled(self, *wrapper):
        self.resume, asked = threading.Event(), threading.Event()
        self.addCleanup(self.resume.set)

        def handle(connection, reader, resume=self.resume):
            read_head(reader)
            asked.set()
            resume.wait(120)
            connection.sendall(WHOLE)

        fetch = self.start(*wrapper, example("fetch"), f"http://{HOST}:{self.serve(handle)}", "-o", self.output)
        self.assertTrue(asked.wait(30))
        return fetch

    def test_a_signal_leaves_nothing_behind(self):
        self.output.write_text("before")
        for name in ("SIGINT", "SIGHUP", "SIGQUIT", "SIGALRM", "SIGUSR1", "SIGUSR2", "SIGXCPU"):
            with self.subTest(name):
                fetch = self.start_stalled("env", "--default-signal")
                fetch.child.send_signal(signal.Signals[name])
                self.assertEqual(fetch.wait(), 128 + signal.Signals[name])
                self.assert_untouched()

    def test_nohup_is_respected(self):
        fetch = self.start_stalled("nohup")
        fetch.child.send_signal(signal.SIGHUP)
        self.resume.set()
        self.assertEqual(fetch.wait(), 0)

    def test_a_file_size_limit_is_an_error(self):
        self.output.write_text("before")
        fetch = self.finish("prlimit", "--fsize=9999", example("fetch"), self.script(WHOLE), "-o", self.output, status=1)
        self.assertIn("File too large", fetch.err)
        self.assert_untouched()

    def test_a_log_that_is_gone_does_not_touch_the_download(self):
        answers = [response(503, b""), BROKEN, response(206, BODY[40_000:], TAG, span(40_000))]
        for options in ({"preexec_fn": lambda: os.close(2)}, {"stderr": pipe_without_reader(self)}):
            with self.subTest(next(iter(options))):
                self.fetch(self.script(*answers), **options)
                self.assertTrue(self.output.read_bytes() == BODY, "the file is corrupt")

    def test_a_dash_is_refused(self):
        fetch = self.finish(example("fetch"), self.script(WHOLE), "-o", "-", status=2, cwd=self.directory)
        self.assertIn("standard output", fetch.err)
        self.assertFalse((self.directory / "-").exists())

    def test_the_longest_file_name_works(self):
        self.output = self.directory / ("n" * 255)
        self.assert_whole([WHOLE], [0])

    def test_a_deadline_that_falls_between_two_reads_holds(self):
        certificate, key = self.make_certificate()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        with socket.create_server((HOST, 0)) as listener:
            listener.settimeout(30)
            url = f"https://{HOST}:{listener.getsockname()[1]}"
            fetch = self.start(example("fetch"), url, "-o", self.output, "--cacert", certificate, "--deadline", 5)
            with context.wrap_socket(listener.accept()[0], server_side=True) as connection:
                self.assertTrue(connection.recv(9999))
                connection.sendall(response(200, BODY, chunked=True).removesuffix(b"0\r\n\r\n"))
                wait_until(lambda: any(part.stat().st_size for part in self.directory.glob("*.part")), "the body")
                fetch.freeze()
                for byte in b"1;unfinished=" + b"x" * 500:
                    connection.sendall(bytes([byte]))  # a record, and so a read, for each
                time.sleep(5)  # it wakes to find both the records and the deadline
                fetch.thaw()
                wait_until(lambda: fetch.child.poll() is not None, "the deadline")
        self.assertIn("deadline_exceeded", fetch.err)
