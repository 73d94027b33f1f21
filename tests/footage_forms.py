"""Writers of test footage in the forms that users bring."""

import shutil
import subprocess
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image


def save_frames(folder, pixels, name="frame{}.png", **options):
    folder.mkdir(parents=True, exist_ok=True)
    for index, picture in enumerate(pixels):
        Image.fromarray(picture).save(folder / name.format(index), **options)
    return folder


def save_video(
    path,
    pixels,
    codec="libx264",
    layout="yuv420p",
    *,
    times_s=None,
    rotation=0,
    options=None,
    muxer=None,
    sound_s=0,
):
    """Encode grey, RGB or 16-bit grey frames, ten a second unless `times_s` says otherwise."""
    path.parent.mkdir(parents=True, exist_ok=True)
    fast = {
        "libx264": {"preset": "veryfast"},
        "libx265": {"preset": "ultrafast", "x265-params": "log-level=none"},
    }
    with av.open(str(path), "w", options=muxer or {}) as container:
        stream = container.add_stream(codec, rate=10, options=fast.get(codec, {}) | (options or {}))
        stream.codec_context.height, stream.codec_context.width = pixels[0].shape[:2]
        stream.codec_context.pix_fmt = layout
        tick_s = Fraction(1, 10 if times_s is None else 1000)
        stream.codec_context.time_base = tick_s
        if rotation:
            pytest.importorskip("av", minversion="18", reason="older PyAV cannot write a rotation")
            stream.set_display_rotation(rotation)
        if sound_s:
            sound = container.add_stream("aac", rate=8000, layout="mono")
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound_s), "f4"), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux(sound.encode(silence) + sound.encode(None))
        for index, picture in enumerate(pixels):
            source = "rgb24" if picture.ndim == 3 else "gray16le" if picture.itemsize == 2 else "gray"
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format=source)
            if layout == "yuv420p" and source == "gray":
                frame = frame.reformat(format="rgb24")
            frame.pts = index if times_s is None else round(times_s[index] * 1000)
            frame.time_base = tick_s
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def ffmpeg(*arguments, program="ffmpeg"):
    """Run one of FFmpeg's own commands, and return what it prints. The last argument is the file."""
    if shutil.which(program) is None:
        pytest.skip(f"{program} is not on the PATH")
    *options, file = arguments
    words = [word for each in options for word in (each.split() if isinstance(each, str) else [each])]
    line = [program, "-v", "error", *(["-nostdin", "-y"] if program == "ffmpeg" else []), *words, file]
    return subprocess.run(line, stdout=subprocess.PIPE, check=True).stdout


def cut_short(path, share=0.6):
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * share)])
    return path
