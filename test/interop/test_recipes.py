"""The recipes of docs/companions.md, in the programs of test/companions."""

import contextlib
import getpass
import os
import shutil
import socket
import subprocess
import threading
import unittest
from pathlib import Path

from servers import HOST, SANITIZED, Case, Redis, wait_until

if SANITIZED:
    raise unittest.SkipTest("the recipes are built once, without sanitizers")

import pymysql


def companion(name):
    return Path(os.environ["COMPANIONS"]) / name


def daemon(name):
    return shutil.which(name) or f"/usr/sbin/{name}"


def lose_first_reply_to(case, command, port):
    """A relay to the port. It passes `command` on, but hangs up on the first reply to it. Gives its own port."""
    lost = threading.Event()

    def relay(client, _reader):
        sent = threading.Event()

        def forward():
            with contextlib.suppress(OSError):  # the other direction has hung up
                while data := client.recv(65536):
                    if command in data:
                        sent.set()
                    server.sendall(data)
                server.shutdown(socket.SHUT_WR)

        with socket.create_connection((HOST, port)) as server, contextlib.suppress(OSError):
            threading.Thread(target=forward, daemon=True).start()
            while data := server.recv(65536):
                if sent.is_set() and not lost.is_set():
                    lost.set()
                    break
                client.sendall(data)
            client.shutdown(socket.SHUT_RDWR)
            server.shutdown(socket.SHUT_RDWR)

    return case.serve(relay)


class Libraries(Case):
    def test_cobalt_expected_and_spdlog(self):
        self.finish(companion("companion_tests"), "--log_sink=stderr", "--no_color_output")


class RedisCommand(Case):
    def command(self, port, *words, repeats="once", seconds=60):
        return self.start(companion("redis_recipe"), port, repeats, seconds, *words)

    def assert_prints(self, process, text):
        self.assertEqual(process.wait(), 0, process.err)
        self.assertIn(text, process.out)

    def test_a_restart_and_loading_are_ridden_out(self):
        redis = Redis(self)
        redis.command("eval", "for i = 1, 20000 do redis.call('set', i, string.rep(i, 9)) end", 0)
        redis.command("set", "count", 41)
        redis.command("save")
        redis.process.kill()

        client = self.command(redis.port, "incr", "count")
        wait_until(lambda: "refused" in client.err, "a refused connection")
        redis.start("--key-load-delay", 5000, "--loading-process-events-interval-bytes", 1024)
        wait_until(lambda: "errorstat_LOADING" in redis.command("info", "errorstats"), "a refusal")
        redis.command("config", "set", "key-load-delay", 0)
        self.assert_prints(client, "42\n")
        self.assertEqual(redis.command("get", "count"), "42")

    def test_a_command_that_may_have_run_is_repeated_only_if_allowed(self):
        redis = Redis(self)
        once = self.command(lose_first_reply_to(self, b"incr", redis.port), "incr", "once")
        self.assert_prints(once, "error: Operation canceled")
        self.assertEqual(redis.command("get", "once"), "1")

        again = self.command(lose_first_reply_to(self, b"incr", redis.port), "incr", "again", repeats="repeat")
        self.assert_prints(again, "2\n")

    def test_the_deadline_ends_a_command_that_blocks_or_is_never_sent(self):
        for port in (Redis(self).port, self.reserve_port()):
            self.assert_prints(self.command(port, "blpop", "empty", 0, repeats="repeat", seconds=1), "deadline_exceeded")

    def test_another_error_is_final(self):
        redis = Redis(self)
        redis.command("set", "word", "abc")
        self.assert_prints(self.command(redis.port, "incr", "word", repeats="repeat"), "not an integer")
        self.assertIn("errorstat_ERR:count=1", redis.command("info", "errorstats").split())


