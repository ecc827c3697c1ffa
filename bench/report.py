#!/usr/bin/env python3
"""Runs the benchmarks of one or two build directories, and prints the tables of docs/performance.md."""

import argparse
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# Title, baseline case and library case.
ROWS = [
    ("First-try success that nothing can interrupt", "first_try/baseline", "first_try/library"),
    ("The same, for a caller that can cancel", "cancellable/baseline", "cancellable/library"),
    ("With a deadline as well", "cancellable/baseline", "both/library"),
    ("The same, on a strand", "strand/baseline", "strand/library"),
    ("The same, with two threads on one context", "two_threads_strand/baseline", "two_threads_strand/library"),
    ("A deadline and a caller that can cancel, against `cancel_after`", "both/cancel_after", "both/library"),
    ("A deadline, against `\\|\\| timer`", "deadline/baseline", "deadline/library"),
    ("A deadline on a default `io_context`, where the call makes itself a strand", "no_hint/baseline", "no_hint/library"),
    ("Two thrown failures, then success", "thrown/baseline", "thrown/library"),
    ("Two error-code failures, then success", "codes/baseline", "codes/library"),
    ("First-try success with `as_outcome`", "first_try/baseline", "posting/outcome"),
    ("The same through `failover`, among 3 replicas", "first_try/baseline", "posting/failover"),
    ("The same through a `connection_pool`", "first_try/baseline", "posting/pool"),
    ("Calls nested three deep", "nested/baseline", "nested/library"),
    ("The token form with a deadline, against `co_spawn` of the loop", "spawned/baseline", "spawned/token"),
    ("`async_hedge` that needs no hedge, against the same", "spawned/baseline", "spawned/hedge"),
    ("`when_all` of two, against `&&`", "joined/baseline", "joined/when_all"),
    ("A rejection with `as_outcome`, against a first-try success by hand", "first_try/baseline", "rejected/outcome"),
    ("A rejection that throws, against two thrown failures by hand", "thrown/baseline", "rejected/thrown"),
    ("Connect and request over loopback TCP, under a timeout", "tcp/baseline", "tcp/library"),
    ("The same request on a connection that is already open", "tcp_open/baseline", "tcp_open/library"),
    ("The same through a `connection_pool`, with the default policy", "tcp_open/baseline", "tcp_open/pool"),
    ("A request through `http::client`, against Beast on an open connection", "http/baseline", "http/library"),
    ("A call that chooses among 1,000 replicas, against 3", "choosing/3", "choosing/1000"),
]

# The rows of the chart: label, baseline case and library case.
HEADLINES = [
    ("First-try success", "first_try/baseline", "first_try/library"),
    ("With a deadline and cancellation", "cancellable/baseline", "both/library"),
    ("With a deadline, against || timer", "deadline/baseline", "deadline/library"),
    ("Two thrown failures", "thrown/baseline", "thrown/library"),
    ("Two error-code failures", "codes/baseline", "codes/library"),
    ("when_all, against &&", "joined/baseline", "joined/when_all"),
    ("async_hedge, against co_spawn", "spawned/baseline", "spawned/hedge"),
    ("The token form, against co_spawn", "spawned/baseline", "spawned/token"),
    ("A pooled TCP request", "tcp_open/baseline", "tcp_open/pool"),
    ("http::client, against Beast", "http/baseline", "http/library"),
]

# What a policy can add to a first-try success: title and case.
ADDITIONS = [
    ("Nothing", "library"), ("A budget", "budget"), ("A breaker", "breaker"), ("A concurrency limit", "concurrency"),
    ("A rate limit", "rate"), ("An adaptive delay", "adaptive_delay"), ("A monitor that does nothing", "monitor"),
    ("Prometheus", "prometheus"),
]


def output_of(*command: object) -> str:
    return subprocess.run([str(part) for part in command], check=True, stdout=subprocess.PIPE, text=True).stdout


