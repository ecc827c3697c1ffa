"""overload.py GATEWAY [--quick]: the gateway's limits under wrk, in front of servers that cannot take the load."""

import argparse

from rig import Rig, print_table, wrk

WORKERS, SECONDS_EACH = 4, 0.02
CAPACITY = WORKERS / SECONDS_EACH
RATE = 100


def useful_work(gateway, limit, seconds):
    """200 clients make a queue of 1 s, and each waits for half of that."""
    with Rig(gateway) as rig:
        options = ["--threads", 1, "--deadline", 0.5, "--max-concurrent", limit]
        load = wrk(rig.gateway([rig.model(SECONDS_EACH, WORKERS)], *options).port, 200, seconds)
    useful = (load.requests - load.failed) / load.seconds
    return [f"`--max-concurrent {limit}`", f"{useful:.0f}", f"{useful / CAPACITY:.1%}"]


def against_limit_req(gateway, seconds, *limits):
    """nginx answers 429 with no hint. The clients may queue for a slot."""
    with Rig(gateway) as rig:
        log = rig.home / "statuses.log"
        nginx = rig.nginx(
            f"limit_req zone=all burst=5 nodelay; limit_req_status 429; empty_gif; access_log {log} status;",
            f"limit_req_zone $binary_remote_addr zone=all:1m rate={RATE}r/s; log_format status $status;",
        )
        options = ["--threads", 1, *limits]
        if "auto" in limits:
            (rig.home / "queue.toml").write_text("[upstream]\nconcurrency.max_queue = 100\n")
            options += ["--policy", rig.home / "queue.toml"]
        load = wrk(rig.gateway([nginx], *options).port, 50, seconds)
        sent = len(log.read_text().split()) / load.seconds
    useful = (load.requests - load.failed) / load.seconds
    return [f"`{' '.join(map(str, limits))}`", f"{sent:.0f}", f"{useful:.0f}", f"{useful / RATE:.1%}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gateway")
    parser.add_argument("--quick", action="store_true", help="short runs, which show only that it works")
    given = parser.parse_args()
    length = 2 if given.quick else 20
    print_table(
        [f"{WORKERS} workers of {SECONDS_EACH * 1e3:.0f} ms", "Useful replies a second", "Of capacity"],
        useful_work(given.gateway, "off", length),
        useful_work(given.gateway, "auto", length),
    )
    print_table(
        [f"`limit_req` at {RATE} a second", "Sent a second", "Useful replies a second", "Of its rate"],
        against_limit_req(given.gateway, length, "--rate", "off"),
        against_limit_req(given.gateway, length, "--rate", RATE),
        against_limit_req(given.gateway, length, "--max-concurrent", "auto"),
    )
