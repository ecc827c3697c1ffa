#!/usr/bin/env python3
"""check_docs.py LOG XML_DIRECTORY: prints the faults in Doxygen's log and XML output, and fails if there are any."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

# A return value, and the operands of an operator, may be described in prose instead of with a tag.
ALLOWED_WARNING = re.compile(r"(return type of member .* is|parameters of member .*::operator\W+ are) not documented")


def find_undocumented_compounds(xml_directory: Path) -> Iterator[str]:
    """Doxygen does not warn about a concept, an empty class, or a namespace and its members."""
    for path in sorted(xml_directory.glob("*asio__retry*.xml")):
        for compound in ElementTree.parse(path).iterfind("compounddef"):
            kind = compound.get("kind")
            if kind == "file" or compound.get("prot") == "private":
                continue
            if compound.find("briefdescription/para") is None and compound.find("detaileddescription/para") is None:
                yield f"warning: {kind} {compound.findtext('compoundname')} is not documented"


def main() -> int:
    warnings = Path(sys.argv[1]).read_text(encoding="utf-8").splitlines()
    faults = [re.sub(r"^.*?/docs_input/", "", line) for line in warnings if not ALLOWED_WARNING.search(line)]
    faults += find_undocumented_compounds(Path(sys.argv[2]))
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