class Build:
    """The measurements of one build directory."""

    def __init__(self, directory: Path, quick: bool, only: str = ".") -> None:
        self.directory = directory
        self.cache = dict(re.findall(r"^(\w+):\w+=(.*)$", (directory / "CMakeCache.txt").read_text(), re.M))
        self.quick = quick
        self.samples: dict[str, list[float]] = {}
        runs = output_of(directory / "bench/bench_speed", "--benchmark_format=json", f"--benchmark_filter={only}",
                         "--benchmark_enable_random_interleaving=true",
                         f"--benchmark_repetitions={1 if quick else 201}",
                         f"--benchmark_min_time={0.001 if quick else 0.005}")
        for run in json.loads(runs)["benchmarks"]:
            if run["run_type"] == "iteration":
                name = run["run_name"].removesuffix("/real_time")
                self.samples.setdefault(name, []).append(run["cpu_time" if name == run["run_name"] else "real_time"])
        lines = output_of(directory / "bench/bench_memory", *(["quick"] if quick or only != "." else [])).splitlines()
        self.memory = {name: float(value) for name, value in map(str.split, lines)}

    def time(self, case: str) -> float:
        return statistics.median(self.samples[case])

    def instructions(self, case: str, program: str = "bench_memory") -> float:
        """For each call, as the difference between two runs."""
        def total(calls: int) -> int:
            with tempfile.NamedTemporaryFile() as counts:
                output_of("valgrind", "-q", "--tool=callgrind", f"--callgrind-out-file={counts.name}",
                          self.directory / "bench" / program, case, calls)
                return int(re.findall(r"^summary: (\d+)", Path(counts.name).read_text(), re.M)[0])
        return (total(2000) - total(1000)) / 1000

    def compile_seconds(self, level: str) -> list[float]:
        """By hand and with the library."""
        def once(flag: str) -> float:
            start = time.perf_counter()
            output_of(self.cache["CMAKE_CXX_COMPILER"], "-std=c++20", level, flag, "-I", ROOT / "include",
                      "-I", Path(self.cache.get("BOOST_ROOT", ROOT)) / "include", "-c", ROOT / "bench/compile_time.cpp",
                      "-o", os.devnull)
            return time.perf_counter() - start
        pairs = [(once("-UWITH_LIBRARY"), once("-DWITH_LIBRARY")) for _ in range(1 if self.quick else 5)]
        return [statistics.median(column) for column in zip(*pairs)]


def table(header: list[str], rows: list[list[str]]) -> None:
    for cells in [header, ["---"] + ["---:"] * (len(header) - 1), *rows]:
        print("| " + " | ".join(cells) + " |")
    print(flush=True)


def compare(builds: list[Build], count_instructions: bool) -> None:
    rows = []
    for title, baseline, library in ROWS:
        build = next((one for one in builds if baseline in one.samples), None)
        if build is None:
            rows.append([title, "needs Boost 1.86", "", "", "", ""])
            continue
        # A count would leave out the kernel, and the waits of one thread for another.
        counted = count_instructions and not baseline.startswith(("tcp", "http", "two_threads"))
        allocations = [build.memory["allocations/" + case.removeprefix("two_threads_")] for case in (baseline, library)]
        rows.append([title, f"{build.time(baseline):,.0f} ns", f"{build.time(library):,.0f} ns",
                     f"{build.time(library) / build.time(baseline):.2f}",
                     f"{build.instructions(library) / build.instructions(baseline):.2f}" if counted else "",
                     " / ".join(f"{count:.1f}" for count in allocations)])
    curl, client = map(float, output_of(builds[0].directory / "bench/bench_curl").split())
    rows.append(["`http::client`, against libcurl's multi interface: the client's processor time", f"{curl:,.0f} ns",
                 f"{client:,.0f} ns", f"{client / curl:.2f}", "", ""])
    by_hand, ours = (builds[0].memory[f"parked/{side}"] for side in ("baseline", "library"))
    rows.append(["Heap per call parked in backoff with a deadline, against `\\|\\| timer`", f"{by_hand:,.0f} B", f"{ours:,.0f} B",
                 f"{ours / by_hand:.2f}", "", ""])
    on_strand = builds[0].memory["parked/no_hint"]
    rows.append(["The same on a default `io_context`", "", f"{on_strand:,.0f} B", f"{on_strand / by_hand:.2f}", "", ""])
    table(["Case", "Baseline", "Library", "Ratio", "Instruction ratio", "Allocations"], rows)
    print(f"Deriving a deadline from a shared policy: {builds[0].memory['allocations/derive_deadline']:.0f} allocations.\n")


