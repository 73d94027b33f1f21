"""The public names, and the page that describes them."""

import re
import subprocess
import sys
from pathlib import Path

import crowdanom_utils


def test_the_api_page_has_one_row_for_each_public_name():
    page = (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"^\| `(\w+)` \| \S", page, re.MULTILINE)) == sorted(crowdanom_utils.__all__)


def test_every_public_name_loads_and_has_help():
    assert [name for name in crowdanom_utils.__all__ if not getattr(crowdanom_utils, name).__doc__] == []


def test_the_command_starts_without_the_heavy_libraries():
    code = "import sys, crowdanom_utils.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "typer" in loaded and not {"numpy", "cv2", "pandas", "av"} & set(loaded)


def test_a_name_loads_by_itself_or_says_what_to_install():
    def imported(before):
        line = [sys.executable, "-c", f"import sys; {before}; from crowdanom_utils import style"]
        return subprocess.run(line, capture_output=True, text=True, check=False)

    assert imported("pass").returncode == 0
    assert 'pip install "crowdanom[notebooks]"' in imported("sys.modules['matplotlib'] = None").stderr
