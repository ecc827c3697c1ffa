#!/usr/bin/env python3
"""Fails on what would break the standalone build, a program that includes <windows.h>, or src.hpp.

With --mend it first rewrites what it can.
"""

import difflib
import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCE_LIST = ROOT / "src/all_sources.hpp"

NEEDS_BOOST = re.compile(r"/http|websocket|cobalt")
OPTIONAL = re.compile(r"src/\w+/(policy_file|prometheus|opentelemetry|url)/")
PLAIN_NAMESPACE = re.compile(r"^(\} // )?namespace asio_retry\b", re.MULTILINE)
MIN_OR_MAX = re.compile(r"(\b(?:\w+(?:<[\w:]+>)?::)+(?:min|max))\(")


def name_of(path: Path) -> str:
    return path.relative_to(ROOT).as_posix()


def portable(path: Path) -> str:
    """The file's text, in the flavour's namespace and, in a header, with no call that a macro could take."""
    text = path.read_text()
    if not NEEDS_BOOST.search(name_of(path)):
        text = PLAIN_NAMESPACE.sub(r"\1namespace ASIO_RETRY_NAMESPACE", text)
    if name_of(path).startswith("include/"):
        text = MIN_OR_MAX.sub(r"(\1)(", text)
    return text


def source_list() -> str:
    names = sorted(name_of(path) for path in (ROOT / "src").rglob("*.cpp") if not OPTIONAL.match(name_of(path)))

    def includes(*, boost: bool) -> str:
        chosen = (name.removeprefix("src/") for name in names if bool(NEEDS_BOOST.search(name)) == boost)
        return "".join(f'#include "{name}"\n' for name in chosen)

    return (
        "// The sources that <asio_retry/src.hpp> compiles. Written by scripts/check_portability.py --mend.\n\n"
        f"{includes(boost=False)}\n#if ASIO_RETRY_HAS_BOOST\n{includes(boost=True)}#endif\n"
    )


def main() -> None:
    files = sorted([*(ROOT / "include").rglob("*.hpp"), *(ROOT / "src").rglob("*.[ch]pp")])
    wanted = {path: portable(path) for path in files} | {SOURCE_LIST: source_list()}
    changes = []
    for path, text in wanted.items():
        found = path.read_text() if path.exists() else ""
        if found != text and sys.argv[1:] == ["--mend"]:
            path.write_text(text)
        else:
            changes += difflib.unified_diff(found.splitlines(), text.splitlines(), name_of(path), "mended", n=0, lineterm="")
    if changes:
        sys.exit("\n".join([*changes, f"Run {name_of(Path(__file__).resolve())} --mend to make these changes."]))
    print(f"All {len(files)} files are portable, and src.hpp has every source.")


if __name__ == "__main__":
    main()
