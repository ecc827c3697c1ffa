"""The PostgreSQL recipe of docs/companions.md, in test/companions/libpq.cpp."""

import re
import subprocess

from postgres_server import Postgres
from servers import Case, wait_until
from test_recipes import companion, lose_first_reply_to

DEPOSIT = "UPDATE accounts SET balance = balance + 1 WHERE id = 1"
AWAIT_LOCK = "SELECT pg_advisory_xact_lock(1)"


class PostgresRecipe(Case):
    def setUp(self):
        super().setUp()
        self.server = Postgres(self)
        self.server.run_query("CREATE TABLE accounts (id int PRIMARY KEY, balance int);"
                              "INSERT INTO accounts VALUES (1, 0), (2, 0)")

    def start_recipe(self, port=None):
        self.recipe = self.start(companion("libpq_recipe"), port or self.server.port, stdin=subprocess.PIPE)
        self.addCleanup(self.recipe.child.stdin.close)

    def send_line(self, process, line):
        process.child.stdin.write(line.encode() + b"\n")
        process.child.stdin.flush()

    def wait_for_results(self, count):
        def get_results():
            return re.findall(r"^(?:committed|error: .*)$", self.recipe.out, re.MULTILINE)

        wait_until(lambda: len(get_results()) >= count, f"{count} results")
        return get_results()

    def get_backend_ids(self):
        """One for each attempt that had a connection."""
        return re.findall(r"^begun (\d+)$", self.recipe.out, re.MULTILINE)

    def get_balance(self):
        return int(self.server.run_query("SELECT balance FROM accounts WHERE id = 1"))

    def start_blocked_transaction(self, *statements):
        """Returns another session, which holds the lock that AWAIT_LOCK in `statements` is waiting for."""
        session = self.server.start_psql(stdin=subprocess.PIPE)
        self.addCleanup(session.child.stdin.close)
        self.send_line(session, "SELECT pg_advisory_lock(1), 'locked';")
        wait_until(lambda: "locked" in session.out, "the lock")
        self.start_recipe()
        self.send_line(self.recipe, "|".join(statements))
        wait_until(lambda: self.server.run_query("SELECT count(*) FROM pg_locks WHERE NOT granted") == "1",
                   "the transaction to block")
        return session

    def check_retry_on_same_connection(self, failed_statement):
        self.assertEqual(self.wait_for_results(1), ["committed"])
        first, second = self.get_backend_ids()
        self.assertEqual(first, second)
        self.assertRegex(self.server.process.err, f"(?s)could not serialize access.*STATEMENT:  {failed_statement}")

    def test_a_serialization_failure_is_retried_on_the_same_connection(self):
        session = self.start_blocked_transaction(AWAIT_LOCK, DEPOSIT)
        self.send_line(session, f"{DEPOSIT}; SELECT pg_advisory_unlock(1);")
        self.check_retry_on_same_connection("UPDATE")
        self.assertEqual(self.get_balance(), 2)

    def test_a_serialization_failure_at_commit_is_retried_on_the_same_connection(self):
        # Write skew: each transaction reads the row that the other updates.
        session = self.start_blocked_transaction("SELECT sum(balance) FROM accounts", DEPOSIT, AWAIT_LOCK)
        self.send_line(session, "BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT sum(balance) FROM accounts;"
                                "UPDATE accounts SET balance = 5 WHERE id = 2; COMMIT; SELECT pg_advisory_unlock(1);")
        self.check_retry_on_same_connection("COMMIT")
        self.assertEqual(self.get_balance(), 1)

    def test_unique_key_violations_cause_no_retry_and_no_reconnect(self):
        self.start_recipe()
        for statement in ["INSERT INTO accounts VALUES (1, 0)"] * 20 + [DEPOSIT]:
            self.send_line(self.recipe, statement)
        *violations, last = self.wait_for_results(21)
        for result in violations:
            self.assertIn("duplicate key", result)
        self.assertEqual(last, "committed")
        self.assertEqual(len(self.get_backend_ids()), 21)
        self.assertEqual(len(set(self.get_backend_ids())), 1)

    def test_a_restart_fails_no_transaction_whether_it_is_running_or_its_connection_is_idle(self):
        session = self.start_blocked_transaction(DEPOSIT, AWAIT_LOCK)
        self.server.stop()
        session.kill()
        self.server.start()
        self.assertEqual(self.wait_for_results(1), ["committed"])
        self.server.stop()
        self.send_line(self.recipe, DEPOSIT)
        self.server.start()
        self.assertEqual(self.wait_for_results(2), ["committed"] * 2)
        self.assertEqual(self.get_balance(), 2)
        self.assertGreaterEqual(len(set(self.get_backend_ids())), 2)

    def test_a_commit_whose_response_is_lost_is_not_repeated(self):
        self.start_recipe(lose_first_reply_to(self, b"COMMIT", self.server.port))
        self.send_line(self.recipe, DEPOSIT)
        self.assertIn("error: server closed the connection", self.wait_for_results(1)[0])
        self.assertEqual(len(self.get_backend_ids()), 1)
        self.assertEqual(self.get_balance(), 1)
