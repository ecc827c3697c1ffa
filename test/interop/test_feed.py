import re
import shutil
import sys
from pathlib import Path

from servers import (
    HOST,
    Case,
    accepts,
    example,
    pipe_without_reader,
    report,
    wait_until,
)


class FeedServer:
    def __init__(self, case, *certificate_and_key):
        self.case, self.tls, self.port = case, certificate_and_key, case.reserve_port()
        self.url = f"{'wss' if self.tls else 'ws'}://{HOST}:{self.port}/"
        self.state = case.directory / f"{self.port}.state"
        self.will("")
        self.start()

    def start(self):
        script = Path(__file__).with_name("feed_server.py")
        self.process = self.case.start(sys.executable, script, self.port, self.state, *self.tls)
        wait_until(lambda: "listening" in self.process.out, "the WebSocket server")

    def will(self, behaviour):
        draft = self.state.with_suffix(".new")
        draft.write_text(behaviour)
        draft.replace(self.state)

    def request_times(self):
        return [float(when) for when in re.findall(r"request (\S+)", self.process.out)]


def start_proxy(case, server, certificate, key):
    """nginx, which takes wss and passes it on as ws. Gives its URL."""
    port = case.reserve_port()
    scratch = "".join(f"{kind}_temp_path tmp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (case.directory / "proxy.conf").write_text(f"""
        daemon off; master_process off; pid proxy.pid; error_log stderr crit;
        events {{}}
        http {{
            {scratch} access_log off;
            server {{
                listen {HOST}:{port} ssl; ssl_certificate {certificate}; ssl_certificate_key {key};
                location / {{
                    proxy_pass http://{HOST}:{server.port}; proxy_http_version 1.1;
                    proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade;
                }}
            }}
        }}""")
    case.start(shutil.which("nginx") or "/usr/sbin/nginx", "-p", case.directory, "-c", "proxy.conf", "-e", "stderr")
    wait_until(lambda: accepts(port), "nginx")
    return f"wss://{HOST}:{port}/"


def delays_of(feed):
    found = re.findall(r"retrying in ([\d.]+) (m?s)", feed.err)
    return [float(number) / (1000 if unit == "ms" else 1) for number, unit in found]


class Feed(Case):
    def follow(self, url, *options, heartbeat=60, **streams):
        return self.start(example("feed"), url, "--subscribe", "news", "--heartbeat", heartbeat, *options, **streams)

    def assert_subscribes_after(self, feed, action):
        before = feed.out.count("got news")
        action()
        wait_until(lambda: feed.out.count("got news") > before or feed.child.poll(), "a new subscription")
        self.assertIsNone(feed.child.poll(), feed.err)

    def assert_rides_out_trouble(self, server, url, *options, without_server="refused"):
        feed = self.follow(url, *options, heartbeat=0.5)
        wait_until(lambda: "got news" in feed.out, "a subscription")

        server.process.kill()
        wait_until(lambda: without_server in feed.err, without_server)
        self.assert_subscribes_after(feed, server.start)

        timeouts = len(re.findall("timeout|timed out", feed.err))
        server.process.freeze()
        wait_until(lambda: len(re.findall("timeout|timed out", feed.err)) >= timeouts + 2, "two timeouts")
        self.assert_subscribes_after(feed, server.process.thaw)

        feed.terminate()
        self.assertEqual(feed.wait(), 0)
        report(f"subscribed {feed.err.count('subscribed')} times over {feed.err.count('warning')} retries")

    def test_ws_rides_out_a_kill_and_a_freeze(self):
        server = FeedServer(self)
        self.assert_rides_out_trouble(server, server.url)

    def test_wss_rides_out_a_kill_and_a_freeze(self):
        certificate, key = self.make_certificate()
        server = FeedServer(self, certificate, key)
        self.assert_rides_out_trouble(server, server.url, "--cacert", certificate)

    def test_behind_nginx_it_rides_out_a_kill_and_a_freeze(self):
        certificate, key = self.make_certificate()
        server = FeedServer(self)
        url = start_proxy(self, server, certificate, key)
        self.assert_rides_out_trouble(server, url, "--cacert", certificate, without_server="HTTP 502")

    def direct_and_proxied(self):
        certificate, key = self.make_certificate()
        server = FeedServer(self)
        return server, [(server.url,), (start_proxy(self, server, certificate, key), "--cacert", certificate)]

    def test_it_waits_as_a_503_asks(self):
        server, routes = self.direct_and_proxied()
        for route in routes:
            server.will("status 503")
            earlier = len(server.request_times())
            feed = self.follow(*route)
            wait_until(lambda feed=feed: "HTTP 503" in feed.err, "a refusal")
            self.assert_subscribes_after(feed, lambda: server.will(""))
            first, second = server.request_times()[earlier:earlier + 2]
            self.assertGreaterEqual(second - first, 1)

    def test_it_comes_back_after_a_close_that_will_pass(self):
        server, routes = self.direct_and_proxied()
        for code, logged in ((1012, "1012 (service restart)"), (1001, "1001"), (1014, ""), (1000, "closed")):
            for route in routes:
                with self.subTest(code=code, url=route[0]):
                    server.will(f"close {code}")
                    feed = self.follow(*route)
                    wait_until(lambda feed=feed: "failed" in feed.err, "a close")
                    self.assertIn(logged, feed.err)
                    self.assert_subscribes_after(feed, lambda: server.will(""))

    def test_401_and_1008_are_final(self):
        server, routes = self.direct_and_proxied()
        for behaviour, message in (("status 401", "feed: HTTP 401 Unauthorized"),
                                   ("close 1008", "feed: so\\x0asorry: WebSocket close 1008 (policy violation)")):
            for route in routes:
                server.will(behaviour)
                feed = self.follow(*route)
                self.assertEqual(feed.wait(), 1)
                self.assertIn("(not_retryable) after 1 attempt", feed.err)
                self.assertIn(message, feed.err)

    def test_an_untrusted_certificate_is_final(self):
        feed = self.follow(FeedServer(self, *self.make_certificate()).url)
        self.assertEqual(feed.wait(), 1)
        self.assertIn("self-signed", feed.err)

    def test_only_a_connection_that_lasts_resets_the_backoff(self):
        server = FeedServer(self)
        server.will("greet and drop")
        feed = self.follow(server.url, heartbeat=1)
        wait_until(lambda: len(delays_of(feed)) >= 4, "four drops")
        self.assertIn("hello", feed.out)
        self.assertGreaterEqual(delays_of(feed)[3], 0.4)

        self.assert_subscribes_after(feed, lambda: server.will(""))
        wait_until(lambda: server.process.out.count("ping") >= 3, "three heartbeats")
        drops = len(delays_of(feed))
        server.process.kill()
        wait_until(lambda: len(delays_of(feed)) > drops, "the kill to be noticed")
        self.assertLessEqual(delays_of(feed)[drops], 0.1)

    def test_sigterm_says_goodbye_and_does_not_wait_for_a_frozen_server(self):
        server = FeedServer(self)
        for frozen in (False, True):
            feed = self.follow(server.url, heartbeat=600)
            wait_until(lambda feed=feed: "got news" in feed.out, "a subscription")
            if frozen:
                server.process.freeze()
            feed.terminate()
            self.assertEqual(feed.wait(), 0)
            self.assertNotIn("warning", feed.err)
        self.assertIn("closed 1001", server.process.out)

    def test_sigterm_ends_a_handshake_that_hangs(self):
        arrived = []
        port = self.serve(lambda _connection, reader: (arrived.append(reader.readline()), reader.read()))
        feed = self.follow(f"ws://{HOST}:{port}", heartbeat=600)
        wait_until(lambda: arrived, "the request")
        feed.terminate()
        self.assertEqual(feed.wait(), 0)

    def test_a_drop_before_the_response_is_retried(self):
        feed = self.follow(f"ws://{HOST}:{self.serve(lambda _connection, reader: reader.readline())}")
        wait_until(lambda: "attempt 2 failed" in feed.err or feed.child.poll(), "a retry")
        self.assertIsNone(feed.child.poll(), feed.err)
        self.assertNotIn("HTTP", feed.err)

    def test_each_subscription_is_sent_and_messages_stay_on_one_line(self):
        server = FeedServer(self)
        feed = self.follow(f" WS://{HOST}:{server.port}/a b?c=d ", "--subscribe", "two\nlines")
        wait_until(lambda: "lines" in feed.out, "both answers")
        self.assertEqual(feed.out, "got news\ngot two\\x0alines\n")
        self.assertIn(" /a%20b?c=d\n", server.process.out)

    def test_it_ends_when_nobody_reads_its_output(self):
        feed = self.follow(FeedServer(self).url, stdout=pipe_without_reader(self))
        self.assertEqual(feed.wait(), 1)
        self.assertIn("standard output", feed.err)

    def test_usage(self):
        self.check_usage("feed", ([], "url"), ([f"http://{HOST}"], "not a ws:// or wss:// URL"),
                         ([f"ws://{HOST}:70000"], "not a ws://"), ([f"ws://me:secret@{HOST}"], "password"),
                         ([f"ws://{HOST}", "--heartbeat", 0], "above zero"))
