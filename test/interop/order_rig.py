"""The order service of docs/servers.md, the three services behind it, and load for it."""

import http.client
import json
import re
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from servers import HOST, Case, accepts, example, wait_until


class Backend:
    def __init__(self, case, name, seconds=0.0, workers=0):
        self.case, self.port, self.ledger = case, case.reserve_port(), case.directory / f"{name}.jsonl"
        self.options = (seconds, workers)
        self.start()

    def start(self):
        program = Path(__file__).with_name("order_backend.py")
        self.process = self.case.start(sys.executable, "-B", program, self.port, self.ledger, *self.options)
        wait_until(lambda: accepts(self.port), "a backend")

    def requests(self):
        return [json.loads(line) for line in self.ledger.read_text().split("\n")[:-1]]


@dataclass
class Load:
    """Requests a second."""

    sent: float
    succeeded: float

    @classmethod
    def of(cls, wrk):
        def count(pattern):
            return sum(map(int, re.findall(pattern, wrk.out)))

        seconds = float(re.search(r"requests in ([\d.]+)s", wrk.out)[1])
        answered, lost = count(r"(\d+) requests in"), count(r"(?:connect|read|write|timeout) (\d+)")
        return cls((answered + lost) / seconds, (answered - count(r"3xx responses: (\d+)")) / seconds)


class Shop(Case):
    uses_operators = False  # see order_operators.hpp

    def open_shop(self, inventory=(), bank=(), traced=False, env=None):
        """`inventory` and `bank` are their seconds for a request, and their workers."""
        self.inventory = Backend(self, "inventory", *inventory)
        self.prices, self.bank = Backend(self, "prices"), Backend(self, "bank", *bank)
        self.port = self.reserve_port()
        ports = (self.port, self.inventory.port, self.prices.port, self.bank.port)
        if self.uses_operators:
            env = {**(env or {}), "ORDER_SERVICE_OPERATORS": "1"}
        self.shop = self.start(example("order_service"), 4, *ports, *(["traced"] if traced else []), env=env)
        wait_until(lambda: accepts(self.port), "the order service")

    def connect(self):
        connection = http.client.HTTPConnection(HOST, self.port, timeout=30)
        self.addCleanup(connection.close)
        return connection

    def ask(self, target, order=None, connection=None, **fields):
        """Buys if there is an order. Gives the status and the body."""
        used = connection or http.client.HTTPConnection(HOST, self.port, timeout=30)
        headers = {name.replace("_", "-"): str(value) for name, value in fields.items()}
        used.request("POST" if order else "GET", target, order, headers)
        with used.getresponse() as response:
            answer = response.status, response.read().decode()
        if not connection:
            used.close()
        return answer

    def wrk(self, method, per_second, seconds):
        """Each connection pauses at random between its requests, so that a refusal brings no more of them."""
        connections = min(round(3 * per_second), 800)
        script = self.directory / f"{method}.lua"
        script.write_text(f"""
            local sent = 0
            function delay() return math.random(0, {round(2000 * connections / per_second)}) end
            function request()
                sent = sent + 1
                return wrk.format("{method}", nil, nil, "{method}" == "POST" and "wrk-" .. sent or nil)
            end""")
        return self.start("wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s", "-s", script,
                          f"http://{HOST}:{self.port}/items/1")

    def overload(self, workers, seconds_each, times_capacity, seconds):
        """Gives the two loads, and the health checks' times. Checkouts would fill a third of the inventory's capacity.

        Less than `times_capacity` is sent, since a connection sends nothing while it waits for an answer.
        """
        self.open_shop(inventory=(seconds_each, workers))
        capacity = workers / seconds_each
        buying = self.wrk("POST", capacity / 3, seconds)
        browsing = self.wrk("GET", capacity * (times_capacity - 1 / 3), seconds)
        checks = []
        while buying.child.poll() is None or browsing.child.poll() is None:
            began = time.monotonic()
            self.assertEqual(self.ask("/health")[0], 200)
            checks.append(time.monotonic() - began)
            time.sleep(0.1)
        return Load.of(buying), Load.of(browsing), checks
