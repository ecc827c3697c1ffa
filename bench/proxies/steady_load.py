"""Requests at a fixed rate. Unlike wrk's, they do not wait for earlier answers, so a stall hides none of them."""

import asyncio
import re
from dataclasses import dataclass

from rig import HOST

PATIENCE = 15


@dataclass
class Result:
    ok: bool
    seconds: float


async def exchange(port, path, idle):
    reader, writer = idle.pop() if idle else await asyncio.open_connection(HOST, port)
    writer.write(f"GET {path} HTTP/1.1\r\nHost: bench\r\n\r\n".encode())
    head = (await reader.readuntil(b"\r\n\r\n")).lower()
    if not head.startswith(b"http/1.1 200"):
        writer.close()
        return False
    await reader.readexactly(int(re.search(rb"content-length: *(\d+)", head)[1]))
    idle.append((reader, writer))
    return True


async def request(port, path, idle):
    clock = asyncio.get_running_loop().time
    start = clock()
    try:
        ok = await asyncio.wait_for(exchange(port, path, idle), PATIENCE)
    except (asyncio.IncompleteReadError, asyncio.TimeoutError, OSError):
        ok = False
    return Result(ok, clock() - start)


async def send(port, count, per_second, before_request, path_of=lambda _number: "/"):
    """Calls before_request(number), counting from 0, as each falls due."""
    clock = asyncio.get_running_loop().time
    start, idle, running = clock(), [], []
    for number in range(count):
        await asyncio.sleep(start + number / per_second - clock())
        before_request(number)
        running.append(asyncio.create_task(request(port, path_of(number), idle)))
    results = await asyncio.gather(*running)
    for _, writer in idle:
        writer.close()
    return results
