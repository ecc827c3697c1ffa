"""The recipes of docs/sockets.md and docs/http.md that use a pool, in test/interop/pool_recipes.cpp."""

import collections
import filecmp
import os
import subprocess
import threading
import time

from servers import (
    HOST,
    SANITIZED,
    Case,
    Nginx,
    Redis,
    example,
    read_head,
    report,
    wait_until,
)


class Recipe(Case):
    def start_job(self, *arguments):
        job = self.start(example("pool_recipes"), *arguments, stdin=subprocess.PIPE)
        self.addCleanup(job.child.stdin.close)
        return job

    def tell(self, job, *words):
        self.assertIsNone(job.child.poll(), job.err)
        job.child.stdin.write(" ".join(map(str, words)).encode() + b"\n")
        job.child.stdin.flush()

    def end(self, job):
        job.child.stdin.close()
        self.assertEqual(job.wait(), 0, job.err)


class RedisPool(Recipe):
    def start_redis(self, password="secret"):
        folder = f"log-{os.urandom(4).hex()}"
        return Redis(self, "--requirepass", password, "--appendonly", "yes", "--appendfsync", "no",
                     "--appenddirname", folder)

    def ask(self, redis, *words):
        return redis.command("-a", "secret", *words)

    def wait_for_writes(self, job, count=1000):
        enough = job.out.count("\n") + count
        wait_until(lambda: job.out.count("\n") >= enough or job.child.poll() is not None, "writes", seconds=120)

    def ejected(self, job):
        asked = job.err.count("\n")
        self.tell(job)
        wait_until(lambda: job.err.count("\n") > asked, "the replicas' status")
        return [int(port) for port in job.err.splitlines()[-1].split()[1:]]

    def test_kills_freezes_and_restarts_lose_no_write_and_mix_up_no_reply(self):
        servers = [self.start_redis() for _ in range(3)]
        job = self.start_job("redis", *(redis.port for redis in servers))
        for killed, frozen in (servers[:2], servers[1:]):
            self.wait_for_writes(job)
            killed.process.kill()
            self.wait_for_writes(job)
            frozen.process.freeze()
            killed.start()
            time.sleep(2.5)  # past the attempts' timeout, so that its replies come late
            self.wait_for_writes(job)
            frozen.process.thaw()
        self.wait_for_writes(job)
        self.end(job)

        stored = {key for redis in servers for key in self.ask(redis, "keys", "*").split()}
        acknowledged = set(job.out.split())
        self.assertEqual(acknowledged - stored, set())
        report(f"{len(acknowledged)} writes")

    def test_a_wrong_password_is_ejected_and_busy_servers_are_not(self):
        wrong, *right = self.start_redis("another"), self.start_redis(), self.start_redis()
        job = self.start_job("redis", wrong.port, *(redis.port for redis in right))
        self.wait_for_writes(job)
        for _ in range(6):  # callers wait for a connection for longer than an attempt may take
            for redis in right:
                self.ask(redis, "client", "pause", 500, "write")
            time.sleep(0.45)
            self.assertEqual(self.ejected(job), [wrong.port])
        self.wait_for_writes(job)
        for redis in right:
            self.assertLessEqual(self.ask(redis, "client", "list").count("cmd=eval"), 8)
        self.end(job)


