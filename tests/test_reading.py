"""Videos, folders of frames and arrays become the same frames, and bad ones become one-line errors."""

import struct
import zlib

import av
import cv2
import numpy as np
import pytest
from footage_forms import cut_short, save_frames, save_video
from PIL import Image

from crowdanom_utils.detectors.detector import Detector
from crowdanom_utils.errors import CrowdanomError, CrowdanomWarning
from crowdanom_utils.footage.inputs import Input, as_frames, find_inputs, open_clip
from crowdanom_utils.footage.synthetic import Anomaly, synthetic_clip
from crowdanom_utils.imaging.arrays import Size, resize


@pytest.fixture(scope="module")
def gray():
    return synthetic_clip(4, [Anomaly("cyclist", 0, "right")], seed=1).clip.to_array()


@pytest.fixture(scope="module")
def detector():
    return Detector.fit([synthetic_clip(10).clip], false_alarm_rate=0.2)


def rgb(gray):
    return np.stack([gray] * 3, axis=-1)


def with_alpha(pixels):
    return np.concatenate([pixels, np.full((*pixels.shape[:3], 1), 200, np.uint8)], axis=-1)


def save_deep_colour(folder, gray, suffix):
    for index, picture in enumerate(rgb(gray)):
        cv2.imwrite(str(folder / f"{index}.{suffix}"), picture)
    return folder


def save_pages(path, gray):
    first, *rest = map(Image.fromarray, gray)
    first.save(path, save_all=True, append_images=rest)
    return path


def error_of(path, **options):
    """The one-line error that reading all of `path` ends in, and the number of frames before it."""
    count = 0
    with pytest.raises(CrowdanomError) as caught:
        for _ in open_clip(path, **options):
            count += 1
    assert "\n" not in str(caught.value) and path.name in str(caught.value)
    return str(caught.value), count


LOSSLESS = {
    "png": lambda path, g: save_frames(path, g, compress_level=1),
    "upper-case bmp": lambda path, g: save_frames(path, g, "F{}.BMP"),
    "packbits tiff": lambda path, g: save_frames(path, g, "{:03}.tif", compression="packbits"),
    "white-is-zero tiff": lambda path, g: save_frames(path, g, "{}.tif", tiffinfo={262: 0}),
    "colour tiff": lambda path, g: save_frames(path, rgb(g), "{}.tiff"),
    "alpha png": lambda path, g: save_frames(path, with_alpha(rgb(g)), compress_level=1),
    "grey and alpha png": lambda path, g: save_frames(path, with_alpha(g[..., None]), compress_level=1),
    "16-bit png": lambda path, g: save_frames(path, g * np.uint16(257), compress_level=1),
    "16-bit tiff": lambda path, g: save_frames(path, g * np.uint16(256), "{}.tif"),
    "12 bits in 16": lambda path, g: save_frames(path, g * np.uint16(16), "{}.tif"),
    "8 bits in 16": lambda path, g: save_frames(path, g.astype(np.uint16), "{}.tif"),
    "12 bits in 16, colour png": lambda path, g: save_deep_colour(path, g * np.uint16(16), "png"),
    "12 bits in 16, colour tiff": lambda path, g: save_deep_colour(path, g * np.uint16(16), "tif"),
    "16-bit colour png": lambda path, g: save_deep_colour(path, g * np.uint16(257), "png"),
    "tiff on its side": lambda path, g: save_frames(
        path, np.rot90(g, axes=(1, 2)), "{}.tif", tiffinfo={274: 6}
    ),
    "mirrored tiff": lambda path, g: save_frames(path, g[..., ::-1], "{}.tif", tiffinfo={274: 2}),
    "a tiff of many pages": lambda path, g: save_pages(path / "a.tif", g),
    "a folder with that tiff": lambda path, g: save_pages(path / "a.tif", g).parent,
    "tiffs of one page and many": lambda path, g: save_frames(
        save_pages(path / "z.tif", g[1:]).parent, g[:1], "{}.tif"
    ),
    "ffv1 grey": lambda path, g: save_video(path / "a.mkv", g, "ffv1", "gray"),
    "ffv1 16-bit": lambda path, g: save_video(path / "a.mkv", g * np.uint16(257), "ffv1", "gray16le"),
    "ffv1 colour": lambda path, g: save_video(path / "a.avi", rgb(g), "ffv1", "bgr0"),
    "raw avi": lambda path, g: save_video(path / "a.avi", rgb(g), "rawvideo", "bgr24"),
    "h264 full range": lambda path, g: save_video(path / "a.mp4", g, layout="yuvj420p", options={"qp": "0"}),
    "h264 rgb": lambda path, g: save_video(
        path / "a.mov", rgb(g), "libx264rgb", "rgb24", options={"qp": "0"}
    ),
    "stored on its side": lambda path, g: save_video(
        path / "a.mov", np.rot90(g, -1, axes=(1, 2)), "png", "gray", rotation=90
    ),
    "arrays": lambda path, g: iter(g),
    "colour arrays": lambda path, g: iter(rgb(g)),
    "float arrays": lambda path, g: iter(g / 255),
}


