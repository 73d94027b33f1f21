"""Runs the `sh` and `python` blocks of a Markdown page, in order, in the working folder.

A comment on the line before a block changes that:

    <!-- not run: REASON -->       it is only read: its Python must compile, and its commands must parse
    <!-- needs real footage -->    the same, unless there is real footage
"""

import re
import shlex
import subprocess
from pathlib import Path
from typing import NamedTuple

import typer
from markdown_it import MarkdownIt

from crowdanom_utils.cli import app

MAKEFILE = Path(__file__).resolve().parents[1] / "Makefile"
MARK = re.compile(r"<!-- (not run: \S.*|needs real footage) -->\s*", re.DOTALL)
# These two do nothing, marked or not: they made the environment under test, and must not change it.
PRELUDE = "set -euxo pipefail; pip() { :; }; make() { :; }\n"


class Block(NamedTuple):
    page: Path
    line: int
    language: str
    code: str
    mark: str

    def __str__(self):
        return f"{self.page.name}, line {self.line}"


def blocks(page):
    """Every block of code. One that is indented, or whose fence is bare, has no language."""
    tokens = MarkdownIt().parse(page.read_text(encoding="utf-8"))
    for before, token in zip([None, *tokens], tokens, strict=False):
        if token.type in ("fence", "code_block"):
            mark = before and before.type == "html_block" and MARK.fullmatch(before.content)
            yield Block(page, token.map[0] + 1, token.info.strip(), token.content, mark[1] if mark else "")


def run_page(page, given, *, real_footage):
    """The page's Python shares one namespace, which starts with the names that are `given`."""
    names = {"__name__": "__main__"} | given
    for block in blocks(page):
        if block.mark and not (real_footage and block.mark == "needs real footage"):
            continue
        if block.language == "python":
            exec(compiled(block), names)
        elif block.language == "sh":
            line = ["bash", "-c", PRELUDE + block.code]
            done = subprocess.run(line, capture_output=True, encoding="utf-8", timeout=600, check=False)
            assert done.returncode == 0, f"{block}\n{done.stdout[-2000:]}\n{done.stderr[-3000:]}"


def compiled(block):
    """Tracebacks then point into the page."""
    return compile("\n" * block.line + block.code, block.page, "exec")


def read_block(block):
    """What can be checked without running: the syntax, our commands' options, and make's targets."""
    assert block.language in ("sh", "python", "text", "json"), f"{block}: fence it as one of these"
    if block.language == "python":
        compiled(block)
    if block.language != "sh":
        return
    for line in block.code.replace("\\\n", " ").splitlines():
        match shlex.split(re.split(r" [|>&]", line)[0], comments=True):
            case ["crowdanom", name, *words] if "--help" not in (name, *words):
                typer.main.get_command(app).commands[name].make_context(name, words)
            case ["make", target, *_]:
                assert f"\n{target}:" in MAKEFILE.read_text(encoding="utf-8"), f"{block}: {line}"