class MySqlTransaction(Case):
    TRANSFER = ("UPDATE account SET balance = balance - 1 WHERE id = 1",
                "UPDATE account SET balance = balance + 1 WHERE id = 2")

    def setUp(self):
        super().setUp()
        self.port = self.reserve_port()
        self.options = ("--no-defaults", f"--datadir={self.directory / 'data'}", f"--user={getpass.getuser()}",
                        "--innodb-log-file-size=4M", "--innodb-buffer-pool-size=16M")
        self.finish("mariadb-install-db", *self.options, "--auth-root-authentication-method=normal", "--skip-test-db",
                    "--skip-name-resolve")
        self.start_server()
        setup = self.connect()
        for statement in ("CREATE DATABASE bank", "CREATE TABLE bank.account (id INT PRIMARY KEY, balance INT)",
                          "INSERT INTO bank.account VALUES (1, 0), (2, 0), (3, 0), (4, 0)", "COMMIT"):
            setup.execute(statement)

    def start_server(self):
        self.server = self.start(daemon("mariadbd"), *self.options, f"--bind-address={HOST}", f"--port={self.port}",
                                 f"--socket={self.directory / 'socket'}", "--skip-name-resolve")
        wait_until(lambda: "ready for connections" in self.server.err, "MariaDB", seconds=120)

    def connect(self):
        connection = pymysql.connect(host=HOST, port=self.port, user="root")
        self.addCleanup(connection.close)
        return connection.cursor()

    def ask(self, query):
        with pymysql.connect(host=HOST, port=self.port, user="root") as connection, connection.cursor() as cursor:
            cursor.execute(query)
            return [row[0] for row in cursor]

    def balances(self):
        return self.ask("SELECT balance FROM bank.account WHERE id <= 2 ORDER BY id")

    def transact(self, *statements, port=None, stdin=subprocess.DEVNULL):
        return self.start(companion("mysql_recipe"), port or self.port, *statements, stdin=stdin)

    def transfer_half_way(self):
        """Gives a transfer that waits for its second row, and the larger transaction that holds that row."""
        rival = self.connect()
        rival.execute("UPDATE bank.account SET balance = balance + 100 WHERE id >= 2")
        transfer = self.transact(*self.TRANSFER)
        waits = ("SELECT 1 FROM information_schema.global_status"
                 " WHERE variable_name = 'INNODB_ROW_LOCK_CURRENT_WAITS' AND variable_value > 0")
        wait_until(lambda: self.ask(waits), "a wait for the lock")
        return transfer, rival

    def test_a_deadlock_is_retried(self):
        transfer, rival = self.transfer_half_way()
        rival.execute("UPDATE bank.account SET balance = balance + 100 WHERE id = 1")
        rival.execute("COMMIT")
        transfer.wait()
        self.assertEqual(transfer.out, "begun\nbegun\ncommitted\n")
        self.assertEqual(self.balances(), [99, 101])

    def test_a_crash_and_a_restart_are_retried(self):
        for number, end in enumerate(("kill", "terminate"), 1):
            transfer, _ = self.transfer_half_way()
            getattr(self.server, end)()
            self.server.wait()
            self.start_server()
            transfer.wait()
            self.assertRegex(transfer.out, r"^(begun\n)+committed\n$")
            self.assertEqual(self.balances(), [-number, number])

    def test_a_connection_is_kept_and_a_restart_between_transactions_is_ridden_out(self):
        def connections():
            return int(self.ask("SELECT CONNECTION_ID()")[0])

        transfers = self.transact(*self.TRANSFER, stdin=subprocess.PIPE)
        with transfers.child.stdin as again:
            wait_until(lambda: transfers.out.count("committed") == 1, "the first transfer")
            before = connections()
            again.write(b"\n")
            again.flush()
            wait_until(lambda: transfers.out.count("committed") == 2, "the second transfer")
            self.assertEqual(connections(), before + 1)
            self.server.kill()
            self.start_server()
            again.write(b"\n")
        transfers.wait()
        self.assertEqual(transfers.out, "begun\ncommitted\n" * 3)
        self.assertEqual(self.balances(), [-3, 3])

    def test_a_syntax_error_and_a_lost_reply_to_commit_are_final(self):
        mistyped = self.transact(self.TRANSFER[0], "UPDTAE account")
        mistyped.wait()
        self.assertRegex(mistyped.out, r"^begun\nerror: .*parse_error")
        self.assertEqual(self.balances(), [0, 0])

        unsure = self.transact(*self.TRANSFER, port=lose_first_reply_to(self, b"COMMIT", self.port))
        unsure.wait()
        self.assertRegex(unsure.out, r"^begun\nerror: ")
        self.assertEqual(self.balances(), [-1, 1])


class UdpRequest(Case):
    def setUp(self):
        super().setUp()
        self.port = self.reserve_port()
        dns = self.start(daemon("dnsmasq"), "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts",
                         "--bind-interfaces", f"--listen-address={HOST}", f"--port={self.port}",
                         "--host-record=one.test,192.0.2.1", "--host-record=two.test,192.0.2.2")
        wait_until(lambda: "started" in dns.err, "dnsmasq")

    def open_socket(self):
        opened = socket.socket(type=socket.SOCK_DGRAM)
        self.addCleanup(opened.close)
        opened.settimeout(30)
        opened.bind((HOST, 0))
        return opened

    def ask_through_relay(self, *labels):
        self.relay = self.open_socket()
        return self.start(companion("udp_recipe"), self.relay.getsockname()[1], *labels)

    def next_exchange(self, label):
        """Gives dnsmasq's reply to the next query for this label, and where that query came from."""
        query = b""
        while label not in query:
            query, client = self.relay.recvfrom(4096)
        upstream = self.open_socket()
        upstream.sendto(query, (HOST, self.port))
        return upstream.recv(4096), client

    def test_loss_is_retried(self):
        client = self.ask_through_relay("one")
        self.relay.recv(4096)  # a lost query
        self.next_exchange(b"one")  # a lost reply
        self.relay.sendto(*self.next_exchange(b"one"))
        client.wait()
        self.assertEqual(client.out, "192.0.2.1\n")

    def test_a_large_reply_is_not_truncated(self) -> None:
        client = self.ask_through_relay("one")
        query, address = self.relay.recvfrom(4096)
        self.relay.sendto(query[:2] + bytes(60_000) + socket.inet_aton("192.0.2.1"), address)
        client.wait()
        self.assertEqual(client.out, "192.0.2.1\n")

    def test_it_gives_up_on_silence(self):
        client = self.ask_through_relay("one")
        client.wait()
        self.assertIn("(attempts_exhausted) after 5 attempts", client.out)

    def test_a_late_reply_to_an_earlier_query_is_not_the_answer(self):
        client = self.ask_through_relay("one", "two")
        late, _ = self.next_exchange(b"one")
        self.relay.sendto(*self.next_exchange(b"one"))
        reply, address = self.next_exchange(b"two")
        self.relay.sendto(late, address)  # as if the port had been used again
        self.relay.sendto(reply, address)
        client.wait()
        self.assertEqual(client.out, "192.0.2.1\n192.0.2.2\n")