@pytest.mark.parametrize("form", LOSSLESS)
def test_every_lossless_form_gives_the_same_scores(form, gray, detector, tmp_path):
    expected = list(detector.score(gray))
    scored = list(detector.score(LOSSLESS[form](tmp_path, gray)))
    assert len({frame.score for frame in expected}) > 10
    assert [(frame.score, frame.regions) for frame in scored] == [(f.score, f.regions) for f in expected]
    assert [frame.time_s for frame in scored] == pytest.approx(np.arange(40) / 10)


def test_colour_becomes_the_same_grey_in_every_form(tmp_path):
    colour = np.random.default_rng(0).integers(0, 256, (3, 32, 48, 3), dtype=np.uint8)
    expected = [frame.gray() for frame in as_frames(colour)]
    for path in save_frames(tmp_path / "f", colour), save_video(tmp_path / "v.mkv", colour, "ffv1", "bgr0"):
        assert np.array_equal(open_clip(path).to_array(), expected)


def test_limited_range_video_is_stretched_as_ffmpeg_would(gray, tmp_path):
    path = save_video(tmp_path / "a.mp4", gray[:2], options={"qp": "0"})
    with av.open(path) as container:
        expected = [frame.to_ndarray(format="gray") for frame in container.decode()]
    assert np.array_equal(open_clip(path).to_array(), expected)


@pytest.mark.parametrize(
    ("name", "codec", "layout"),
    [
        ("é à 1.mp4", "libx264", "yuv420p"),
        ("a.MOV", "libx265", "yuv420p"),
        ("a.mkv", "libx265", "yuv420p10le"),
        ("a.avi", "mjpeg", "yuvj420p"),
        ("a.avi", "libx264", "yuv420p"),
        ("a.avi", "rawvideo", "yuyv422"),
        ("a.webm", "libvpx", "yuv420p"),
        ("a.ts", "libx264", "yuv420p"),
    ],
)
def test_containers_and_codecs_whole_and_in_part(name, codec, layout, gray, tmp_path):
    path = save_video(tmp_path / name, rgb(gray), codec, layout, options={"g": "12"})
    whole = open_clip(path).to_array()
    assert np.abs(whole - gray.astype(int)).mean() < 8
    assert whole.std() == pytest.approx(gray.std(), rel=0.05)  # A wrong range would be 14% out.
    part = open_clip(path, start_s=2.7, end_s=3.5)
    assert [frame.number for frame in part] == list(range(27, 35))
    assert [frame.time_s for frame in part] == pytest.approx(np.arange(27, 35) / 10)
    assert np.array_equal(part.to_array(), whole[27:35])


