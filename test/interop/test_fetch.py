import filecmp
import os
import pty
import random
import select
from collections import defaultdict
from pathlib import Path

from servers import HOST, SANITIZED, Case, Nginx, example, read_head, report, wait_until

MB = 1000 * 1000


class FetchCase(Case):
    def setUp(self):
        super().setUp()
        self.output = self.directory / "download"

    def fetch(self, url, *options, **settings):
        return self.finish(example("fetch"), url, "-o", self.output, *options, **settings)

    def assert_untouched(self):
        self.assertEqual(self.output.read_text(), "before")
        self.assertEqual(list(self.directory.glob("*.part")), [])


class AgainstNginx(FetchCase):
    def setUp(self):
        super().setUp()
        self.nginx = Nginx(self)
        self.big = self.nginx.root / "big"

    def start_big(self, tls=False):
        self.big.write_bytes(random.Random(1).randbytes(100 * MB))
        return self.start(example("fetch"), self.nginx.url("/paced/big", tls), "-o", self.output,
                          "--cacert", self.nginx.certificate, "--timeout", 2, "--attempts", 100)

    def wait_for(self, size):
        wait_until(lambda: any(part.stat().st_size > size for part in self.directory.glob("*.part")), "the download")

    def survives_a_kill_and_a_freeze(self, tls):
        fetch = self.start_big(tls)
        self.wait_for(20 * MB)
        self.nginx.process.kill()
        wait_until(lambda: "refused" in fetch.err, "a refused connection")
        self.nginx.start()

        self.wait_for(50 * MB)
        self.nginx.process.freeze()
        wait_until(lambda: fetch.err.count("timed out") >= 2, "two timeouts")
        peak = Path(f"/proc/{fetch.child.pid}/status").read_text().split("VmHWM:")[1].split()[0]
        self.assertFalse(self.output.exists())
        self.nginx.process.thaw()

        self.assertEqual(fetch.wait(), 0, fetch.err)
        self.assertTrue(filecmp.cmp(self.big, self.output, shallow=False))
        self.assertEqual({status for _, status, _, _ in self.nginx.requests()} - {400, 499}, {206})
        if not SANITIZED:
            self.assertLess(int(peak), 30_000)
        report(f"100 MB identical after {fetch.err.count('warning')} retries, peak memory {int(peak) // 1024} MiB")

    def test_http_survives_a_kill_and_a_freeze(self):
        self.survives_a_kill_and_a_freeze(tls=False)

    def test_https_survives_a_kill_and_a_freeze(self):
        self.survives_a_kill_and_a_freeze(tls=True)

    def test_a_changed_file_restarts(self):
        fetch = self.start_big()
        self.wait_for(20 * MB)
        self.nginx.process.kill()
        self.big.write_bytes(random.Random(2).randbytes(30 * MB))
        self.nginx.start()
        self.assertEqual(fetch.wait(), 0, fetch.err)
        self.assertTrue(filecmp.cmp(self.big, self.output, shallow=False))

    def test_a_signal_leaves_the_file_untouched(self):
        self.output.write_text("before")
        fetch = self.start_big()
        self.wait_for(MB)
        fetch.terminate()
        self.assertEqual(fetch.wait(), 143)
        self.assert_untouched()

    def test_no_request_is_retried_before_its_hint(self):
        self.nginx.process.freeze()  # so that they come together, however slowly they start
        fetches = [self.start(example("fetch"), self.nginx.url(f"/limited/small?{i}"), "-o", f"{self.output}{i}",
                              "--attempts", 25) for i in range(20)]
        established = f":{self.nginx.port:04X} 01 "
        wait_until(lambda: Path("/proc/net/tcp").read_text().count(established) >= 20, "them all to connect")
        self.nginx.process.thaw()
        self.assertEqual([fetch.wait() for fetch in fetches], [0] * 20)
        times = defaultdict(list)
        for when, _, target, _ in self.nginx.requests():
            times[target].append(when)
        gaps = [later - earlier for series in times.values() for earlier, later in zip(series, series[1:])]
        self.assertGreaterEqual(min(gaps), 0.999)  # the log has milliseconds
        report(f"20 of 20 succeeded after {len(gaps)} refusals; the shortest wait was {min(gaps):.3f} s")

    def test_a_bad_certificate_fails_after_one_attempt(self):
        self.output.write_text("before")
        url = self.nginx.url("/small", tls=True)
        untrusted = self.fetch(url, status=1).err
        wrong_name = self.fetch(url.replace(HOST, "localhost"), "--cacert", self.nginx.certificate, status=1).err
        self.assertIn("self-signed", untrusted)
        self.assertIn("hostname mismatch", wrong_name)
        self.assertNotIn("retrying", untrusted + wrong_name)
        self.assert_untouched()

    def test_a_final_status_takes_one_request(self):
        self.output.write_text("before")
        self.assertIn("404 Not Found", self.fetch(self.nginx.url("/missing"), status=1).err)
        self.assertEqual(len(self.nginx.requests()), 1)
        self.assert_untouched()

    def test_redirects(self):
        self.fetch(" " + self.nginx.url("/moved#part").replace("http", "HTTP") + " ")
        self.assertEqual(self.output.read_text(), "small\n")
        self.assertIn("redirects", self.fetch(self.nginx.url("/loop"), status=1).err)
        downgrade = self.fetch(self.nginx.url("/downgrade", tls=True), "--cacert", self.nginx.certificate, status=1)
        self.assertIn("refused a redirect", downgrade.err)

    def test_progress_shows_only_on_a_terminal(self):
        self.assertEqual(self.fetch(self.nginx.url("/small")).err, "")
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        self.fetch(self.nginx.url("/small"), stderr=terminal)
        shown = b""
        while b"(100%)" not in shown:  # a terminal passes its output on a moment later
            self.assertTrue(select.select([screen], [], [], 30)[0], shown)
            shown += os.read(screen, 1000)


