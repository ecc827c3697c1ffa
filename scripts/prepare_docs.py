#!/usr/bin/env python3
"""prepare_docs.py OUTPUT_DIRECTORY: copies the pages and the headers there, in the form that Doxygen needs.

Line numbers are preserved, so that warnings point to the source. The working directory is the project's root.
"""

import html
import os
import re
import sys
from collections import Counter
from pathlib import Path

LINK = re.compile(r"(?<=\]\()([\w./-]*)(?:#([\w-]+))?(?=\))")
# What Doxygen would try to resolve in spite of EXCLUDE_SYMBOLS: a friend declaration, a detail namespace, and a
# definition of one of its functions outside it.
INTERNAL = re.compile(
    r"^ *(template <.*>\s*)?friend [^;{]*;"
    r"|^namespace (\S*detail) \{$(?s:.*?)^\} // namespace \2$"
    r"|^(template <.*>\n)?\S.* detail::\w+\(.*\{( .* \}$|$(?s:.*?)^\}$)",
    re.MULTILINE,
)


def make_label(page: Path, anchor: str | None = None) -> str:
    """Doxygen's labels are global, whereas GitHub's anchors are local to a page."""
    return f"{page.stem.lower()}-{anchor or 'page'}"


def convert_links(text: str, source: Path, directory: Path) -> str:
    """Converts links to pages and examples, which are relative to `directory`. Doxygen reports a broken one."""

    def convert(link: re.Match[str]) -> str:
        target = Path(os.path.normpath(directory / link[1])) if link[1] else source
        if not target.is_file():
            return f"@ref {target}" if link[1].endswith((".md", ".cpp")) else link[0]
        if target.suffix == ".md":
            return "@ref " + make_label(target, link[2])
        if target.parent.name == "example" and target.suffix == ".cpp":
            return target.stem.replace("_", "__") + "_8cpp-example.html"
        return link[0]

    return LINK.sub(convert, text)


def convert_inline_markup(line: str) -> str:
    """Rewrites as HTML what Doxygen does not read as GitHub does: `a|b` in a table, and emphasis as in 2*n*."""

    def convert(markup: re.Match[str]) -> str:
        code, variable = markup.groups()
        if variable:
            return f"<em>{variable}</em>"
        if "|" in code and line.startswith("|"):
            return "<code>" + html.escape(code, quote=False).replace("--", r"\--") + "</code>"
        return markup[0]

    return re.sub(r"`([^`]*)`|(?<!\*)\*(\w)\*", convert, line)


def convert_page(page: Path) -> str:
    """Labels each heading with its GitHub anchor, and converts the links."""
    lines = []
    anchor_counts: Counter[str] = Counter()
    is_code = False
    for line in page.read_text(encoding="utf-8").splitlines():
        if line.lstrip().startswith("```"):
            is_code = not is_code
        if is_code:
            lines.append(line)
            continue
        label = ""
        if heading := re.match(r"(#+) (.*)", line):
            anchor = re.sub(r"\]\([^)]*\)|[^\w -]", "", heading[2].lower()).replace(" ", "-")
            suffix = f"-{anchor_counts[anchor]}" if anchor_counts[anchor] else ""
            anchor_counts[anchor] += 1
            label = " {#" + make_label(page, anchor + suffix if lines else None) + "}"
        lines.append(convert_inline_markup(convert_links(line, page, page.parent)) + label)
    return "\n".join(lines) + "\n"


def convert_header(header: Path) -> str:
    """Restores the names of unused parameters, removes internal code, and converts the links in comments."""
    text = re.sub(r"/\*(\w+)\*/(?=[,)])", r"\1", header.read_text(encoding="utf-8"))
    text = INTERNAL.sub(lambda declaration: "\n" * declaration[0].count("\n"), text)

    def convert_comment(comment: re.Match[str]) -> str:
        line = re.sub(r"(?<= )http(::\w+)+", r'@ref asio_retry::\g<0> "\g<0>"', comment[0])  # not a URL
        return convert_links(line, header, Path())

    return re.sub(r"///.*", convert_comment, text)


def main() -> None:
    files = {page: convert_page(page) for page in [*Path().glob("*.md"), *Path("docs").glob("*.md")]}
    files |= {header: convert_header(header) for header in Path("include").rglob("*.hpp")}
    examples = sorted(Path("example").glob("*.cpp"))
    files[Path("examples.dox")] = "".join(f"/** @example {example.name} */\n" for example in examples)
    for path, text in files.items():
        output = sys.argv[1] / path
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