@pytest.mark.parametrize("rotation", [90, 180, -90])
def test_rotation_and_odd_sizes(rotation, gray, tmp_path):
    stored = gray[:2, :101, :151]
    clip = open_clip(save_video(tmp_path / "a.mov", stored, "png", "gray", rotation=rotation))
    upright = np.rot90(stored, rotation // 90, axes=(1, 2))
    assert clip.size == Size.of(upright[0])
    assert np.array_equal(clip.to_array(), upright)


def test_a_photographs_orientation_is_followed(gray, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    upright = open_clip(save_frames(tmp_path, gray[:1], "{}.jpg", exif=exif, quality=95)).to_array()
    assert np.abs(upright[0] - np.rot90(gray[0], -1).astype(int)).mean() < 3


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_variable_frame_rate_keeps_its_times(name, gray, tmp_path):
    times_s = np.cumsum([0, *[0.04, 0.04, 0.2, 0.9] * 9])
    clip = open_clip(save_video(tmp_path / name, gray[:37], times_s=times_s))
    assert [frame.time_s for frame in clip] == pytest.approx(times_s, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "frames", "last_s"),
    [("vtest.mp4", 795, 79.4), ("concourse_h264.avi", 341, 13.6), ("mmtracking_demo.mp4", 8, 2.33)],
)
def test_real_files(name, frames, last_s, shared_data):
    times_s = [frame.time_s for frame in open_clip(shared_data / "videos" / name)]
    assert len(times_s) == frames and (np.diff(times_s) > 0).all()
    assert times_s[-1] == pytest.approx(last_s, abs=0.03)


def test_a_wrong_frame_count_alone_is_no_fault(gray, tmp_path):
    path = save_video(tmp_path / "a.avi", gray, "mjpeg", "yuvj420p")
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.index(b"strh") + 40, 400)
    path.write_bytes(data)
    assert open_clip(path).expected_frames == 400
    assert len(list(open_clip(path))) == 40


def test_a_recording_may_begin_between_key_frames(gray, tmp_path):
    path = save_video(tmp_path / "a.ts", gray, options={"g": "10"})
    last = open_clip(path).to_array()[10:]
    data = path.read_bytes()
    path.write_bytes(data[len(data) // 1880 * 188 :])
    assert np.array_equal(open_clip(path).to_array(), last)
    assert np.array_equal(open_clip(path, start_s=1.5).to_array(), last[15:])


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_sound_that_outlasts_the_pictures_is_no_fault(name, gray, tmp_path):
    assert len(list(open_clip(save_video(tmp_path / name, gray, sound_s=8)))) == 40


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.mp4", b"", "empty"),
        ("a.mp4", b"no video here", "not a video"),
        ("a.txt", b"FFmpeg would play this as a film.\n" * 300, "not a video"),
        ("a.png", b"", "folder of frames"),
    ],
)
def test_files_that_are_no_video(name, data, cause, tmp_path):
    (tmp_path / name).write_bytes(data)
    assert cause in error_of(tmp_path / name)[0]


def test_a_playlist_is_not_followed(gray, tmp_path):
    save_video(tmp_path / "real.mp4", gray[:2])
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile real.mp4\n", encoding="utf-8")
    assert "not a video" in error_of(tmp_path / "list.mp4")[0]


def test_times_past_the_end(gray, tmp_path):
    for path in save_video(tmp_path / "a.mp4", gray), save_frames(tmp_path / "f", gray[:3]):
        assert "no frames at the times" in error_of(path, start_s=60)[0]


@pytest.mark.parametrize("name", ["a.mp4", "a.ts"])
def test_4k_is_read_and_more_is_refused(name, tmp_path):
    def flat(width, height):
        return save_video(
            tmp_path / name, np.full((1, height, width), 90, np.uint8), options={"preset": "ultrafast"}
        )

    assert open_clip(flat(4096, 2160)).to_array(Size(64, 36)) == pytest.approx(90, abs=1)
    assert "limit" in error_of(flat(4800, 3200))[0]


@pytest.mark.filterwarnings("ignore:Image size")
@pytest.mark.parametrize("side", [5000, 10_000, 60_000])
def test_a_huge_picture_is_refused_on_its_header_alone(side, gray, tmp_path):
    file = save_frames(tmp_path, gray[:1]) / "frame0.png"
    data = file.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    file.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    assert "limit" in error_of(tmp_path)[0]


def test_natural_order_strays_and_frame_rate(tmp_path):
    for level, name in enumerate(["frame1.png", "Frame2.PNG", "frame10.bmp", "FRAME100.tif"]):
        Image.new("L", (8, 8), level).save(tmp_path / name)
    for stray in ".DS_Store", "._frame1.png", "notes.txt", "Thumbs.db":
        (tmp_path / stray).write_bytes(b"stray")
    clip = open_clip(tmp_path, fps=25)
    assert [(frame.gray()[0, 0], frame.time_s) for frame in clip] == [(n, n / 25) for n in range(4)]


