"""Finding, downloading and reading UCSD, UMN and Avenue, on miniature copies with the real ones' traps."""

import hashlib
import pickle
import shutil
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import av
import numpy as np
import pytest
from footage_forms import save_video
from PIL import Image
from scipy.io import savemat

from crowdanom_utils.errors import CrowdanomError, CrowdanomWarning
from crowdanom_utils.footage import avenue, download, ucsd, umn
from crowdanom_utils.footage.catalog import load_dataset
from crowdanom_utils.footage.clip import ArrayClip

ROOT, ARCHIVE = ucsd.ARCHIVE_ROOT, ucsd.SOURCE.filename


def write_pictures(folder, count, pattern="{:03d}.tif"):
    """Picture n is flat at grey level n, and lies among strays."""
    folder.mkdir(parents=True)
    for number in range(1, count + 1):
        Image.new("L", (12, 8), number).save(folder / pattern.format(number))
    for stray in (".DS_Store", "._" + pattern.format(1)):
        (folder / stray).write_bytes(b"stray")


def write_labels(path, *spans):
    lines = "".join(f"TestVideoFile{{end+1}}.gt_frame = [{span}];\n" for span in spans)
    path.write_text("TestVideoFile = {};\n" + lines, encoding="utf-8")
    path.with_suffix(".m~").write_text("gt_frame = [1:1];", encoding="utf-8")


@pytest.fixture(scope="module")
def master(tmp_path_factory):
    data = tmp_path_factory.mktemp("master")
    ped1, ped2 = data / ROOT / "UCSDped1", data / ROOT / "UCSDped2"
    for subset in (ped1, ped2):
        write_pictures(subset / "Train" / "Train001", 6)
        write_pictures(subset / "Test" / "Test001", 6)
        write_pictures(subset / "Test" / "Test001_gt", 6, "{:03d}.bmp")
    write_pictures(ped2 / "Test" / "Test002", 6)
    write_pictures(ped2 / "Test" / "Test002_gt", 6, "frame{:03d}.bmp")
    write_labels(ped2 / "Test" / "UCSDped2.m", "1:2, 5:6", "3:3")
    write_pictures(ped1 / "Test" / "Test017", 144)
    damaged = ped1 / "Test/Test017/142.tif"
    damaged.write_bytes(damaged.read_bytes()[:-40])
    write_labels(ped1 / "Test" / "UCSDped1.m", "2:4", "143:144")
    with tarfile.open(data / ARCHIVE, "w:gz") as tar:
        tar.add(data / ROOT, ROOT)
    return data


@pytest.fixture
def data(master, tmp_path):
    shutil.copytree(master / ROOT, tmp_path / "data" / ROOT)
    return tmp_path / "data"