def stages(build: Build) -> None:
    lines = output_of(build.directory / "bench/bench_stages", *(["quick"] if build.quick else [])).splitlines()
    found = {name: float(value) for name, value in map(str.split, lines)}
    rows = []
    for title, baseline, case in [("An item from a range, against hand-written workers", "by_hand", "unordered"),
                                  ("The same, in order", "by_hand", "ordered"),
                                  ("An item from a channel", "by_hand", "channel"),
                                  ("10,000 at once, against 100", "100", "10000"),
                                  ("An item in batches of 100", "by_hand", "batch100"),
                                  ("An item in batches of 10,000", "by_hand", "batch10000")]:
        before, ours = found[f"ns/{baseline}"], found[f"ns/{case}"]
        counted = baseline == "by_hand" and not build.quick
        ratio = build.instructions(case, "bench_stages") / build.instructions(baseline, "bench_stages") if counted else 0
        rows.append([title, f"{before:,.0f} ns", f"{ours:,.0f} ns", f"{ours / before:.2f}", f"{ratio:.2f}" if counted else ""])
    few, many = found["heap/few"], found["heap/many"]
    rows += [["Heap for 10 million items, against 100,000", f"{few:,.0f} B", f"{many:,.0f} B", f"{many / few:.2f}", ""],
             ["Attempts into a 60 s outage, once it is recognised", "", f"{found['outage/attempts']:.0f}", "", ""],
             ["Round trips from the start of a good probe to 64 at once", "", f"{found['outage/round_trips']:.0f}", "", ""]]
    table(["A stage", "Baseline", "Library", "Ratio", "Instruction ratio"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("newer_boost_build", type=Path, nargs="?")
    parser.add_argument("--quick", action="store_true", help="run each benchmark once; the figures mean little")
    options = parser.parse_args()

    build = Build(options.build, options.quick)
    newer = [Build(options.newer_boost_build, options.quick, "^both/")] if options.newer_boost_build else []
    (options.build / "ratios.tsv").write_text("".join(
        f"{label}\t{build.time(library) / build.time(baseline):.2f}\n" for label, baseline, library in HEADLINES))
    compare([build, *newer], not options.quick)

    sizes = [name.split("/")[-1] for name in build.memory if name.startswith("bytes/")]
    table(["Calls parked", "Heap each", "To park each", "To cancel each"],
          [[f"{int(size):,}", f"{build.memory['bytes/' + size]:,.0f} B",
            *(f"{build.memory[f'{phase}_ns/{size}'] / 1000:.1f} µs" for phase in ("park", "cancel"))]
           for size in sizes])

    table(["First-try success with", "One thread", "Two threads, one policy", "Allocations"],
          [[title, *(f"{build.time(f'first_try/{case}{threads}'):,.0f} ns" for threads in ("", "/threads:2")),
            f"{build.memory[f'allocations/first_try/{case}']:.1f}"]
           for title, case in ADDITIONS if f"first_try/{case}" in build.samples])

    stages(build)

    times = {level: build.compile_seconds(level) for level in ("-O0", "-O2")}
    table(["Compiling one call", "By hand", "Library", "Added"],
          [[f"`{level}`", f"{hand:.2f} s", f"{ours:.2f} s", f"{ours - hand:.2f} s"] for level, (hand, ours) in times.items()])


if __name__ == "__main__":
    main()
