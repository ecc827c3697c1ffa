"""Starts the proxies and the servers behind them on loopback, and ends them with the block that started them."""

import contextlib
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HOST = "127.0.0.1"
PROXIES = ("gateway", "nginx", "HAProxy")


def program(name):
    return shutil.which(name) or f"/usr/sbin/{name}"


def print_table(*rows):
    """Markdown, with the first row as its heading."""
    rule = ["---"] + ["---:"] * (len(rows[0]) - 1)
    for row in (rows[0], rule, *rows[1:]):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)


@dataclass
class Server:
    process: subprocess.Popen
    port: int

    def processor_seconds(self):
        """User and system time, of all its threads."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@dataclass
class Load:
    requests: int
    failed: int
    seconds: float
    percentile_99: float


def wrk(port, connections, seconds):
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s", "--latency"]
    out = subprocess.run([*command, f"http://{HOST}:{port}/"], check=True, capture_output=True, text=True).stdout

    def duration(pattern):
        number, unit = re.search(pattern + r"([\d.]+)(us|ms|s|m)\b", out).groups()
        return float(number) * {"us": 1e-6, "ms": 1e-3, "s": 1, "m": 60}[unit]

    if "Socket errors" in out:
        sys.exit(f"wrk lost connections:\n{out}")
    failed = re.search(r"Non-2xx or 3xx responses: (\d+)", out)
    requests = int(re.search(r"(\d+) requests in", out)[1])
    return Load(requests, int(failed[1]) if failed else 0, duration("requests in "), duration(r" 99%\s+"))


class Rig(contextlib.ExitStack):
    def __init__(self, gateway):
        super().__init__()
        self.gateway_program = gateway
        self.home = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="asio-retry-")))

    def reserve_port(self):
        """Only a server with SO_REUSEADDR can take it over, and it refuses connections when that has gone."""
        holder = self.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((HOST, 0))
        return holder.getsockname()[1]

    def start(self, port, *command):
        log = self.home / f"{port}.log"
        with log.open("w") as out:
            process = subprocess.Popen([str(part) for part in command], stdout=out, stderr=out)
        self.callback(self.stop, process)
        give_up = time.monotonic() + 30
        while process.poll() is None and time.monotonic() < give_up:
            with socket.socket() as probe:
                if probe.connect_ex((HOST, port)) == 0:
                    return Server(process, port)
            time.sleep(0.01)
        sys.exit(f"{command[0]} did not start:\n{log.read_text()}")

    @staticmethod
    def stop(process):
        process.send_signal(signal.SIGCONT)
        process.terminate()
        try:
            process.wait(15)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()

    def model(self, *options):
        """A server of model_server.py."""
        port = self.reserve_port()
        return self.start(port, sys.executable, "-B", Path(__file__).with_name("model_server.py"), port, *options)

    def nginx(self, location, shared="", workers=1):
        port = self.reserve_port()
        scratch = "".join(f"{kind}_temp_path tmp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (self.home / f"{port}.conf").write_text(f"""
            daemon off; pid {port}.pid; error_log stderr crit;
            master_process {"on" if workers > 1 else "off"}; worker_processes {workers};
            events {{ worker_connections 1000; }}
            http {{
                {scratch} access_log off; keepalive_requests 1000000000;
                {shared}
                server {{ listen {HOST}:{port} backlog=1024; location / {{ {location} }} }}
            }}""")
        return self.start(port, program("nginx"), "-p", self.home, "-c", f"{port}.conf", "-e", "stderr")

    def gateway(self, upstreams, *options):
        port = self.reserve_port()
        replicas = [part for one in upstreams for part in ("--upstream", f"{HOST}:{one.port}")]
        return self.start(port, self.gateway_program, "--listen", f"{HOST}:{port}", *replicas, *options)

    def proxy(self, name, upstreams, threads=1):
        """Each allows an attempt 1 s and a request 10 s, keeps its connections, retries and watches health."""
        if name == "gateway":
            return self.gateway(upstreams, "--threads", threads, "--timeout", 1)
        return (self.nginx_proxy if name == "nginx" else self.haproxy)(upstreams, threads)

    def nginx_proxy(self, upstreams, workers):
        """Its health checks are the passive ones, since only the commercial edition has others."""
        servers = "".join(f"server {HOST}:{one.port} max_fails=1 fail_timeout=10s;" for one in upstreams)
        group = f"upstream replicas {{ least_conn; {servers} keepalive 64; keepalive_requests 1000000000; }}"
        location = """
            proxy_pass http://replicas; proxy_http_version 1.1; proxy_set_header Connection "";
            proxy_connect_timeout 1s; proxy_send_timeout 1s; proxy_read_timeout 1s;
            proxy_next_upstream error timeout http_502 http_503 http_504; proxy_next_upstream_timeout 10s;"""
        return self.nginx(location, group, workers)

    def haproxy(self, upstreams, threads):
        port = self.reserve_port()
        servers = "".join(f"server s{one.port} {HOST}:{one.port}\n" for one in upstreams)
        (self.home / f"{port}.cfg").write_text(f"""
            global
                nbthread {threads}
                maxconn 400
            listen replicas
                bind {HOST}:{port}
                mode http
                timeout client 30s
                timeout connect 1s
                timeout server 1s
                balance leastconn
                http-reuse always
                retries 3
                retry-on all-retryable-errors
                option redispatch 1
                option httpchk GET /
                default-server check inter 1s fall 2 rise 2 observe layer7 error-limit 3 on-error mark-down
                {servers}""")
        return self.start(port, program("haproxy"), "-db", "-f", self.home / f"{port}.cfg")
