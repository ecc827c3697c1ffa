"""Each failure of docs/troubleshooting.md, caused against nginx. Its message must match that page's, and no other."""

import re
from pathlib import Path

from servers import HOST, Case, Nginx, example

PAGE = (Path(__file__).resolve().parents[2] / "docs/troubleshooting.md").read_text()
MESSAGES = dict(re.findall(r"^### (.+)\n\n```text\n(.+)\n```", PAGE, re.MULTILINE))
LOCATIONS = """
    location = /unavailable { return 503; }
    location = /later { add_header Retry-After 30 always; return 503; }
"""


def normalize_message(message):
    """Replaces what differs between runs: addresses, host names and durations."""
    message = re.sub(r"\b(\d+\.\d+\.\d+\.\d+|[a-z.]+\.(test|internal)):\d+", "ADDRESS", message)
    return re.sub(r"\b[\d.]+ m?s\b", "DURATION", message)


class Diagnostics(Case):
    def setUp(self):
        super().setUp()
        self.nginx = Nginx(self, locations=LOCATIONS)

    def check_message(self, heading, scenario, target="/small", host=HOST, port=None):
        port = port or self.nginx.port
        message = self.finish(example("diagnostics"), scenario, host, port, target + "?token=secret").out.splitlines()[-1]
        matches = [name for name, shown in MESSAGES.items() if normalize_message(shown) == normalize_message(message)]
        self.assertEqual(matches, [heading], message)
        if "ADDRESS" in normalize_message(message):
            self.assertIn(f"{host}:{port}", message)

    def test_unknown_name(self):
        self.check_message("The name does not resolve", "plain", host="stock.test")

    def test_refused_connect(self):
        self.check_message("The connect is refused", "plain", port=self.reserve_port())

    def test_stalled_handshake(self):
        self.nginx.process.freeze()
        self.check_message("The TLS handshake stalls", "tls", port=self.nginx.tls_port)

    def test_frozen_server(self):
        self.nginx.process.freeze()
        self.check_message("The server does not respond", "frozen")

    def test_full_pool(self):
        self.nginx.process.freeze()
        self.check_message("The connection pool is full", "pool")

    def test_full_concurrency_limit(self):
        self.nginx.process.freeze()
        self.check_message("The concurrency limit is full", "concurrency")

    def test_rate_limit(self):
        self.check_message("The rate limit has no token in time", "rate")

    def test_open_breaker(self):
        self.check_message("The circuit breaker is open", "breaker", "/unavailable")

    def test_empty_budget(self):
        self.check_message("The retry budget is empty", "budget", "/unavailable")

    def test_retry_after_beyond_the_deadline(self):
        self.check_message("`Retry-After` is beyond the deadline", "plain", "/later")

    def test_outer_deadline(self):
        self.nginx.process.freeze()
        self.check_message("An enclosing call ran out of time", "outer")

    def test_post_is_not_retried(self):
        self.check_message("A POST is not retried", "post", "/unavailable")
