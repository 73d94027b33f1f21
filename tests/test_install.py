"""What a plain install meets: other library versions, an early Python 3.11, and no place to write."""

import io
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

import crowdanom_utils
from crowdanom_utils.cli import app
from crowdanom_utils.errors import CrowdanomError
from crowdanom_utils.footage import download

pytestmark = pytest.mark.plain


def test_every_command_gives_its_help_and_names_a_missing_argument(crowdanom):
    for command in app.registered_commands:
        done = crowdanom(command.name or command.callback.__name__, "--help")
        assert done.returncode == 0 and "Usage" in done.stdout, done.stderr
    done = crowdanom("fit", "camera.mp4")
    assert done.returncode == 2 and "Missing option" in done.stderr


@pytest.mark.skipif(os.name == "nt", reason="the home folder is found in another way")
def test_it_runs_read_only_and_without_a_home(crowdanom, walkway, tmp_path):
    package = tmp_path / "site" / "crowdanom_utils"
    shutil.copytree(
        Path(crowdanom_utils.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    # Permissions do not bind root, but nobody can make a folder where a file is.
    for folder in {source.parent for source in package.rglob("*.py")}:
        (folder / "__pycache__").touch()
    (tmp_path / "home").touch()
    env = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA_", "XDG_"))}
    env |= {"HOME": str(tmp_path / "home"), "PYTHONPATH": str(package.parent)}

    done = crowdanom("detect", walkway.model, walkway.video, "-o", "found", "--report", cwd=tmp_path, env=env)
    assert done.returncode == 0 and "1 event" in done.stdout, done.stderr
    code = "from crowdanom_utils.saliency import method; print(method.__file__)"
    found = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=env, encoding="utf-8")
    assert found.startswith(str(package))


@pytest.fixture
def unpack(tmp_path, monkeypatch):
    """Unpacks an archive of one file, `clip/frame`, and one more member."""
    monkeypatch.setattr(download, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.delattr(tarfile.TarFile, "extractall")  # Before Python 3.11.4 it has no safe form.

    def run(name, kind, target=""):
        frame, other = tarfile.TarInfo("clip/frame"), tarfile.TarInfo(name)
        frame.size, other.type, other.linkname = 6, kind, target
        with tarfile.open(tmp_path / "data.tar.gz", "w:gz") as tar:
            tar.addfile(frame, io.BytesIO(b"pixels"))
            tar.addfile(other)
        return download.unpack(tmp_path / "data.tar.gz")

    return run


@pytest.mark.parametrize(("kind", "target"), [(tarfile.SYMTYPE, "frame"), (tarfile.LNKTYPE, "clip/frame")])
def test_an_archive_unpacks_on_every_python_and_its_links_become_copies(unpack, kind, target):
    folder = unpack("clip/again", kind, target)
    assert [path.read_bytes() for path in folder.glob("clip/*") if not path.is_symlink()] == [b"pixels"] * 2


@pytest.mark.parametrize(
    "member",
    [
        ("clip/../../../outside", tarfile.REGTYPE),
        ("link", tarfile.SYMTYPE, "../../../data.tar.gz"),
        ("link", tarfile.SYMTYPE, "link"),
        ("link", tarfile.LNKTYPE, "../../../data.tar.gz"),
        ("pipe", tarfile.FIFOTYPE),
    ],
)
def test_an_archive_that_reaches_outside_itself_leaves_nothing(unpack, member, tmp_path):
    with pytest.raises(CrowdanomError, match="safe"):
        unpack(*member)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["cache", "data.tar.gz"]
