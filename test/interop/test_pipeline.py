import json
import os
import pty
import random
import subprocess
import threading
from collections import Counter

from servers import HOST, Case, example, report, reset, wait_until


class PipelineCase(Case):
    def setUp(self):
        super().setUp()
        self.input, self.dead_file = self.directory / "input", self.directory / "dead.jsonl"

    def command(self, port, *options):
        return [example("pipeline"), "--sink", f"{HOST}:{port}", "--dead-letters", self.dead_file, *options]

    def dead_letters(self):
        return [json.loads(line) for line in self.dead_file.read_bytes().splitlines()]

    def sink_that_says(self, answer):
        return self.serve(lambda connection, reader: reader.readline() and connection.sendall(answer))


class Pipeline(PipelineCase):
    def test_faults_and_a_sigterm_lose_nothing_and_double_nothing(self):
        items = [f"item-{i}" for i in range(10_000)]
        stuck = set(items[-8:])  # always busy, so they are still held when the signal comes
        applied, tries, lock = {}, Counter(), threading.Lock()

        def sink(connection, reader):
            key, item = reader.readline().decode().split()
            with lock:
                tries[item] += 1
                luck = 0.03 if item in stuck else random.Random(f"{item} {tries[item]}").random()
                if luck >= 0.08:
                    applied[key] = item
            if luck < 0.005:
                connection.sendall(b"NO\n")
            elif luck < 0.05:
                connection.sendall(b"BUSY\n")
            elif luck < 0.079 or 0.08 <= luck < 0.1:  # before it was applied, or after
                reset(connection)
            elif luck < 0.08:
                reader.read()  # hangs until the attempt times out
            else:
                connection.sendall(b"OK\n")

        pipeline = self.start(*self.command(self.serve(sink), "--attempts", 100, "--delay", 0.02, "--timeout", 1),
                              stdin=subprocess.PIPE)
        with pipeline.child.stdin as stdin:
            stdin.write("".join(item + "\n" for item in items).encode())
            stdin.flush()
            # If nothing succeeds after them they pass for an outage, in which a second try may be minutes away.
            wait_until(lambda: all(tries[item] > 0 for item in stuck), "the last items to be tried", seconds=120)
            pipeline.terminate()
            self.assertEqual(pipeline.wait(), 3, pipeline.err)

        delivered, dead = pipeline.out.split(), self.dead_letters()
        self.assertEqual(Counter(delivered + [letter["item"] for letter in dead]), Counter(items))
        self.assertEqual(set(Counter(applied.values()).values()), {1})
        self.assertLessEqual(set(delivered), set(applied.values()))
        # One whose acknowledgement was lost can be sent again safely, because its letter has the key.
        in_doubt = [letter for letter in dead if letter["item"] in applied.values()]
        self.assertTrue(all(applied.get(letter["key"]) == letter["item"] for letter in in_doubt))
        self.assertLessEqual(stuck, {letter["item"] for letter in dead if letter["reason"] == "stopped"})
        report(f"{sum(tries.values())} attempts: {len(delivered)} delivered, dead letters {dict(Counter(l['reason'] for l in dead))}")

    def test_a_sigterm_in_an_outage_accounts_for_all_that_was_read(self):
        lines = [f"item-{i}" for i in range(50_000)]
        self.input.write_text("\n".join(lines))
        seen = []

        def sink(connection, reader):
            seen.append(reader.readline())
            connection.sendall(b"BUSY\n")
        pipeline = self.start(*self.command(self.serve(sink), "--input", self.input, "--delay", 50, "--timeout", 60))
        wait_until(lambda: len(seen) >= 16, "the outage")
        pipeline.terminate()
        self.assertEqual(pipeline.wait(), 3)

        dead = sorted(self.dead_letters(), key=lambda letter: letter["line"])
        self.assertTrue(80 <= len(dead) < 1000)
        self.assertEqual([letter["item"] for letter in dead[:-1]], lines[:len(dead) - 1])
        self.assertTrue(lines[len(dead) - 1].startswith(dead[-1]["item"]))
        self.assertIn(f"read {len(dead)},", pipeline.err)

    def test_an_outage_costs_no_line_and_a_bad_line_only_its_attempts(self):
        lines = [f"item-{i}" for i in range(1000)]
        self.input.write_text("\n".join(lines))
        recovered, seen = threading.Event(), []

        def sink(connection, reader):
            seen.append(reader.readline().split()[1])
            is_down = len(seen) > 300 and not recovered.is_set()
            connection.sendall(b"BUSY\n" if is_down or seen[-1] == b"item-700" else b"OK\n")
        terminal, its_side = pty.openpty()
        self.addCleanup(os.close, terminal)
        pipeline = self.start(*self.command(self.serve(sink), "--input", self.input, "--workers", 1), stderr=its_side)
        os.close(its_side)
        shown = b""
        while b"waiting out an outage" not in shown:
            shown += os.read(terminal, 1000)
        recovered.set()
        self.assertEqual(pipeline.wait(), 3)
        self.assertRegex(shown, rb"\r\x1b\[Kread \d+, delivered \d+")
        self.assertEqual([(letter["item"], 4 <= letter["attempts"] <= 6) for letter in self.dead_letters()], [("item-700", True)])
        self.assertEqual(len(pipeline.out.split()), 999)

    def test_when_its_patience_ends_it_says_how_far_it_read(self):
        self.input.write_text("".join(f"item-{i}\n" for i in range(1000)))
        command = self.command(self.reserve_port(), "--patience", 0.5)
        errors = self.finish(*command, "--input", self.input, status=1).err
        line_count = len(self.dead_letters())
        self.assertIn(f"read up to line {line_count}:", errors)
        self.assertTrue(112 <= line_count <= 144, line_count)  # the window, and the lines that replace the oldest
        self.assertEqual(sorted(letter["line"] for letter in self.dead_letters()), list(range(1, line_count + 1)))

        self.dead_file.unlink()
        piped = self.start(*command, stdin=subprocess.PIPE)  # what it has taken from a pipe cannot be read again
        with piped.child.stdin as stdin:
            stdin.write(b"line\n" * 200)
            stdin.flush()
            self.assertEqual(piped.wait(), 1)
        self.assertEqual(len(self.dead_letters()), 200)

    def test_odd_input_and_output(self):
        self.input.write_bytes(b'a "b"\r\n\nlast')
        self.assertEqual(sorted(self.finish(*self.command(self.sink_that_says(b"OK\r\n"), "--input", self.input)).out.splitlines()),
                         ["", 'a "b"', "last"])

        refusing = self.sink_that_says(b"NO\n")
        self.input.write_text("fits\n" + "x" * 70_000 + "\n")
        self.assertIn("over 64 KiB", self.finish(*self.command(refusing, "--input", self.input), status=1).err)
        self.assertEqual(sorted(letter["reason"] for letter in self.dead_letters()), ["incomplete_line", "not_retryable"])

        self.input.write_text("precious\n")
        self.dead_file = "/dev/full"
        self.assertIn("precious", self.finish(*self.command(refusing, "--input", self.input), status=1).err)

    def test_usage(self):
        command = self.command(self.reserve_port())[1:]
        self.check_usage("pipeline", ([], "required"), ([*command, "--workers", 0], "--workers"),
                         ([*command, "--patience", -1], "--patience"))
        self.assertIn("cannot read", self.finish(example("pipeline"), *command, "--input", self.input, status=1).err)
