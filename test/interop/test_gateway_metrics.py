"""--metrics, as a real Prometheus server sees it, and the alerts of docs/monitoring.md."""

import collections
import http.client
import json
import re
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import urlencode

from servers import HOST, Nginx, accepts, report, wait_until
from test_gateway import GatewayCase

MANUAL = Path(__file__).parents[2] / "docs" / "monitoring.md"
ALERTS = re.findall(r"```promql\n(.*?)```", MANUAL.read_text(), re.DOTALL)

# Left alone, wrk ends with requests in flight, which the gateway counts and it does not.
SEND_UNTIL_TOLD = """
local in_flight, told = 0, false
function init(arguments) sign = arguments[1] end
function response() in_flight = in_flight - 1 end
function delay()
    told = told or io.open(sign) ~= nil
    if not told then
        in_flight = in_flight + 1
        return 50
    end
    if in_flight == 0 then io.stderr:write("all answered\\n") end
    return 3600000
end
"""


def ask(port, target, method="GET"):
    with closing(http.client.HTTPConnection(HOST, port, timeout=30)) as client:
        client.request(method, target)
        response = client.getresponse()
        return response.status, response.read().decode()


class Prometheus:
    def __init__(self, case, scraped_port):
        self.case, self.port = case, case.reserve_port()
        settings = case.directory / "prometheus.yml"
        job = {"job_name": "gateway", "static_configs": [{"targets": [f"{HOST}:{scraped_port}"]}]}
        settings.write_text(json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}))
        listen, data = f"--web.listen-address={HOST}:{self.port}", f"--storage.tsdb.path={case.directory / 'data'}"
        case.start("prometheus", f"--config.file={settings}", listen, data)
        wait_until(lambda: accepts(self.port) and ask(self.port, "/-/ready")[0] == 200, "Prometheus", seconds=120)
        self.wait_for("asio_retry_breaker_state")

    def query(self, text):
        """The labels and the value of each series."""
        status, body = ask(self.port, "/api/v1/query?" + urlencode({"query": text}))
        self.case.assertEqual(status, 200, body)
        return [(series["metric"], float(series["value"][1])) for series in json.loads(body)["data"]["result"]]

    def wait_for(self, text):
        return wait_until(lambda: time.sleep(0.1) or self.query(text), text, seconds=120)


class Metrics(GatewayCase):
    def start_with_metrics(self, upstreams, *options):
        self.start_gateway(upstreams, "--metrics", f"{HOST}:0", *options)
        self.metrics_port = int(re.search(r"metrics on .*:(\d+)\n", self.gateway.out)[1])

    def test_its_counts_are_those_of_wrk_and_the_replicas_while_one_fails(self):
        replicas = [Nginx(self, folder) for folder in "abc"]
        self.start_with_metrics([one.port for one in replicas], "--timeout", 60, "--deadline", 120, "--hedge", "off")
        prometheus = Prometheus(self, self.metrics_port)
        script, sign = self.directory / "load.lua", self.directory / "enough"
        script.write_text(SEND_UNTIL_TOLD)
        url = f"http://{HOST}:{self.port}/health"
        wrk = self.start("wrk", "-t1", "-c20", "-d600s", "--timeout", "120s", "-s", script, url, "--", sign)

        for nginx in replicas:
            nginx.wait_for_traffic(20)
        (replicas[0].root / "down").touch()
        prometheus.wait_for(f'asio_retry_replica_ejected{{replica="{HOST}:{replicas[0].port}"}} == 1')
        sign.touch()
        wait_until(lambda: "all answered" in wrk.err, "the last answer", seconds=120)
        requests = self.stop_without_failures(wrk)
        logged = collections.Counter(status for nginx in replicas for _, status, *_ in nginx.requests())
        self.assertEqual(logged.keys(), {200, 503})

        moment = time.time()
        prometheus.wait_for(f"timestamp(asio_retry_calls_total) > {moment + 0.1}")
        for query, expected in [
            ("asio_retry_calls_total", requests),
            ('asio_retry_calls_total{policy="upstream",reason="succeeded"}', requests),
            ("asio_retry_call_duration_seconds_count", requests),
            ('asio_retry_attempts_total{kind="first"}', requests),
            ('asio_retry_attempts_total{kind="retry"}', logged[503]),
            ('asio_retry_attempts_total{result="succeeded"}', logged[200]),
            ('asio_retry_attempts_total{result="failed"}', logged[503]),
            ("asio_retry_attempt_duration_seconds_count", logged.total()),
            ("asio_retry_replica_in_flight", 0),
            ("asio_retry_replica_ejected", 1),
        ]:
            self.assertEqual(prometheus.query(f"sum({query})"), [({}, expected)], query)
        report(f"{requests} requests, and {logged[503]} attempts that failed")

    def test_each_alert_is_silent_in_health_and_fires_in_an_outage(self):
        nginx = Nginx(self)
        self.start_with_metrics(nginx.port, "--deadline", 3)
        wait_until(lambda: self.status() == 200, "an answer")
        prometheus = Prometheus(self, self.metrics_port)
        prometheus.wait_for("rate(asio_retry_calls_total[5m])")
        self.assertGreaterEqual(len(ALERTS), 3)
        for alert in ALERTS:
            self.assertEqual(prometheus.query(alert), [], alert)

        nginx.process.kill()
        clients = [self.client() for _ in range(10)]
        for client in clients:
            client.request("GET", "/small")
        self.assertEqual({client.getresponse().status for client in clients}, {504})
        for alert in ALERTS:
            self.assertEqual([labels["policy"] for labels, _ in prometheus.wait_for(alert)], ["upstream"])

    def test_promtool_accepts_every_metric(self):
        settings = self.directory / "retry.toml"
        settings.write_text("[upstream]\nconcurrency.fixed = 7\n")
        self.start_with_metrics(Nginx(self).port, "--hedge", "auto", "--policy", settings, "--deadline", 60)
        self.assertEqual(self.status(), 200)
        status, text = ask(self.metrics_port, "/metrics")
        self.assertEqual(status, 200)
        self.assertRegex(text, r'asio_retry_concurrency_limit\{policy="upstream"\} 7\b')
        for name in ("calls_total", "budget_available", "hedge_delay_seconds", "replica_latency_seconds"):
            self.assertIn(f"\nasio_retry_{name}{{", text)
        scraped = self.directory / "scraped"
        scraped.write_text(text)
        with scraped.open() as source:
            self.finish("promtool", "check", "metrics", stdin=source)

    def test_its_port_serves_nothing_else(self):
        nginx = Nginx(self)
        self.start_with_metrics(nginx.port)
        self.assertEqual(ask(self.metrics_port, "/small")[0], 404)
        self.assertEqual(ask(self.metrics_port, "/metrics", "POST")[0], 405)
        self.assertEqual(nginx.requests(), [])