class SignedRequests(Recipe):
    def origin(self, connection, reader):
        line, *lines = read_head(reader).splitlines()
        method, target, _ = line.split()
        fields = dict(one.split(": ", 1) for one in lines)
        with self.lock:
            status, body = self.answer(method, target, fields)
        connection.sendall(f"HTTP/1.0 {status} X\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())

    def answer(self, method, target, fields):
        if target == "/token":
            self.runs[target] += 1
            return 200, self.token
        self.signatures.append(fields["signature"])
        if fields["authorization"] != f"bearer {self.token}" or fields["signature"].split()[1] != target:
            return 401, ""
        self.runs[method, target] += 1
        return 200, "try again" if target == "/moody" and self.runs[method, target] < 3 else "done"

    def send(self, job, callers, method, target):
        before = job.out.count("\n")
        self.tell(job, callers, method, target)
        wait_until(lambda: job.out.count("\n") >= before + callers, "the answers", seconds=120)
        return set(job.out.splitlines()[before:])

    def test_a_token_that_expires_a_nonce_and_a_200_that_says_try_again(self):
        self.lock, self.runs, self.signatures, self.token = threading.Lock(), collections.Counter(), [], "first"
        nginx = Nginx(self, locations=f"location / {{ proxy_pass http://{HOST}:{self.serve(self.origin)}; }}")
        job = self.start_job("signed", nginx.tls_port, nginx.certificate)

        self.assertEqual(self.send(job, 50, "GET", "/stock"), {"done"})
        self.assertEqual(self.runs["/token"], 1)
        self.token = "second"
        self.assertEqual(self.send(job, 50, "POST", "/pay"), {"done"})
        self.assertEqual((self.runs["/token"], self.runs["post", "/pay"]), (2, 50))

        self.assertEqual(self.send(job, 1, "GET", "/moody"), {"done"})
        self.assertIn("try again", self.send(job, 1, "POST", "/moody").pop())
        self.assertEqual((self.runs["get", "/moody"], self.runs["post", "/moody"]), (3, 1))
        nonces = [signature.split()[0] for signature in self.signatures]
        self.assertEqual(len(nonces), len(set(nonces)))
        self.end(job)


class Download(Recipe):
    def test_200_mb_resume_byte_for_byte_in_flat_memory(self):
        nginx = Nginx(self)
        original, copy = nginx.root / "large", self.directory / "copy"
        with original.open("wb") as file:
            for _ in range(200):
                file.write(os.urandom(1_000_000))
        job = self.start_job("download", nginx.port, "/paced/large", copy)
        wait_until(lambda: copy.exists() and copy.stat().st_size > 50_000_000, "a quarter of the file")
        nginx.process.kill()
        wait_until(lambda: "refused" in job.err, "a refused connection")
        nginx.start()
        self.end(job)

        self.assertTrue(filecmp.cmp(original, copy, shallow=False))
        self.assertEqual([status for _, status, _, _ in nginx.requests()], [206])
        if not SANITIZED:
            self.assertLess(int(job.out), 20_000)
        report(f"{int(job.out)} KiB at most")


class MovingName(Recipe):
    REFRESH = 1

    def start_server(self, address, port):
        def handle(connection, reader):
            while head := read_head(reader):
                self.thawed[address].wait()
                self.hosts.add(head.splitlines()[1])
                self.served[address].append(time.monotonic())
                connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")

        self.thawed[address], self.served[address] = threading.Event(), []
        self.thawed[address].set()
        self.addCleanup(self.thawed[address].set)
        return self.serve(handle, (address, port))

    def wait_for_traffic(self, address, count):
        enough = len(self.served[address]) + count
        wait_until(lambda: len(self.served[address]) >= enough or self.job.child.poll() is not None, address)

    def test_traffic_follows_addresses_that_come_go_and_freeze(self):
        self.thawed, self.served, self.hosts = {}, {}, set()
        first, second, third = "127.0.0.2", "127.0.0.3", "127.0.0.4"
        port = self.reserve_port()
        for address in (first, second, third):
            self.start_server(address, port)
        self.job = self.start_job("name", port, first)
        self.wait_for_traffic(first, 20)

        moved = time.monotonic()
        self.tell(self.job, second, third)
        self.wait_for_traffic(second, 50)
        followed = self.served[first][-1] - moved
        self.assertLess(followed, self.REFRESH + 2)  # the rest is for a loaded machine
        report(f"the old address was left after {followed:.2f} s")

        self.thawed[second].clear()
        self.wait_for_traffic(third, 100)
        self.tell(self.job)  # the name is gone
        self.wait_for_traffic(third, 250)
        self.tell(self.job, second, "127.0.0.5", first)  # one frozen, one that refuses, and one that works
        self.wait_for_traffic(first, 100)
        self.end(self.job)
        self.assertEqual(self.hosts, {f"host: shop.test:{port}"})


class ManyCalls(Recipe):
    def test_memory_and_descriptors_are_flat(self):
        calls = 10_000 if SANITIZED else 100_000
        for kind in ("redis", "http"):
            for replicas in (10, 1500):
                with self.subTest(kind=kind, replicas=replicas):
                    job = self.start_job("many", kind, replicas, calls)
                    self.assertEqual(job.wait(600), 0, job.err)
                    heaps, descriptors = zip(*(map(int, line.split()) for line in job.out.splitlines()))
                    self.assertLess(heaps[-1], heaps[0] + 64 * 1024)
                    self.assertLess(max(descriptors), 2 * min(replicas, 256) + 20)  # both ends of the idle ones
                    report(f"{kind}, {replicas} replicas: heap {heaps[0]} to {heaps[-1]}, descriptors {descriptors}")
