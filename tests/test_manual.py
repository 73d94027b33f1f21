"""The commands and Python in the manual work, and so do those of the first release's. See manual.py."""

import os
import shutil
import sys
import tarfile
from pathlib import Path

import pytest
from manual import blocks, read_block, run_page
from PIL import Image

from crowdanom_utils.detectors.detector import Detector
from crowdanom_utils.footage.synthetic import Anomaly, synthetic_clip
from crowdanom_utils.review.videos import write_video

ROOT = Path(__file__).resolve().parents[1]
PAGES = [*sorted(ROOT.glob("docs/*.md")), ROOT / "tests" / "first_release.md"]
TRAINED = [
    "runs/demo/05_unet_watershed/unet-improved.safetensors",
    "runs/demo/06_stack_classifier/stack-improved.skops",
]

pytestmark = pytest.mark.filterwarnings("ignore::crowdanom_utils.errors.CrowdanomWarning")


def camera_frames():
    return synthetic_clip(2, seed=9).clip.to_array()


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    """Synthetic footage under the names that the manual uses."""
    folder = tmp_path_factory.mktemp("stand-ins")
    (folder / "recordings").mkdir()
    write_video(folder / "camera.mp4", synthetic_clip(310, [Anomaly("cyclist", 303, "right")]).clip)
    for seed, name in enumerate(["normal", "monday", "tuesday"], 1):
        write_video(folder / f"{name}.mp4", synthetic_clip(20, seed=seed).clip)
    for seed, name in enumerate(["today", "friday", "recordings/first", "recordings/second"], 4):
        write_video(
            folder / f"{name}.mp4", synthetic_clip(6, [Anomaly("cyclist", 1, "left")], seed=seed).clip
        )
    Detector.fit([folder / "monday.mp4", folder / "tuesday.mp4"]).save(folder / "camera.model")
    (folder / "frames").mkdir()
    for number, picture in enumerate(camera_frames()):
        Image.fromarray(picture).save(folder / "frames" / f"{number}.png")
    with tarfile.open(ROOT / "tests" / "format_1" / "files.tar.xz") as tar:
        for path in TRAINED:
            (folder / path).parent.mkdir(parents=True)
            (folder / path).write_bytes(tar.extractfile(Path(path).name).read())
    return folder


@pytest.fixture
def follow(stand_ins, tmp_path, monkeypatch):
    """Follows a page as a new user would, in a folder and a home of their own."""
    folder, home = shutil.copytree(stand_ins, tmp_path / "work"), tmp_path / "home"
    home.mkdir()
    if real := os.environ.get("CROWDANOM_DATA"):
        real = Path(real).resolve()
        (home / "downloads").symlink_to(real)
        (folder / "DATA").mkdir()
        for entry in [*real.iterdir(), *real.glob("UCSD_*/UCSDped?")]:
            (folder / "DATA" / entry.name).symlink_to(entry)
        for scores in ROOT.parent.glob("shared/data/published_scores/dmad_ped2.csv"):
            shutil.copy(scores, folder / "dmad.csv")
    # With a folder named, a block that lacks its mark fails at once and downloads nothing.
    monkeypatch.setenv("CROWDANOM_DATA", str(real or home))
    monkeypatch.setenv("HF_HOME", os.environ.get("HF_HOME", str(Path.home() / ".cache" / "huggingface")))
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.chdir(folder)

    def run(page):
        code = "".join(block.code for block in blocks(page))
        if "-o camera.model" in code:
            (folder / "camera.model").unlink()  # The page makes its own.
        if "AttentionUNet.load" not in code:
            shutil.rmtree(folder / "runs")
        run_page(page, {"arrays_from_my_camera": camera_frames()}, real_footage=bool(real))

    return run


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.name)
def test_every_block_names_its_language_and_parses(page):
    for block in blocks(page):
        read_block(block)


def test_the_readme_runs(follow):
    follow(ROOT / "README.md")
    report = Path("events/camera/report.html").read_text(encoding="utf-8")
    assert "data:video/mp4" in report, "the cyclist after 5:00 must be an event, with its clip"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs(follow, page):
    follow(page)


@pytest.mark.parametrize(
    "text",
    [
        "```sh\nfalse\ntrue\n```",
        "```python\nfrom crowdanom_utils import gone\n```",
        "<!-- not run: -->\n```sh\nfalse\n```",
        "<!-- not run: slow -->\n```sh\ncrowdanom fit a.mp4 -o b --gone\n```",
        "<!-- not run: slow -->\n```sh\nmake gone\n```",
        "```\ntrue\n```",
    ],
)
def test_a_page_that_has_drifted_fails(text, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(text, encoding="utf-8")
    with pytest.raises(Exception, match=r"page\.md, line|gone"):
        for block in blocks(page):
            read_block(block)
        run_page(page, {}, real_footage=False)
