"""H.264 video that any browser plays."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import cv2

from crowdanom_utils.files import written_whole
from crowdanom_utils.footage.clip import DEFAULT_FPS, Frame
from crowdanom_utils.imaging.arrays import Size

_TICK_S = Fraction(1, 90_000)


def write_video(path: Path, frames: Iterable[Frame], *, fps: float = DEFAULT_FPS, crf: int = 20) -> None:
    """Write frames as an H.264 MP4 with their own times, counted from the first. `crf` is x264's."""
    with (
        written_whole(path) as scratch,
        av.open(f"file:{scratch}", "w", format="mp4", options={"movflags": "+faststart"}) as container,
    ):
        # Without look-ahead or B-frames the encoder holds few frames, which matters beside a 4K decoder.
        options = {"preset": "veryfast", "crf": str(crf), "tune": "zerolatency", "threads": "2"}
        stream = container.add_stream("libx264", rate=Fraction(fps).limit_denominator(1001), options=options)
        assert isinstance(stream, av.VideoStream)
        frames = iter(frames)
        first = next(frames)
        # Browsers play 4:2:0 colour alone, and that needs even sides.
        encoder = stream.codec_context
        encoder.width, encoder.height = size = Size(*(side + side % 2 for side in first.size))
        encoder.pix_fmt = "yuv420p"
        stream.time_base = encoder.time_base = _TICK_S
        encoder.colorspace = 6  # BT.601, as converted below; players would guess BT.709 for HD.
        tick = -1
        for frame in chain([first], frames):
            planes = cv2.cvtColor(frame.rgb(size), cv2.COLOR_RGB2YUV_I420)
            picture = av.VideoFrame.from_ndarray(planes, format="yuv420p")  # type: ignore[arg-type]
            picture.pts = tick = max(tick + 1, round((frame.time_s - first.time_s) / _TICK_S))
            picture.time_base = _TICK_S
            container.mux(stream.encode(picture))
        container.mux(stream.encode(None))
