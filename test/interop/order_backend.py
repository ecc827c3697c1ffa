"""order_backend.py PORT LEDGER SECONDS WORKERS: a service behind the order service.

It writes each request to the ledger as it arrives, which for a bank is the charge, and answers after SECONDS.
With any WORKERS, requests queue for one, and are worked on even if their client has left.
The last part of the target may pick a fault.
SIGUSR1 makes every answer take 1.5 s, until the next.
"""

import asyncio
import heapq
import json
import signal
import sys
import time
from pathlib import Path

from servers import HOST


class Backend:
    def __init__(self, ledger, seconds, workers):
        self.ledger, self.seconds, self.is_slow = ledger, seconds, False
        self.free_at = [0.0] * workers
        self.failed_once = set()

    def toggle_slowness(self):
        self.is_slow = not self.is_slow

    def time_needed(self):
        if not self.free_at:
            return 1.5 if self.is_slow else self.seconds
        now = time.monotonic()
        done = max(now, self.free_at[0]) + self.seconds
        heapq.heapreplace(self.free_at, done)
        return done - now

    async def status_for(self, target, body, time_left):
        fault, needed = target.rpartition("/")[2], self.time_needed()
        if fault == "down" or (fault == "flaky" and target not in self.failed_once):
            self.failed_once.add(target)
            return 503
        if fault in ("refuses", "gives-up") and time_left < needed:
            await asyncio.sleep(max(time_left - 0.001, 0) if fault == "gives-up" else 0)
            return 504
        await asyncio.sleep(needed)
        return 402 if body.startswith("declined") else 200

    async def serve(self, reader, writer):
        try:
            while True:
                line, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
                fields = {name.lower(): value for name, value in (each.split(": ", 1) for each in lines)}
                body = (await reader.readexactly(int(fields.get("content-length", 0)))).decode()
                target = line.split()[1]
                print(json.dumps({"target": target, "body": body, **fields}), file=self.ledger, flush=True)
                status = await self.status_for(target, body, int(fields["time-left"]) / 1000)
                writer.write(b"HTTP/1.1 %d X\r\nContent-Length: 1\r\n\r\n5" % status)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()


async def main(port, ledger, seconds, workers):
    backend = Backend(ledger, float(seconds), int(workers))
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, backend.toggle_slowness)
    await (await asyncio.start_server(backend.serve, HOST, int(port), backlog=1024)).serve_forever()


if __name__ == "__main__":
    with Path(sys.argv[2]).open("a") as file:
        asyncio.run(main(sys.argv[1], file, *sys.argv[3:]))