class AgainstOddServers(FetchCase):
    BODY = b"0123456789" * 3

    def url_of(self, answer):
        """answer(offset) gives the response to a request for the bytes from that offset."""
        self.offsets = []

        def handle(connection, reader):
            head = read_head(reader)
            self.offsets.append(int(head.split("bytes=")[1].split("-")[0]) if "bytes=" in head else 0)
            connection.sendall(answer(self.offsets[-1]))
        return f"http://{HOST}:{self.serve(handle)}"

    def response(self, offset, sent, tag=b'ETag: "a"\r\n'):
        status = b"206 OK\r\nContent-Range: bytes %d-29/30" % offset if offset else b"200 OK"
        return b"HTTP/1.1 %s\r\n%sContent-Length: %d\r\n\r\n%s" % (status, tag, 30 - offset, self.BODY[offset:][:sent])

    def test_a_transfer_that_advances_never_runs_out_of_attempts(self):
        self.fetch(self.url_of(lambda offset: self.response(offset, 3)), "--attempts", 2)
        self.assertEqual(self.output.read_bytes(), self.BODY)
        self.assertEqual(self.offsets, list(range(0, 30, 3)))

    def test_a_server_without_ranges_that_always_breaks_off_is_given_up(self):
        self.output.write_text("before")
        self.fetch(self.url_of(lambda _: self.response(0, 3, tag=b'ETag: W/"weak"\r\n')), status=1)
        self.assertEqual(self.offsets, [0] * 4)
        self.assert_untouched()

    def test_a_wrong_range_is_not_spliced_in(self):
        for wrong in (self.response(5, 30), self.response(3, 30, tag=b'ETag: "b"\r\n'), b"HTTP/1.1 416 No\r\n\r\n"):
            answers = iter([self.response(0, 3), wrong, self.response(0, 30)])
            self.fetch(self.url_of(lambda _: next(answers)))
            self.assertEqual(self.offsets, [0, 3, 0])
            self.assertEqual(self.output.read_bytes(), self.BODY)

    def test_usage(self):
        url = f"http://{HOST}:{self.reserve_port()}/"
        self.check_usage("fetch", ([url], "--output"), ([url.replace("http", "ftp"), "-o", self.output], "not an http"),
                         ([url, "-o", self.directory], "not a regular file"),
                         ([url, "-o", self.output, "--attempts", 0], "--attempts"),
                         ([url, "-o", self.output, "--timeout", "soon"], "--timeout"),
                         ([url, "-o", self.output, "--cacert", self.output], "--cacert"))
        self.assertIn("deadline_exceeded", self.fetch(url, "--attempts", 99, "--deadline", 0.2, status=1).err)