@pytest.fixture(autouse=True)
def server(master, tmp_path, monkeypatch):
    """Stands in for both official sites, with an empty cache, so that no test reaches the network."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.requests += 1
            self.send_response(site.status)
            self.send_header("Content-Length", str(len(site.body)))
            self.end_headers()
            self.wfile.write(site.body[: site.breaks_at])

    site = HTTPServer(("127.0.0.1", 0), Handler)
    site.body, site.status, site.breaks_at, site.requests = (master / ARCHIVE).read_bytes(), 200, None, 0
    site.cache = tmp_path / "cache"
    for module in (ucsd, umn):
        url = f"http://127.0.0.1:{site.server_port}/{module.SOURCE.filename}"
        monkeypatch.setattr(module, "SOURCE", download.Source(url, hashlib.sha256(site.body).hexdigest()))
    for name, source in avenue.SOURCES.items():
        url = f"http://127.0.0.1:{site.server_port}/{source.filename}"
        monkeypatch.setitem(avenue.SOURCES, name, source._replace(url=url))
    monkeypatch.setattr(download, "cache_folder", lambda: site.cache)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("CROWDANOM_DATA", raising=False)
    threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
    yield site
    site.shutdown()
    site.server_close()


def test_download_happens_once_with_a_progress_bar(server, master, capsys):
    assert load_dataset("ped2").fingerprint == load_dataset("ped2", master).fingerprint
    assert "100%" in capsys.readouterr().err
    assert load_dataset("ped1").name == "ped1"
    assert server.requests == 1


@pytest.mark.parametrize("fault", [{"breaks_at": 500}, {"status": 404}, {"body": b"a login page"}], ids=str)
def test_a_failed_download_leaves_nothing_and_says_what_to_do(server, fault):
    working = {name: getattr(server, name) for name in fault}
    vars(server).update(fault)
    with pytest.raises(CrowdanomError) as error:
        load_dataset("ped2")
    assert ucsd.SOURCE.url in str(error.value)
    assert str(server.cache / ARCHIVE) in str(error.value)
    assert not list(server.cache.iterdir())
    vars(server).update(working)
    assert len(load_dataset("ped2").test) == 2


def test_offline_a_file_put_where_the_error_says_is_used(server, master):
    server.shutdown()
    server.server_close()
    with pytest.raises(CrowdanomError, match="Could not download http"):
        load_dataset("ped2")
    shutil.copy(master / ARCHIVE, server.cache)
    assert len(load_dataset("ped2").test) == 2


@pytest.mark.parametrize(
    "level",
    [
        "",
        ARCHIVE,
        ROOT,
        *(f"{ROOT}/UCSD{rest}" for rest in ("ped2", "ped1", "ped2/Test", "ped2/Train/Train001")),
    ],
)
def test_data_may_be_the_archive_or_any_level(master, data, level):
    assert load_dataset("ped2", master / level).fingerprint == load_dataset("ped2", data).fingerprint


def test_data_may_be_a_folder_with_the_archive_and_may_come_from_the_environment(
    master, tmp_path, monkeypatch
):
    shutil.copy(master / ARCHIVE, tmp_path)
    monkeypatch.setenv("CROWDANOM_DATA", str(tmp_path))
    assert len(load_dataset("ped2").test) == 2


@pytest.mark.parametrize("name", ["ped1", "umn-lawn"])
@pytest.mark.parametrize(("place", "message"), [("", "There is no"), ("typo", "does not exist")])
def test_data_that_lacks_the_set_is_an_error_and_no_download(server, tmp_path, name, place, message):
    with pytest.raises(CrowdanomError, match=message):
        load_dataset(name, tmp_path / place)
    assert server.requests == 0


def test_an_unknown_name_lists_the_known():
    with pytest.raises(CrowdanomError, match="demo, ped1, ped2"):
        load_dataset("ped3")


def test_a_cut_archive_leaves_nothing_unpacked(server, tmp_path):
    (tmp_path / ARCHIVE).write_bytes(server.body[: len(server.body) // 2])
    with pytest.raises(CrowdanomError, match="not a whole"):
        load_dataset("ped2", tmp_path / ARCHIVE)
    assert not list(server.cache.iterdir())


def test_an_archive_cannot_write_outside_its_folder(server, tmp_path):
    with tarfile.open(tmp_path / ARCHIVE, "w:gz") as tar:
        tar.addfile(tarfile.TarInfo("../../escaped"))
    with pytest.raises(CrowdanomError, match="safe"):
        load_dataset("ped2", tmp_path / ARCHIVE)
    assert not list(tmp_path.rglob("escaped"))


def test_labels_are_one_based_and_inclusive_and_both_mask_names_are_read(master):
    first, second = pickle.loads(pickle.dumps(load_dataset("ped2", master))).test
    assert first.anomalous.tolist() == [1, 1, 0, 0, 1, 1]
    assert second.anomalous.tolist() == [0, 0, 1, 0, 0, 0]
    assert first.clip.to_array()[:, 0, 0].tolist() == [1, 2, 3, 4, 5, 6]
    assert first.masks().shape == second.masks().shape == (6, 8, 12)


def test_the_damaged_frame_keeps_its_place(master):
    dataset = load_dataset("ped1", master)
    with pytest.warns(CrowdanomWarning, match="142.tif"):
        assert dataset.test[1].clip.to_array()[140:, 0, 0].tolist() == [141, 141, 143, 144]
    assert any("142.tif" in note for note in dataset.notes)


@pytest.mark.parametrize("level", ["", f"{ROOT}/UCSDped1", ARCHIVE])
def test_full_ped1_masks_are_used_when_present_and_the_notes_say_which(master, data, level):
    shutil.copy(master / ARCHIVE, data)
    official = load_dataset("ped1", data / level)
    write_pictures(data / ucsd.FULL_PED1_MASKS / "Test001_gt", 6, "{:03d}.bmp")
    write_pictures(data / ucsd.FULL_PED1_MASKS / "Test017_gt", 144, "{:03d}.bmp")
    full = load_dataset("ped1", data / level)
    assert official.test[1].masks is None
    assert "official masks, which cover 1 of the 2" in " ".join(official.notes)
    assert len(full.test[1].masks()) == 144
    assert "masks for all 2" in " ".join(full.notes)
    assert full.fingerprint != official.fingerprint


@pytest.mark.parametrize("lost", ["Test001/003.tif", "Test001/006.tif", "Test002_gt/frame006.bmp", "Test002"])
def test_a_lost_file_is_an_error_rather_than_shifted_labels(data, lost):
    path = data / ROOT / "UCSDped2" / "Test" / lost
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    with pytest.raises(CrowdanomError, match="again"):
        load_dataset("ped2", data)


@pytest.mark.parametrize(
    "changed", ["Train/Train001/004.tif", "Test/Test002_gt/frame001.bmp", "Test/UCSDped2.m"]
)
def test_any_change_of_data_changes_the_fingerprint(data, changed):
    before = load_dataset("ped2", data).fingerprint
    path = data / ROOT / "UCSDped2" / changed
    path.write_bytes(path.read_bytes()[:-1] + b" ")
    assert load_dataset("ped2", data).fingerprint != before


def test_the_mpeg4_copy_is_told_from_its_frames(master):
    rng = np.random.default_rng(0)
    redrawn_every_12th = rng.integers(0, 255, (5, 8, 8), dtype=np.uint8).repeat(12, axis=0)
    assert ucsd._is_mpeg4_copy(ArrayClip(redrawn_every_12th))
    assert not ucsd._is_mpeg4_copy(ArrayClip(rng.integers(0, 3, (60, 8, 8), dtype=np.uint8)))
    assert load_dataset("ped1", master).title == "UCSD Ped1"


def test_umn_is_downloaded_cut_labelled_and_blanked(server, tmp_path, monkeypatch):
    with av.open(str(tmp_path / "video.avi"), "w") as container:
        stream = container.add_stream("png", rate=30, width=320, height=240, pix_fmt="gray")
        for level in range(30):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((240, 320), level, "u1"), "gray")))
        container.mux(stream.encode())
    server.body = (tmp_path / "video.avi").read_bytes()
    monkeypatch.setattr(umn, "SOURCE", umn.SOURCE._replace(sha256=hashlib.sha256(server.body).hexdigest()))
    monkeypatch.setitem(umn.CUTS, "indoor", (10, 24, 30))
    monkeypatch.setitem(umn.PANICS, "indoor", ((8, 10), (1, 2)))
    monkeypatch.setattr(umn, "CLEARANCE_FRAMES", 3)

    dataset = load_dataset("umn-indoor")
    assert dataset.train[0].to_array()[:, -1, -1].tolist() == [10, 11, 12, 13, 14]
    first, second = (labelled.clip.to_array() for labelled in dataset.test)
    assert first[:, -1, -1].tolist() == list(range(15, 24))
    assert first[dataset.test[0].anomalous, -1, -1].tolist() == [18, 19, 20]
    assert second[dataset.test[1].anomalous, -1, -1].tolist() == [25, 26]
    assert np.ptp(first[:, 5:31, 5:171]) == 0
    with pytest.raises(CrowdanomError, match="has 30 frames, but the plaza scene"):
        load_dataset("umn-plaza")


def test_umn_has_a_panic_inside_every_clip():
    for scene, cuts in umn.CUTS.items():
        for length, (first, last) in zip(np.diff(cuts), umn.PANICS[scene], strict=True):
            assert umn.CLEARANCE_FRAMES < first < last < length


@pytest.mark.parametrize(
    ("name", "title", "counts"),
    [
        ("ped1", "UCSD Ped1", (6800, 7200, 4045)),
        ("ped2", "UCSD Ped2", (2550, 2010, 1648)),
        ("umn-lawn", "UMN lawn", (400, 1053, 269)),
    ],
)
def test_real_counts(real_data, name, title, counts):
    dataset = load_dataset(name, real_data)
    labels = np.concatenate([labelled.anomalous for labelled in dataset.test])
    assert dataset.title.startswith(title)
    assert (sum(clip.expected_frames for clip in dataset.train), len(labels), labels.sum()) == counts


@pytest.fixture
def small_avenue(tmp_path):
    """One training video and one test video, whose frames 2 and 3 are anomalous."""
    folder = tmp_path / "avenue"
    for video in "training_videos/01.avi", "testing_videos/08.avi":
        save_video(folder / "Avenue Dataset" / video, np.zeros((5, 16, 32), np.uint8), "mpeg4")
    masks = np.empty((1, 5), dtype=object)
    masks[0] = [np.pad(np.full((2, 2), n in (2, 3), np.uint8), ((3, 11), (4, 26))) for n in range(5)]
    (folder / "ground_truth_demo/testing_label_mask").mkdir(parents=True)
    savemat(folder / "ground_truth_demo/testing_label_mask/8_label.mat", {"volLabel": masks})
    return folder


def test_avenue_is_the_same_unpacked_packed_and_downloaded(small_avenue, server):
    dataset = load_dataset("avenue", small_avenue)
    (labelled,) = dataset.test
    assert labelled.anomalous.tolist() == [0, 0, 1, 1, 0] and labelled.masks()[2, 3:5, 4:6].all()
    assert dataset.title == "CUHK Avenue (part)" and "cannot be compared" in dataset.notes[0]
    for name, source in avenue.SOURCES.items():
        archive = server.cache / source.filename
        shutil.make_archive(archive.with_suffix(""), "zip", small_avenue, name)
    for data in small_avenue / "Avenue Dataset", server.cache, archive, None:
        assert load_dataset("avenue", data).fingerprint == dataset.fingerprint
    archive.unlink()
    with pytest.raises(CrowdanomError, match="did not match its published checksum"):
        load_dataset("avenue")


def test_avenue_without_its_masks_is_an_error(small_avenue):
    next(small_avenue.rglob("*.mat")).write_bytes(b"no masks")
    with pytest.raises(CrowdanomError, match=r"8_label\.mat: missing or damaged"):
        load_dataset("avenue", small_avenue)


def test_the_real_part_of_avenue(real_data):
    labels = np.concatenate([labelled.anomalous for labelled in load_dataset("avenue", real_data).test])
    assert (len(labels), labels.sum()) == (1353, 1061)
