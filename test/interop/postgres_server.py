"""A PostgreSQL cluster in a test's temporary directory, on a loopback port of its own."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

from servers import HOST, wait_until


class Postgres:
    def __init__(self, case):
        self.case = case
        self.port = case.reserve_port()
        self.bin_directory = max(Path("/usr/lib/postgresql").glob("*/bin/initdb")).parent
        self.data_directory = case.directory / "postgres"
        self.data_directory.mkdir()
        self.process_options = {"cwd": self.data_directory}
        if os.geteuid() == 0:  # the server refuses to run as root
            case.directory.chmod(0o755)
            shutil.chown(self.data_directory, "postgres")
            self.process_options["user"] = "postgres"
        case.finish(self.bin_directory / "initdb", "--pgdata", self.data_directory, "--username=postgres",
                    "--auth=trust", "--no-sync", "--locale=C", **self.process_options)
        self.start()

    def start(self):
        self.process = self.case.start(self.bin_directory / "postgres", "-D", self.data_directory, "-h", HOST,
                                       "-p", self.port, "-k", "", "-F", **self.process_options)
        self.case.addCleanup(self.stop)
        probe = [self.bin_directory / "pg_isready", "--quiet", "--host", HOST, "--port", str(self.port)]
        wait_until(lambda: subprocess.run(probe, check=False).returncode == 0, "PostgreSQL to start")

    def stop(self):
        """A fast shutdown, which rolls back the open transactions."""
        self.process.child.send_signal(signal.SIGINT)
        self.process.wait()

    def start_psql(self, *arguments, **options):
        return self.case.start(self.bin_directory / "psql", "--host", HOST, "--port", self.port, "--no-psqlrc",
                               "--username=postgres", "--no-align", "--tuples-only", *arguments, **options)

    def run_query(self, statement):
        psql = self.start_psql("--command", statement)
        self.case.assertEqual(psql.wait(), 0, psql.err)
        return psql.out.strip()
