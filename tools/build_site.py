"""Build the committed notebooks, the docs and the results into a static site that needs no network."""

import json
import logging
import re
import shutil
from base64 import b64decode
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
from latex2mathml.converter import convert
from mkdocs.commands.build import build
from mkdocs.config import load_config

from crowdanom_utils.experiments.notebook_files import notebook_paths

ROOT = Path(__file__).resolve().parents[1]
# Code is matched first so that the dollars in it are passed over.
EQUATIONS = re.compile(r"```.*?```|`[^`\n]+`|\$\$(.+?)\$\$|(?<!\\)\$([^$\s][^$]*?)\$", re.DOTALL)
NOTEBOOK_LINKS = re.compile(r"(\]\([^):]+)\.ipynb")
OUTPUT_LINKS = re.compile(r'<a href="runs/[^>]*>(.*?)</a>')  # A run's files are not on the site.
STYLE = """
math { font-family: "Latin Modern Math", "STIX Two Math", "Cambria Math", "DejaVu Math TeX Gyre", math; }
.md-typeset pre > code { font-size: 0.62rem; }
math[display="block"] { margin: 1em 0; overflow-x: auto; overflow-y: hidden; padding: 0.2em 0; }
.output { overflow-x: auto; margin: 1em 0; }
.output table { font-size: 0.64rem; border-collapse: collapse; border: 0; }
.output td, .output th { padding: 0.3em 0.8em; border: 0; border-bottom: 1px solid #ddd; }
"""
# A page on disk may not start a worker from a file, but it may from text.
WORKER_SHIM = """
window.Worker = class extends Worker {
  constructor() { super(URL.createObjectURL(new Blob([%s], {type: "text/javascript"}))); }
};
"""


def as_mathml(found: re.Match[str]) -> str:
    """An equation as MathML, which browsers draw by themselves."""
    block, inline = found.groups()
    if not (block or inline):
        return found[0]
    latex = " ".join((block or inline).split()).replace("{aligned}", "{align*}")
    # Without the span, an equation that begins a line would end the paragraph.
    mathml = f"<span>{convert(latex, display='block' if block else 'inline')}</span>"
    # These would be read as Markdown.
    return re.sub(r"[*_|\[\]\\]", lambda mark: f"&#{ord(mark[0])};", mathml)


def for_site(markdown: str) -> str:
    return NOTEBOOK_LINKS.sub(r"\1.md", EQUATIONS.sub(as_mathml, markdown))


def output_as_markdown(output: Any, picture: Path) -> str:
    data = output.get("data", {"text/plain": output.get("text", "")})
    if "image/png" in data:
        picture.write_bytes(b64decode(data["image/png"]))
        return f"![{data.get('text/plain', '').partition(chr(10))[0]}]({picture.name})"
    if "text/markdown" in data:
        return for_site(data["text/markdown"])
    if "text/html" in data:
        html = OUTPUT_LINKS.sub(r"<code>\1</code>", data["text/html"])
        return f'<div class="output">{html}</div>'
    return f"```text\n{data['text/plain'].rstrip()}\n```"


def write_notebook_page(path: Path, folder: Path) -> None:
    parts = []
    for number, cell in enumerate(nbformat.read(path, 4).cells):
        blocks = [f"```python\n{cell.source}\n```" if cell.cell_type == "code" else for_site(cell.source)]
        for place, output in enumerate(cell.get("outputs", ())):
            blocks.append(output_as_markdown(output, folder / f"{path.stem}-{number}-{place}.png"))
        if "solution" in cell.metadata.get("tags", ()):
            blocks[0] = re.sub(r"# Solution.*\n", "", blocks[0], count=1)
            blocks = ['<details markdown="1"><summary>Solution</summary>', *blocks, "</details>"]
        parts += blocks
    (folder / f"{path.stem}.md").write_text("\n\n".join(parts), encoding="utf-8")


def collect(pages: Path) -> list[Any]:
    """Lay the pages out as they are in the repository, so that its links hold, and return the menu."""
    for folder in ("docs", "results"):
        if (ROOT / folder).is_dir():
            shutil.copytree(ROOT / folder, pages / folder)
    for path in (*ROOT.glob("*.md"), ROOT / "LICENSE", ROOT / "CITATION.cff"):
        shutil.copy(path, pages)
    for page in pages.rglob("*.md"):
        page.write_text(for_site(page.read_text(encoding="utf-8")), encoding="utf-8")
    (pages / "notebooks").mkdir()
    for path in notebook_paths():
        write_notebook_page(path, pages / "notebooks")
    workers = files("material") / "templates" / "assets" / "javascripts" / "workers"
    [search] = (path for path in workers.iterdir() if path.name.endswith(".min.js"))
    shim = WORKER_SHIM % json.dumps(search.read_text(encoding="utf-8"))
    (pages / "iframe-worker.js").write_text(shim, encoding="utf-8")
    (pages / "site.css").write_text(STYLE, encoding="utf-8")
    menu = {
        title: sorted(page.relative_to(pages).as_posix() for page in (pages / folder).rglob("*.md"))
        for title, folder in (("Notebooks", "notebooks"), ("Manual", "docs"), ("Results", "results"))
    }
    return [{"Home": "README.md"}, *({title: names} for title, names in menu.items() if names)]


def build_site(site: Path) -> None:
    with TemporaryDirectory() as pages:
        menu = collect(Path(pages))
        build(load_config(str(ROOT / "tools" / "mkdocs.yml"), docs_dir=pages, site_dir=str(site), nav=menu))


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    build_site(ROOT / "site")
    print(f"Open {Path('site', 'index.html')}")
