"""orders.py [--quick]: the order service of docs/servers.md under wrk. It needs test/interop on the path."""

import sys

from order_rig import Shop
from rig import print_table

WORKERS, SECONDS_EACH = 4, 0.04
CAPACITY = WORKERS / SECONDS_EACH


def measure(times_capacity, seconds):
    shop = Shop()
    shop.setUp()
    try:
        buying, browsing, checks = shop.overload(WORKERS, SECONDS_EACH, times_capacity, seconds)
    finally:
        shop.doCleanups()
    return [
        f"{(buying.sent + browsing.sent) / CAPACITY:.1f} times",
        f"{buying.succeeded / buying.sent:.1%}",
        f"{browsing.succeeded / browsing.sent:.1%}",
        f"{(buying.succeeded + browsing.succeeded) / CAPACITY:.1%}",
        f"{max(checks) * 1e3:.0f} ms",
    ]


if __name__ == "__main__":
    print_table(
        [f"Load, for a capacity of {CAPACITY:.0f} a second", "Checkouts that succeed", "Other requests",
         "Useful work", "Slowest health check"],
        *(measure(times, 3 if "--quick" in sys.argv else 30) for times in (0.7, 3, 10.5)),
    )
