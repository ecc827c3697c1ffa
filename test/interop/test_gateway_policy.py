"""--policy, with the file changed in the ways that people and their tools change it."""

import re
import time

from servers import HOST, Nginx, example, report, wait_until
from test_gateway import GatewayCase

POLL = 0.5


def allowing(attempts):
    return f'[upstream]\nbackoff = {{ first = "1ms", cap = "1ms" }}\nmax_attempts = {attempts}\n'


class PolicyFile(GatewayCase):
    def setUp(self):
        super().setUp()
        self.file = self.directory / "retry.toml"

    def rename_into_place(self, text):
        draft = self.directory / ".retry.toml.new"
        draft.write_text(text)
        draft.replace(self.file)

    def link_into_place(self, name, text):
        (self.directory / name).write_text(text)
        link = self.directory / "link"
        link.symlink_to(name)
        link.replace(self.file)

    def write_slowly(self, text):
        """Takes over two polls. Gives the longest that the file stood still."""
        times = [time.monotonic()]
        with self.file.open("w") as out:
            for letter in text:
                print(letter, end="", file=out, flush=True)
                times.append(time.monotonic())
                time.sleep(3 * POLL / len(text))
        return max(later - earlier for earlier, later in zip(times, times[2:]))

    def attempts_allowed(self):
        self.assertEqual(self.status("/busy"), 429)
        return int(re.findall(r"\(attempts_exhausted\) after (\d+) attempts", self.gateway.err)[-1])

    def wait_for(self, attempts):
        wait_until(lambda: time.sleep(POLL / 5) or self.attempts_allowed() == attempts, f"{attempts} attempts")

    def complaints(self):
        return re.findall(r"the policy is unchanged: (.*)", self.gateway.err)

    def assert_refused_once(self, change, cause):
        before, attempts = len(self.complaints()), self.attempts_allowed()
        change()
        wait_until(lambda: len(self.complaints()) > before, "a complaint")
        time.sleep(3 * POLL)
        (complaint,) = self.complaints()[before:]
        self.assertRegex(complaint, cause)
        self.assertEqual(self.attempts_allowed(), attempts)

    def test_no_request_fails_however_the_file_changes(self):
        nginx = Nginx(self)
        self.file.write_text(allowing(2))
        self.start_gateway(nginx.port, "--policy", self.file, "--timeout", 30, "--deadline", 60)
        wrk = self.gentle_wrk(600)
        nginx.wait_for_traffic(20)
        self.assertEqual(self.attempts_allowed(), 2)

        self.rename_into_place(allowing(3))
        self.wait_for(3)
        for attempts in (4, 5):
            self.link_into_place(f"version{attempts}.toml", allowing(attempts))
            self.wait_for(attempts)
        self.assertEqual(self.complaints(), [])

        longest_pause = self.write_slowly(allowing(6))
        self.wait_for(6)
        if longest_pause < POLL / 2:  # after a long one, a part cannot be told from a whole file
            self.assertEqual(self.complaints(), [])

        broken = allowing(7) + 'dedline = "1s"\n'
        self.assert_refused_once(lambda: self.rename_into_place(broken), r"retry\.toml.*4.*dedline.*deadline")
        self.assert_refused_once(self.file.unlink, r"retry\.toml")
        self.rename_into_place(allowing(8))
        self.wait_for(8)
        report(f"{self.stop_without_failures(wrk)} requests, none failed")

        self.gateway.terminate()
        self.assertEqual(self.gateway.wait(), 0)

    def test_an_open_breaker_stays_open(self):
        guarded = '[upstream]\nbackoff.cap = "25ms"\nbreaker.open_for = "1h"\n'
        self.file.write_text(guarded + "breaker.min_attempts = 5\n")
        self.start_gateway(self.broken_upstream(), "--policy", self.file, "--timeout", 30, "--deadline", 60)
        self.assertEqual(self.status(), 504)  # at once, since the breaker will outlast the deadline

        self.rename_into_place(guarded + "breaker.min_attempts = 50\nmax_attempts = 3\n")
        wait_until(lambda: time.sleep(POLL / 5) or self.status() == 503, "the breaker to end a limited call")
        self.assertEqual(len(self.attempts), 5)
        self.assertEqual(re.findall(r"the circuit is (\w+)", self.gateway.err), ["open"])

    def test_a_limit_from_the_file_refuses_at_once(self):
        self.file.write_text("[upstream]\nconcurrency.fixed = 1\n")
        self.start_gateway(self.held_upstream(), "--policy", self.file, "--timeout", 600, "--deadline", 600)
        self.client().request("GET", "/")
        wait_until(lambda: self.arrived, "the first request")
        self.assertEqual(self.status(), 503)

    def test_it_does_not_start_on_a_bad_file(self):
        def complaint():
            addresses = ["--listen", f"{HOST}:0", "--upstream", f"{HOST}:{self.reserve_port()}"]
            return self.finish(example("gateway"), *addresses, "--policy", self.file, status=1).err

        self.assertIn("retry.toml", complaint())
        for text, cause in [("[upstream]\ndeadline = 5\n", "deadline"), ("[other]\n", "upstream")]:
            self.file.write_text(text)
            self.assertIn(cause, complaint())
