"""A look-up service and a bulk API, for test_pipeline_stages.py: record_server.py PORT JOURNAL.

Each request that succeeds adds to the journal, which outlives the process.
"""

import asyncio
import re
import sys

UNREADABLE = range(1_000, 100_000, 6_600)  # a look-up always gives 500
REJECTED = range(3_000, 100_000, 12_500)  # the bulk API always gives 400 for the record
BUSY = range(7_001, 100_000, 14_000)  # or 503


def answer(head, body, journal, tried):
    """Gives the status and the body."""
    if head.startswith(b"GET"):
        number = int(head.split(b" ", 2)[1].rsplit(b"/", 1)[1])
        if number in UNREADABLE:
            return 500, b""
        journal.write(b".")
        return 200, b"%d" % number
    statuses = {}
    for number in map(int, body.split()):
        is_unlucky = number % 997 == 0 and number not in tried
        tried.add(number)
        statuses[number] = 400 if number in REJECTED else 503 if number in BUSY or is_unlucky else 200
    journal.write(b"".join(b"%d\n" % number for number, status in statuses.items() if status == 200))
    return 200, b" ".join(b"%d" % status for status in statuses.values())


async def serve(port, journal):
    tried = set()

    async def handle(reader, writer):
        try:
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                length = re.search(rb"content-length: (\d+)", head, re.IGNORECASE)
                status, body = answer(head, await reader.readexactly(int(length[1])) if length else b"", journal, tried)
                writer.write(b"HTTP/1.1 %d -\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body))
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    await (await asyncio.start_server(handle, "127.0.0.1", port, backlog=1024)).serve_forever()


if __name__ == "__main__":
    with open(sys.argv[2], "ab", buffering=0) as file:
        asyncio.run(serve(int(sys.argv[1]), file))
