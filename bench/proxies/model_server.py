"""model_server.py PORT SECONDS [WORKERS]: an HTTP server that takes that long over each request without a body.

With WORKERS, requests queue for one of them, and are worked on even if their client has left.
SIGUSR1 slows it to 300 ms. SIGUSR2 makes it answer 503 at once, with Retry-After, and SIGALRM 404.
SIGHUP drops its connections and stops listening, until the next. The path /bad always gets a 503.
"""

import asyncio
import heapq
import signal
import sys

from rig import HOST

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 200\r\n\r\n" + b"x" * 200
UNAVAILABLE = b"HTTP/1.1 503 Service Unavailable\r\nRetry-After: 2\r\nContent-Length: 0\r\n\r\n"
FAILED = b"HTTP/1.1 503 Service Unavailable\r\nContent-Length: 0\r\n\r\n"
NOT_FOUND = b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"


class Model:
    def __init__(self, seconds, workers):
        self.seconds, self.answer = seconds, OK
        self.free_at = [0.0] * workers
        self.writers = set()

    def slow_down(self):
        self.seconds = 0.3

    def answer_at_once(self, answer):
        self.seconds, self.answer = 0, answer

    def finishes_at(self, now):
        """Booked ahead, so that this process being late costs the workers no time."""
        if not self.free_at:
            return now + self.seconds
        done = max(now, self.free_at[0]) + self.seconds
        heapq.heapreplace(self.free_at, done)
        return done

    async def serve(self, reader, writer):
        self.writers.add(writer)
        try:
            while head := await reader.readuntil(b"\r\n\r\n"):
                now = asyncio.get_running_loop().time()
                await asyncio.sleep(self.finishes_at(now) - now)
                writer.write(FAILED if head.startswith(b"GET /bad ") else self.answer)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()
            self.writers.remove(writer)


async def main(port, seconds, workers=0):
    model = Model(float(seconds), int(workers))
    hangups = asyncio.Queue()
    on_signal = asyncio.get_running_loop().add_signal_handler
    on_signal(signal.SIGUSR1, model.slow_down)
    on_signal(signal.SIGUSR2, model.answer_at_once, UNAVAILABLE)
    on_signal(signal.SIGALRM, model.answer_at_once, NOT_FOUND)
    on_signal(signal.SIGHUP, hangups.put_nowait, None)
    while True:
        server = await asyncio.start_server(model.serve, HOST, int(port), backlog=1024)
        await hangups.get()
        server.close()
        for writer in model.writers:
            writer.transport.abort()
        await hangups.get()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
