"""proxies.py GATEWAY [--quick]: the gateway against nginx and HAProxy, in cost and when a replica goes bad."""

import argparse
import asyncio
import random
import signal
import sys
from statistics import median

import steady_load
from rig import PROXIES, Rig, print_table, wrk

FAULTS = {
    "is killed": signal.SIGKILL,
    "freezes": signal.SIGSTOP,
    "slows to 300 ms": signal.SIGUSR1,
    "answers 503 with `Retry-After`": signal.SIGUSR2,
}
LATE = 0.1


def under_wrk(gateway, threads, rounds, seconds):
    """For each proxy, the medians of processor time for a request, of the 99th percentile, and of throughput."""
    samples = {name: [] for name in PROXIES}
    with Rig(gateway) as rig:
        origin = rig.nginx(f"return 200 {'x' * 200};")
        proxies = {name: rig.proxy(name, [origin], threads) for name in PROXIES}
        for _ in range(rounds):
            for name, proxy in proxies.items():
                before = proxy.processor_seconds()
                load = wrk(proxy.port, 50, seconds)
                if load.failed or not load.requests:
                    sys.exit(f"{name} failed {load.failed} of {load.requests} requests to a healthy origin")
                cost = (proxy.processor_seconds() - before) / load.requests
                samples[name].append((cost, load.percentile_99, load.requests / load.seconds))
    return [[median(column) for column in zip(*samples[name])] for name in PROXIES]


def with_fault(gateway, name, count, signals, bad_requests=()):
    """How many good requests failed, and how many others were late. `signals` has a replica and a signal, by request."""
    with Rig(gateway) as rig:
        replicas = [rig.model(0.005) for _ in range(3)]
        proxy = rig.proxy(name, replicas)

        def strike(number):
            if number in signals:
                replica, fault = signals[number]
                replicas[replica].process.send_signal(fault)

        def path_of(number):
            return "/bad" if number in bad_requests else "/"

        results = asyncio.run(steady_load.send(proxy.port, count, 200, strike, path_of))
    good = [one for number, one in enumerate(results) if number not in bad_requests]
    return sum(not one.ok for one in good), sum(one.ok and one.seconds > LATE for one in good)


def against_better_peer(figures):
    ours, best = figures[0], min(figures[1:])
    return f"{ours / best:.2f}" if best else ""


def compare_cost(gateway, rounds, seconds):
    costs, percentiles, throughputs = zip(*under_wrk(gateway, 1, rounds, seconds))
    *_, on_two = zip(*under_wrk(gateway, 2, rounds, seconds))
    print_table(
        ["A healthy origin", *PROXIES, "Ratio to the better peer"],
        ["Processor time for a request", *(f"{one * 1e6:.1f} µs" for one in costs), against_better_peer(costs)],
        ["99th percentile of latency", *(f"{one * 1e3:.2f} ms" for one in percentiles), against_better_peer(percentiles)],
        ["Requests a second, one thread", *(f"{one:,.0f}" for one in throughputs), ""],
        ["Requests a second, two threads", *(f"{one:,.0f}" for one in on_two), ""],
    )


def compare_faults(gateway, count):
    def measure(signals, bad_requests=()):
        return [with_fault(gateway, name, count, signals, bad_requests) for name in PROXIES]

    def cells(counts):
        return [f"{failed} + {late}" for failed, late in counts]

    fifth = count // 5
    restarts = {fifth * (one + 1) + step: (one, signal.SIGHUP) for one in range(3) for step in (0, fifth * 9 // 10)}
    bad_tenth = set(random.Random(1).sample(range(count), count // 10))
    rows = {what: measure({fifth: (0, fault)}) for what, fault in FAULTS.items()}
    totals = [tuple(map(sum, zip(*column))) for column in zip(*rows.values())]
    print_table(
        [f"Failed + late, of {count:,} requests", *PROXIES, "Ratio to the better peer"],
        *([f"One replica {what}", *cells(counts), ""] for what, counts in rows.items()),
        ["All four", *cells(totals), against_better_peer([sum(total) for total in totals])],
        ["One replica is frozen from the first request", *cells(measure({0: (0, signal.SIGSTOP)})), ""],
        ["Each replica restarts in turn", *cells(measure(restarts)), ""],
        ["One replica answers 404 at once", *cells(measure({fifth: (0, signal.SIGALRM)})), ""],
        ["A tenth of the requests get 503 everywhere; of the rest", *cells(measure({}, bad_tenth)), ""],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gateway")
    parser.add_argument("--quick", action="store_true", help="short runs, which show only that it works")
    given = parser.parse_args()
    compare_cost(given.gateway, *((1, 1) if given.quick else (5, 3)))
    compare_faults(given.gateway, 150 if given.quick else 1000)
