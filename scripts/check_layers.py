#!/usr/bin/env python3
"""Fails if a file of the library includes a directory that it may not depend on, or has an #if for a platform."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PUBLIC = ROOT / "include/asio_retry"

# Each directory: the directories that it may include, and its public headers. Dependencies are transitive.
DIRECTORIES = {
    "platform": ("", ""),
    "support": (
        "platform",
        "any_duration backoff error event failure party priority report retry_error schedule shared_function time",
    ),
    "core": ("support", "attempt policy"),
    "runtime": ("core", "context executor_or_context now"),
    "retry": ("runtime", "async_retry cobalt outcome poll_until result_traits when_all"),
    "hedging": ("retry", "async_hedge"),
    "admission": ("core", "adaptive_delay budget circuit_breaker concurrency_limit rate_limit"),
    "load_balancing": ("retry", "failover replica_options replica_set"),
    "pipeline": ("retry", "for_each for_each_options"),
    "net": ("hedging load_balancing", "dns_replicas host_service replicas ssl tcp"),
    "pool": ("net", "connection_pool pool_options"),
    "config": ("admission runtime", "policy_file"),
    "telemetry": ("admission net", "monitor opentelemetry prometheus"),
    "http": ("pool telemetry", "http websocket"),
    "testing": ("retry", "testing"),
}
UMBRELLAS = ("src.hpp", "all_sources.hpp")
SYSTEM_MACRO = re.compile(r"^\s*#\s*(?:el)?if.*(_WIN32|_MSC_VER|__APPLE__|__linux__|__GNUC__|__clang__|STANDALONE)")


def get_directory(path: Path) -> str:
    parts = path.relative_to(PUBLIC if path.is_relative_to(PUBLIC) else ROOT).parts
    if len(parts) > 2 and parts[0] in ("detail", "src") and parts[1] in DIRECTORIES:
        return parts[1]
    for directory, (_, headers) in DIRECTORIES.items():
        if path.is_relative_to(PUBLIC) and Path(parts[0]).stem in headers.split():
            return directory
    sys.exit(f"{path.relative_to(ROOT)} belongs to no directory: see {Path(__file__).name}")


def get_dependencies(directory: str) -> set[str]:
    return {directory}.union(*map(get_dependencies, DIRECTORIES[directory][0].split()))


def find_violations(path: Path) -> list[str]:
    directory, violations = get_directory(path), []
    for number, line in enumerate(path.read_text().splitlines(), 1):
        location = f"{path.relative_to(ROOT)}:{number}"
        if directory != "platform" and SYSTEM_MACRO.match(line):
            violations.append(f"{location}: only platform/ may test the system, the compiler or the Asio variant")
        if include := re.match(r'#include (?:<asio_retry/(.+)>|"(.+)")', line):
            included = get_directory(PUBLIC / include[1] if include[1] else (path.parent / include[2]).resolve())
            if included not in get_dependencies(directory):
                violations.append(f"{location}: {directory} may not include {included}")
    return violations


def main() -> None:
    files = sorted([*PUBLIC.rglob("*.hpp"), *(ROOT / "src").rglob("*.[ch]pp")])
    if violations := [found for path in files if path.name not in UMBRELLAS for found in find_violations(path)]:
        sys.exit("\n".join(violations))
    print(f"All {len(files)} files include only what their directory may depend on.")


if __name__ == "__main__":
    main()