@pytest.mark.parametrize("name", ["{}.png", "{}.tif", "{}.jpg"])
def test_a_folder_is_read_past_damage_and_a_change_of_size(name, gray, tmp_path, capfd):
    assert "no PNG" in error_of(tmp_path)[0]
    save_frames(tmp_path, [*gray[:4], gray[4, ::2, ::2], gray[5]], name)
    for damaged in 0, 2:
        cut_short(tmp_path / name.format(damaged))
    with pytest.warns(CrowdanomWarning, match=r"damaged: frame 0 \(0:00.0, 0\..*frame 2 \(0:00.2, 2\."):
        frames = list(open_clip(tmp_path))
    assert [(frame.number, frame.damaged) for frame in frames] == [(n, n in (0, 2)) for n in range(6)]
    assert np.abs(frames[4].gray() - gray[4].astype(int)).mean() < 10
    assert capfd.readouterr().err == ""


def test_a_dangling_link_is_a_stray_at_the_ends_and_a_lost_frame_between(gray, tmp_path):
    save_frames(tmp_path, gray[:5], "{}.jpg")
    (tmp_path / "2.jpg").unlink()
    for name in "-first.jpg", "2.jpg", "lastsnap.jpg":
        (tmp_path / name).symlink_to("gone")
    frames = open_clip(tmp_path).read([])
    assert [(frame.number, frame.damaged) for frame in frames] == [(n, n == 2) for n in range(5)]


def test_a_start_time_counts_pages(gray, tmp_path):
    for index, pages in enumerate(np.split(gray, [3, 4, 20])):
        save_pages(tmp_path / f"{index}.tif", pages)
    assert np.array_equal(open_clip(tmp_path, start_s=1, end_s=2.5).to_array(), gray[10:25])


def test_ucsds_damaged_frame_keeps_its_place(real_data):
    with pytest.warns(CrowdanomWarning, match="^Test017: Lost or damaged: frame 141 "):
        pixels = open_clip(next(real_data.glob("*/UCSDped1/Test/Test017"))).to_array()
    assert len(pixels) == 200 and np.array_equal(pixels[141], pixels[140])


def test_finding_inputs(tmp_path):
    names = [
        "cam10.mp4",
        "cam2.AVI",
        "cam2.jpg",
        ".hidden.mp4",
        "notes.txt",
        "out/a/annotated.mp4",
        "out/a/scores.csv",
        "out/a/detect.json",
    ]
    for name in [*names, *(f"Test/{clip}/{n}.tif" for clip in ("Test001", "Test001_gt") for n in range(3))]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    clip, masks = tmp_path / "Test/Test001", tmp_path / "Test/Test001_gt"
    passed_over = []
    found = find_inputs([tmp_path, clip], passed_over)
    assert found == [Input(tmp_path / "cam2.AVI"), Input(tmp_path / "cam10.mp4"), Input(clip)]
    assert passed_over == [tmp_path / "notes.txt", tmp_path / "cam2.jpg"]
    for name in "map1.png", "map2.png":
        (tmp_path / "Test" / name).touch()
    with pytest.warns(CrowdanomWarning, match="2 files passed over.*map1.png, map2.png"):
        assert find_inputs([tmp_path / "Test"]) == [Input(clip)]
    assert find_inputs([clip, masks]) == [Input(clip)]


def test_arrays_are_taken_as_they_arrive_from_one_buffer():
    buffer = np.zeros((4, 4), np.uint8)

    def camera():
        while True:
            buffer[:] += 1
            yield buffer

    frames = as_frames(camera(), fps=5)
    first, second = next(frames), next(frames)
    assert (first.gray()[0, 0], second.gray()[0, 0], second.time_s, buffer[0, 0]) == (1, 2, 0.2, 2)


@pytest.mark.parametrize("frame", [np.zeros(5, np.uint8), np.full((4, 4), 200.0), np.full((4, 4), np.nan)])
def test_arrays_that_are_no_frames(frame):
    with pytest.raises(CrowdanomError, match="A frame must be"):
        next(as_frames([frame]))


def test_the_fast_shrink_is_close_to_the_plain_one(gray):
    large = cv2.resize(gray[0], (1920, 1080))
    plain = cv2.resize(large, (262, 147), interpolation=cv2.INTER_AREA)
    assert np.abs(resize(large, Size(262, 147)) - plain.astype(int)).mean() < 1
