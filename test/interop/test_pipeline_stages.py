"""The recipe of docs/pipelines.md, between two servers that are killed and frozen."""

import sys
import time

import record_server
from servers import Case, accepts, example, report, wait_until

RECORDS = 100_000


class Server:
    def __init__(self, case, name):
        self.case, self.port, self.journal = case, case.reserve_port(), case.directory / name
        self.start()

    def start(self):
        self.process = self.case.start(sys.executable, "-B", record_server.__file__, self.port, self.journal)
        wait_until(lambda: accepts(self.port), "the server")

    def kill_for(self, seconds):
        self.process.kill()
        time.sleep(seconds)
        self.start()

    def freeze_for(self, seconds):
        self.process.freeze()
        time.sleep(seconds)
        self.process.thaw()


class TwoStages(Case):
    def test_exactly_the_bad_records_are_dead_letters(self):
        lookup, bulk = Server(self, "looked_up"), Server(self, "stored")
        ids = self.directory / "ids"
        ids.write_text("".join(f"{number}\n" for number in range(RECORDS)))
        began = time.monotonic()
        with ids.open() as stdin:
            stages = self.start(example("two_stages"), lookup.port, bulk.port, stdin=stdin)
        faults = [lookup.kill_for, bulk.freeze_for, lookup.freeze_for, bulk.kill_for]
        for turn, fault in enumerate(faults, 1):
            wait_until(lambda enough=turn * 17_000: lookup.journal.stat().st_size > enough, "progress", seconds=180)
            self.assertIsNone(stages.child.poll(), stages.err)
            fault(4)  # longer than all the attempts of one request
        self.assertEqual(stages.wait(300), 0, stages.err)

        bad = {*record_server.UNREADABLE, *record_server.REJECTED, *record_server.BUSY}
        self.assertEqual(len(bad), 30)
        self.assertEqual(sorted(map(int, stages.out.split())), sorted(bad))
        self.assertEqual(set(map(int, bulk.journal.read_bytes().split())), set(range(RECORDS)) - bad)
        report(f"{RECORDS:,} records and four outages in {time.monotonic() - began:.0f} s")
