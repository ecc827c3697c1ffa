"""Real servers and scripted ones, each on a loopback port of its own and ended with the test that started it."""

import os
import shutil
import signal
import socket
import socketserver
import struct
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from pathlib import Path

HOST = "127.0.0.1"
SANITIZED = os.environ.get("SANITIZED") == "1"
SANITIZER_STATUS = 99  # their own default is 1, which tests expect of an example that fails


def example(name):
    return str(Path(os.environ["EXAMPLES"]) / name)


def report(text):
    print(f"\n    {text} ", end="", file=sys.stderr, flush=True)


def wait_until(condition, what, seconds=30):
    give_up = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > give_up:
            raise AssertionError(f"timed out waiting for {what}")
        time.sleep(0.01)
    return result


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def pipe_without_reader(case):
    reading, writing = os.pipe()
    os.close(reading)
    case.addCleanup(os.close, writing)
    return writing


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


class Process:
    """A program whose output goes to files. A sanitizer's report from an example fails the test that started it."""

    def __init__(self, case, command, env=None, **options):
        self.case = case
        self.files = [case.directory / f"{os.urandom(4).hex()}.{name}" for name in ("out", "err")]
        env = {**os.environ, **(env or {})}
        for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"):
            env[name] = f"{env.get(name, '')}:halt_on_error=1:exitcode={SANITIZER_STATUS}"
        command = [str(part) for part in command]
        with self.files[0].open("w") as out, self.files[1].open("w") as err:
            self.child = subprocess.Popen(command, env=env, **{"stdout": out, "stderr": err, **options})
        case.addCleanup(self.kill)
        if any(Path(part[:1000]).parent == Path(os.environ["EXAMPLES"]) for part in command):
            case.addCleanup(self.check_clean_exit)

    out = property(lambda self: self.files[0].read_text(errors="replace"))
    err = property(lambda self: self.files[1].read_text(errors="replace"))

    def check_clean_exit(self):
        """Asks it to end, since leaks are reported only at an exit."""
        self.thaw()
        self.terminate()
        self.case.assertNotIn(self.wait(), (SANITIZER_STATUS, -signal.SIGSEGV, -signal.SIGABRT), self.err)
        self.case.assertNotRegex(self.err, "Sanitizer|runtime error:")

    def wait(self, seconds=60):
        return self.child.wait(seconds)

    def kill(self):
        self.child.kill()
        self.child.wait()

    def terminate(self):
        self.child.terminate()

    def freeze(self):
        self.child.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.child.send_signal(signal.SIGCONT)


class Case(unittest.TestCase):
    def setUp(self):
        self.directory = Path(tempfile.mkdtemp(prefix="asio-retry-"))
        self.addCleanup(shutil.rmtree, self.directory)

    def reserve_port(self):
        """A port that refuses connections, and that only a server with SO_REUSEADDR can take over."""
        holder = socket.socket()
        self.addCleanup(holder.close)
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((HOST, 0))
        return holder.getsockname()[1]

    def start(self, *command, **options):
        return Process(self, command, **options)

    def finish(self, *command, status=0, **options):
        process = self.start(*command, **{"stdin": subprocess.DEVNULL, **options})
        self.assertEqual(process.wait(), status, process.err)
        return process

    def serve(self, handle, address=(HOST, 0)):
        """Calls handle(connection, reader) for each connection, on a thread. Gives the port."""
        class Handler(socketserver.StreamRequestHandler):
            def handle(self):
                try:
                    handle(self.connection, self.rfile)
                except ConnectionError:
                    pass  # the program under test is free to hang up

        class Server(socketserver.ThreadingTCPServer):
            daemon_threads = True
            request_queue_size = 1024

        server = Server(address, Handler)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return server.server_address[1]

    def make_certificate(self, folder=".", address=HOST):
        """Writes cert.pem and key.pem."""
        certificate, key = self.directory / folder / "cert.pem", self.directory / folder / "key.pem"
        self.finish("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                    "-days", 1, "-subj", f"/CN=test {folder}", "-addext", f"subjectAltName=IP:{address}",
                    "-keyout", key, "-out", certificate)
        return certificate, key

    def check_usage(self, name, *bad_arguments):
        self.assertIn("Exit status", self.finish(example(name), "--help").out)
        for arguments, complaint in bad_arguments:
            self.assertIn(complaint, self.finish(example(name), *arguments, status=2).err)


def read_head(reader):
    """An HTTP request's line and fields, in lower case."""
    lines = []
    while line := reader.readline().strip():
        lines.append(line.decode().lower())
    return "\n".join(lines)


