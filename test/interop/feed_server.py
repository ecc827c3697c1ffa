"""A WebSocket server on python3-websockets: feed_server.py PORT STATE-FILE [CERTIFICATE KEY].

It answers each message with "got MESSAGE". The state file says how it treats the next connection: "status CODE",
"close CODE", "greet and drop", or nothing.
"""

import asyncio
import http
import ssl
import sys
import time
from pathlib import Path

import websockets


class Protocol(websockets.WebSocketServerProtocol):
    async def pong(self, data=b""):
        print("ping", flush=True)
        await super().pong(data)


def state():
    return Path(sys.argv[2]).read_text().split()


async def check_request(path, _headers):
    print(f"request {time.monotonic()} {path}", flush=True)
    match state():
        case ["status", code]:
            return http.HTTPStatus(int(code)), [("Retry-After", "1")], b"not now\n"
    return None


async def talk(connection):
    match state():
        case ["close", code]:
            await connection.recv()
            await connection.close(int(code), "so\nsorry")
        case ["greet", "and", "drop"]:
            await connection.send("hello")
            connection.transport.close()
        case _:
            try:
                async for message in connection:
                    await connection.send(f"got {message}")
            finally:
                print(f"closed {connection.close_code}", flush=True)


async def main():
    tls = None
    if sys.argv[3:]:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*sys.argv[3:])
    async with websockets.serve(talk, "127.0.0.1", int(sys.argv[1]), ssl=tls, process_request=check_request,
                                create_protocol=Protocol):
        print("listening", flush=True)
        await asyncio.Future()


asyncio.run(main())
