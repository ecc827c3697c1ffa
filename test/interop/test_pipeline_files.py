"""pipeline's input and dead letters, as people and earlier runs leave them."""

import fcntl
import gzip
import json
import os
import signal
import socket
import subprocess
import time

from servers import example, wait_until
from test_pipeline import PipelineCase

LONGEST = 64 * 1024
BOM = b"\xef\xbb\xbf"


class Files(PipelineCase):
    def setUp(self):
        super().setUp()
        self.answer, self.received = b"OK\n", []

        def sink(connection, reader):
            self.received.append(reader.readline().split(b" ", 1)[1][:-1])
            connection.sendall(self.answer)

        self.pipeline = self.command(self.serve(sink), "--workers", 1, "--timeout", 60)

    def run_on(self, content, **options):
        self.received.clear()
        self.input.write_bytes(content)
        return self.finish(*self.pipeline, "--input", self.input, **options)

    def test_line_ends_and_byte_order_marks_make_no_difference(self):
        for lines in ([b"a", b"", b"caf\xc3\xa9"], [b"x" * LONGEST, b"y" * (LONGEST - 1), b"z" * LONGEST]):
            for start, end in [(BOM, b"\n"), (b"", b"\r\n"), (BOM, b"\r\n"), (b"", b"\r")]:
                for last in (b"", end):
                    with self.subTest(start=start, end=end, last=last, size=len(lines[0])):
                        self.run_on(start + end.join(lines) + last)
                        self.assertTrue(self.received == lines, [line[:9] for line in self.received])

    def test_joined_and_empty_files_lose_their_marks(self):
        self.run_on(BOM + b"a\n" + BOM + b"b\n" + BOM)
        self.assertEqual(self.received, [b"a", b"b"])

    def test_one_byte_too_many_is_refused(self):
        for end in (b"", b"\n", b"\r\n"):
            with self.subTest(end):
                self.assertIn("line 2", self.run_on(b"a\n" + b"x" * (LONGEST + 1) + end, status=1).err)
                self.assertEqual(self.received, [b"a"])

    def test_what_is_not_utf_8_text_is_refused(self):
        texts = [mark + "a\nb\n" for mark in ("", "\ufeff", "\ufeff\n", "\ufeff\u65e5\u672c\n")]
        contents = [text.encode(name) for text in texts for name in ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")]
        for content in [*contents, b"caf\xe9\na\n", gzip.compress(b"a\n", mtime=0)]:
            with self.subTest(content):
                self.assertIn("not UTF-8", self.run_on(content, status=1).err)
                self.assertEqual((self.received, self.dead_letters()), ([], []))

    def test_a_later_line_that_is_not_text_is_a_dead_letter(self):
        self.run_on(b"a\nb\0\n\xe9\nc\n", status=3)
        self.assertEqual(self.received, [b"a", b"c"])
        letters = sorted((letter["item"], letter["reason"]) for letter in self.dead_letters())
        self.assertEqual(letters, [("b\0", "not_text"), ("\ufffd", "not_text")])

    def test_a_dead_letter_is_valid_json_and_keeps_every_byte(self):
        self.answer = b"refus\xe9\n"
        odd = [b"caf\xe9 noir", b"\xed\xa0\x80", b"cut \xe2\x82", b"\xc0\xaf"]
        self.run_on(b"\n".join([b"caf\xc3\xa9", *odd]), status=3)
        letters = map(json.loads, self.dead_file.read_text("utf-8").splitlines())
        first, *others = sorted(letters, key=lambda letter: letter["line"])
        self.assertEqual((first["item"], "item_hex" in first), ("caf\u00e9", False))
        self.assertEqual(first["failures"], ["the sink said: refus\ufffd"])
        self.assertEqual(others[0]["item"], "caf\ufffd noir")
        self.assertEqual([bytes.fromhex(letter["item_hex"]) for letter in others], odd)

    def test_a_torn_last_record_does_not_spoil_the_next(self):
        self.answer = b"NO\n"
        self.dead_file.write_text('{"line":1,"it')
        self.assertIn("incomplete", self.run_on(b"a\n", status=3).err)
        self.run_on(b"b\n", status=3)
        torn, *records = self.dead_file.read_text().splitlines()
        self.assertEqual((torn, [json.loads(record)["item"] for record in records]), ('{"line":1,"it', ["a", "b"]))

    def test_one_file_cannot_play_two_parts(self):
        self.input.write_text("a\n")
        self.dead_file.write_text("b")
        link = self.directory / "link"
        os.link(self.dead_file, link)
        for path, stream, file, mode in [
            (self.dead_file, "stdin", self.input, "r"),
            (link, "stdin", self.input, "r"),
            ("/dev/stdin", "stdin", self.dead_file, "r"),
            (self.input, "stdout", self.input, "a"),
            (self.input, "stdout", self.dead_file, "r+"),
        ]:
            with self.subTest(path=path, stream=stream, file=file), file.open(mode) as opened:
                # The limit ends a run that does feed on itself.
                command = ["prlimit", "--fsize=2000", *self.pipeline, "--input", path]
                self.assertIn("same file", self.finish(*command, status=2, **{stream: opened}).err)
                self.assertEqual((self.input.read_text(), self.dead_file.read_text()), ("a\n", "b"))

    def test_a_dash_is_the_standard_input_and_no_file(self):
        self.input.write_text("a\n")
        with self.input.open() as stdin:
            self.assertEqual(self.finish(*self.pipeline, "--input", "-", stdin=stdin).out, "a\n")
        command = [example("pipeline"), *self.pipeline[1:3], "--dead-letters", "-"]
        self.assertIn("standard output", self.finish(*command, status=2, cwd=self.directory).err)

    def test_the_standard_input_is_read_from_where_it_stands(self):
        self.input.write_text("title\na\n")
        with self.input.open("rb", buffering=0) as stdin:
            stdin.readline()
            self.assertEqual(self.finish(*self.pipeline, stdin=stdin).out, "a\n")

    def test_the_standard_input_may_be_a_socket(self):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            ours.sendall(b"a\n")
            ours.shutdown(socket.SHUT_WR)
            self.assertEqual(self.finish(*self.pipeline, stdin=theirs).out, "a\n")

    def test_a_closed_output_is_an_error(self):
        self.assertIn("cannot record", self.run_on(b"a\n", status=1, preexec_fn=lambda: os.close(1)).err)

    def test_a_hangup_accounts_for_what_was_read(self):
        self.answer = b"BUSY\n"
        pipeline = self.start("env", "--default-signal", *self.pipeline, "--delay", 50, stdin=subprocess.PIPE)
        with pipeline.child.stdin as stdin:
            stdin.write(b"a\n")
            stdin.flush()
            wait_until(lambda: self.received, "an attempt")
            pipeline.child.send_signal(signal.SIGHUP)
            self.assertEqual(pipeline.wait(), 3)
        self.assertEqual([letter["reason"] for letter in self.dead_letters()], ["stopped"])

    def test_a_signal_does_not_fail_a_blocked_output(self):
        self.input.write_bytes(b"a\n")
        reading, writing = os.pipe()
        os.write(writing, bytes(fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ)))
        pipeline = self.start(*self.pipeline, "--input", self.input, stdout=writing)
        os.close(writing)
        with open(reading, "rb") as stdout:
            wait_until(lambda: self.received, "the delivery")
            for _ in range(20):  # nothing shows when the write begins, and any of these may meet it
                pipeline.terminate()
                time.sleep(0.02)
            self.assertEqual(stdout.read().lstrip(b"\0"), b"a\n")
        self.assertEqual(pipeline.wait(), 0, pipeline.err)

    def test_an_endless_answer_is_named(self):
        self.answer = b"x" * 2000
        self.run_on(b"a\n", status=3)
        self.assertIn("over 1 KiB", self.dead_letters()[0]["failures"][0])
