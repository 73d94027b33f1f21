"""JupyterLab in a real browser."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from json import loads
from secrets import token_hex

import nbformat

from crowdanom_utils.experiments.notebook_files import NOTEBOOKS
from crowdanom_utils.plots.widgets import EXPLORER_CLASS, STILL_CLASS

MISHAPS = [
    """class Ruler:
    def title(self, count):
        return f"{max(length, 1) / (4 - count):.2f}"

fig, ax = plt.subplots(figsize=(3, 1))
length = 12
explore(lambda count=1: ax.set_title(Ruler().title(count)).figure, count=(1, 4))""",
    "fig = ax = length = max = None",
    'Run("01_data", dataset="<b>ped3</b>")',
    'print("Run All went on" + " regardless")',
]


@contextmanager
def lab(page, notebook):
    """Open `notebook` in a new JupyterLab, which shares no settings with the user's."""
    token, home = token_hex(), notebook.parent / token_hex(4)
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--LabApp.news_url=None"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    folders = {f"JUPYTER_{kind}_DIR": str(home / kind) for kind in ("CONFIG", "RUNTIME")}
    folders["JUPYTER_DATA_DIR"] = str(notebook.parent / "DATA")  # It remembers which notebooks are trusted.
    env = os.environ | folders | {"JUPYTER_TOKEN": token}
    line = [sys.executable, "-m", "jupyterlab", *options]
    with subprocess.Popen(line, cwd=notebook.parent, env=env) as server:
        try:
            deadline = time.monotonic() + 90
            while not list(home.glob("RUNTIME/jpserver-*-open.html")):  # Written after the JSON file.
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(0.1)
            [about] = home.glob("RUNTIME/jpserver-*.json")
            address = loads(about.read_text(encoding="utf-8"))["url"]
            page.set_default_timeout(120_000)
            page.set_viewport_size(
                {"width": 1100, "height": 14_000}
            )  # JupyterLab draws only what is in view.
            page.goto(f"{address}lab/tree/{notebook.name}?token={token}")
            page.get_by_text("| Idle").wait_for()
            yield
        finally:
            page.goto("about:blank")
            server.terminate()


def run_all(page):
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.get_by_text("Run All Cells", exact=True).click()


def save(page):
    with page.expect_response(lambda r: r.request.method == "PUT" and "/api/contents/" in r.url):
        page.keyboard.press("ControlOrMeta+s")


def test_run_all_then_move_the_controls_then_save_and_reopen(page, tmp_path):
    from playwright.sync_api import expect

    expect.set_options(timeout=60_000)
    notebook = nbformat.read(NOTEBOOKS / "01_data.ipynb", 4)
    notebook.cells += map(nbformat.v4.new_code_cell, MISHAPS)
    nbformat.write(notebook, path := tmp_path / "01_data.ipynb")
    stills = page.locator(f".{STILL_CLASS} img")

    with lab(page, path):
        expect(page.locator(".jp-Placeholder-content", has_text="# Solution: click here")).to_have_count(3)
        run_all(page)
        error = page.locator('[data-mime-type="application/vnd.jupyter.stderr"]', has_text="<b>ped3</b>")
        assert len(error.inner_text().strip().splitlines()) == 1
        page.get_by_text("| Idle").wait_for()
        expect(page.get_by_text("Run All went on regardless")).to_have_count(0)
        expect(stills.filter(visible=True)).to_have_count(0)

        result = page.locator(".jp-OutputArea", has_text="A detector that never looks is right")
        expect(result).to_be_hidden()
        page.locator(".jp-InputPlaceholder .jp-Placeholder-content").first.click()
        expect(result).to_be_visible()

        viewer, ruler = (page.locator(f".{EXPLORER_CLASS}").nth(number) for number in (0, 1))
        for explorer in (viewer, ruler):
            picture, handle = explorer.locator("img"), explorer.locator(".noUi-handle")
            before, address = picture.screenshot(), picture.get_attribute("src")
            box = picture.bounding_box()
            handle.press("ArrowRight")
            expect(picture).not_to_have_attribute("src", address)
            expect(picture).to_have_js_property("complete", True)
            assert picture.screenshot() != before
            assert picture.bounding_box() == box  # A later cell's figure has another size.

        handle.press("End")
        expect(ruler.get_by_text("No picture for these values. ZeroDivisionError")).to_be_visible()
        expect(picture).to_be_hidden()
        handle.press("Home")
        expect(picture).to_be_visible()
        save(page)

    with lab(page, path):
        expect(page.get_by_text("model not found").first).to_be_attached()
        expect(page.get_by_text("model not found").filter(visible=True)).to_have_count(0)
        expect(stills.filter(visible=True)).to_have_count(2)
        assert stills.first.evaluate("picture => picture.naturalWidth") > 500