class Nginx:
    """One process, so that a signal to it reaches the whole server. Several in one test need a folder each."""

    def __init__(self, case, folder=".", certified_address=HOST, locations=""):
        self.case, self.home = case, case.directory / folder
        self.port, self.tls_port = case.reserve_port(), case.reserve_port()
        self.root = self.home / "www"
        self.root.mkdir(parents=True)
        (self.root / "small").write_text("small\n")
        self.certificate, _ = case.make_certificate(folder, certified_address)
        scratch = "".join(f"{kind}_temp_path tmp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (self.home / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid nginx.pid; error_log stderr crit;
            events {{ worker_connections 1000; }}
            http {{
                {scratch}
                log_format brief '$msec $status $request_uri $http_range';
                access_log access.log brief;
                log_format connection $connection;
                access_log connections.log connection;
                log_format empty '';
                access_log tally.log empty;
                limit_req_zone $binary_remote_addr zone=few:1m rate=10r/s;
                server {{
                    listen {HOST}:{self.port} backlog=1024;
                    listen {HOST}:{self.tls_port} ssl;
                    ssl_certificate cert.pem; ssl_certificate_key key.pem;
                    root www;
                    {locations}
                    location /paced/ {{ alias www/; limit_rate 40m; }}
                    location /limited/ {{
                        alias www/; limit_req zone=few burst=3 nodelay; limit_req_status 429;
                        add_header Retry-After 1 always;
                    }}
                    location = /health {{ if (-f $document_root/down) {{ return 503; }} return 200; }}
                    location = /cheap {{ access_log tally.log empty; return 200; }}
                    location = /busy {{ return 429; }}
                    location = /moved {{ return 302 /small; }}
                    location = /loop {{ return 302 /loop; }}
                    location = /downgrade {{ return 302 http://{HOST}:{self.port}/small; }}
                }}
            }}""")
        self.start()

    def start(self):
        program = shutil.which("nginx") or "/usr/sbin/nginx"
        self.process = self.case.start(program, "-p", self.home, "-c", "nginx.conf", "-e", "stderr")
        wait_until(lambda: accepts(self.tls_port), "nginx")

    def url(self, path, tls=False):
        return f"https://{HOST}:{self.tls_port}{path}" if tls else f"http://{HOST}:{self.port}{path}"

    def served(self):
        """How many requests it has answered, over all its runs. Each adds an empty line."""
        return (self.home / "tally.log").stat().st_size

    def wait_for_traffic(self, count):
        enough = self.served() + count
        wait_until(lambda: self.served() >= enough, "requests to be served", seconds=120)

    def connections(self):
        """How many have brought it a request, if it has run only once."""
        return len(set((self.home / "connections.log").read_text().split()))

    def requests(self):
        """Time, status, target and Range of each."""
        socket_is_served = socket.create_connection((HOST, self.port))  # and so all before it are logged
        with socket_is_served:
            socket_is_served.sendall(b"GET /mark HTTP/1.0\r\n\r\n")
            socket_is_served.recv(1)
        rows = [line.split() for line in (self.home / "access.log").read_text().splitlines()]
        return [(float(when), int(status), target, span) for when, status, target, span in rows if target != "/mark"]


class Tinyproxy:
    """An HTTP proxy that requires Basic credentials."""

    USER, PASSWORD = "app", "hunter2"

    def __init__(self, case):
        self.case, self.port = case, case.reserve_port()
        self.config, self.log = case.directory / "tinyproxy.conf", case.directory / "tinyproxy.log"
        self.config.write_text(f'Listen {HOST}\nPort {self.port}\nBasicAuth {self.USER} {self.PASSWORD}\n'
                               f'LogLevel Connect\nLogFile "{self.log}"\n')
        self.start()

    def start(self):
        self.process = self.case.start("tinyproxy", "-d", "-c", self.config)
        wait_until(lambda: accepts(self.port), "tinyproxy")

    def get_url(self, password=PASSWORD):
        return f"http://{self.USER}:{password}@{HOST}:{self.port}"

    def count_requests(self, method):
        return self.log.read_text().count(f"): {method} ")


class Redis:
    def __init__(self, case, *options):
        self.case, self.options, self.port = case, options, case.reserve_port()
        self.address = f"{HOST}:{self.port}"
        self.start()

    def start(self, *more):
        self.process = self.case.start("redis-server", "--bind", HOST, "--port", self.port, "--save", "", "--dir",
                                       self.case.directory, "--dbfilename", f"{self.port}.rdb", *self.options, *more)
        wait_until(lambda: accepts(self.port), "Redis")

    def command(self, *words):
        return self.case.finish("redis-cli", "-h", HOST, "-p", self.port, *words).out.strip()
