"""A video file as a clip, decoded by FFmpeg through PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from math import inf
from pathlib import Path

import av
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from crowdanom_utils.errors import CrowdanomError
from crowdanom_utils.footage.clip import (
    DEFAULT_FPS,
    MAX_PIXELS,
    SIZE_LIMITS,
    TIME_SLACK_S,
    Clip,
    Frame,
    check_same_size,
    check_size,
)
from crowdanom_utils.footage.timestamps import REORDER_FRAMES, in_order, unwrapped
from crowdanom_utils.footage.video_frame import VideoFrame, turned
from crowdanom_utils.imaging.arrays import Size

# Left to itself FFmpeg also plays text files as video, and follows playlists to other files and hosts.
_CONTAINERS = "mov,avi,matroska,mpegts,mpeg,flv,asf,ogg,nut,mxf,dhav,yuv4mpegpipe,h264,hevc,mjpeg"
# Decoders pad each row, and count the padding.
_DECODER_LIMIT = {"max_pixels": str(MAX_PIXELS * 21 // 20)}
_SPARE_BYTES = 40_000_000
_DAMAGED = "the data is truncated or damaged"


class VideoClip(Clip):
    """The frames of a video file from `start_s` up to `end_s`, upright, timed from the file's first frame.

    Iterating raises `CrowdanomError` after the last good frame if the file is damaged or ends early.
    """

    def __init__(
        self, path: str | Path, *, name: str | None = None, start_s: float = 0.0, end_s: float = inf
    ) -> None:
        self.path = Path(path)
        self.name = name or self.path.stem
        self.start_s, self.end_s = start_s, end_s
        with self._opened() as (container, stream):
            self.fps = float(stream.guessed_rate or stream.average_rate or DEFAULT_FPS)
            duration_s = _declared_end_s(container, stream) - (container.start_time or 0) / av.time_base
            first = next(_decoded(container, stream, []), None)
            if first is None:
                raise CrowdanomError(f"{self.path}: no frame can be decoded; it is truncated or damaged.")
            self._stored_size = Size(first.width, first.height)
            self._frame_bytes = sum(plane.buffer_size for plane in first.planes)
            self._origin_s = first.time or 0.0
            self._turn_degrees = round(first.rotation / 90) % 4 * 90
        check_size(self._stored_size, self.path)
        self.size = turned(self._stored_size, self._turn_degrees)
        self.expected_frames = max(round((min(end_s, duration_s) - start_s) * self.fps), 0) or None
        self._skipped_packets = 0
        if start_s > 0:
            self._skip_to_start()

    def __iter__(self) -> Iterator[Frame]:
        faults: list[str] = []
        time_s, yielded, converter = 0.0, False, VideoReformatter()
        with self._opened() as (container, stream):
            stream.thread_type = "AUTO"
            # More threads than cores keep the decoder busy while a frame is scored. But each thread, and
            # each place in the sorting window, holds a frame, and at 4K those soon pass the memory budget.
            spare_frames = _SPARE_BYTES // self._frame_bytes
            stream.thread_count = min(max(spare_frames, 2), 8)
            window = min(max(spare_frames - 2, 1), REORDER_FRAMES)
            pictures = _decoded(container, stream, faults, self._skipped_packets)
            # Not `p.time`: in PyAV 17 a picture that is flushed after a fault has no time base.
            tick_s = stream.time_base or 0
            stamped = (
                (p, None if p.pts is None else float(p.pts * tick_s) - self._origin_s) for p in pictures
            )
            for picture, time_s in in_order(stamped, 1 / self.fps, window=window):
                if time_s >= self.end_s - TIME_SLACK_S:
                    faults.clear()
                    break
                check_same_size(Size(picture.width, picture.height), self._stored_size, self.path)
                if time_s >= self.start_s - TIME_SLACK_S or not self.start_s:
                    yielded = True
                    yield VideoFrame(picture, time_s, self.size, self._turn_degrees, converter)
        if faults:
            raise CrowdanomError(f"{self.path}: breaks off after {time_s:.1f} s: {faults[0]}.")
        if not yielded:
            raise CrowdanomError(f"{self.path}: no frames at the times chosen.")

    @contextmanager
    def _opened(self) -> Iterator[tuple[InputContainer, av.VideoStream]]:
        if not self.path.is_file():
            raise CrowdanomError(f"{self.path}: no such file.")
        if self.path.stat().st_size == 0:
            raise CrowdanomError(f"{self.path}: the file is empty.")
        options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "file", **_DECODER_LIMIT}
        try:
            container = av.open(f"file:{self.path}", options=options)
        except PermissionError as error:
            raise CrowdanomError(f"{self.path}: {error.strerror}.") from error
        except av.FFmpegError as error:
            raise CrowdanomError(
                f"{self.path}: not a video, or truncated so that it cannot be opened."
            ) from error
        with container:
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
                raise CrowdanomError(f"{self.path}: holds no video that can be decoded.")
            check_size(Size(stream.width, stream.height), self.path)
            if not stream.width:
                raise CrowdanomError(
                    f"{self.path}: truncated, or its frames pass the limit of {SIZE_LIMITS}."
                )
            stream.codec_context.options = dict(_DECODER_LIMIT)
            yield container, stream

    def _skip_to_start(self) -> None:
        """Count the frames before `start_s`, and the packets before the key frame that leads up to it.

        Reading packets without decoding them is fast, and unlike seeking it keeps count of the frames.
        """
        first_s = None
        with self._opened() as (container, stream), suppress(av.FFmpegError):  # Decoding will report it.
            stamped = (
                ((index, packet), _packet_time_s(packet))
                for index, packet in enumerate(container.demux(stream))
                if packet.size and not packet.is_discard
            )
            for (index, packet), clock_s in unwrapped(stamped, 1 / self.fps):
                if first_s is None and not packet.is_keyframe:
                    continue
                first_s = clock_s if first_s is None else first_s
                time_s = clock_s - first_s
                if time_s > self.start_s + 2 * REORDER_FRAMES / self.fps:
                    break
                self.first_frame += 0 <= time_s < self.start_s - TIME_SLACK_S
                if packet.is_keyframe and packet.pts is not None and 0 < time_s <= self.start_s:
                    self._skipped_packets = index
                    self._origin_s = packet.pts * float(packet.time_base) - time_s


def _packet_time_s(packet: av.Packet) -> float | None:
    stamp = packet.dts if packet.pts is None else packet.pts
    return None if stamp is None else stamp * float(packet.time_base)


def _declared_end_s(container: InputContainer, stream: av.VideoStream) -> float:
    """When the header says that the file ends, on the packets' clock; 0 if it does not say."""
    if container.format.name == "avi" and (stream.duration or 0) < stream.frames:
        # FFmpeg scales the duration down if the file has fewer bytes than its header says.
        return float(stream.frames * (stream.time_base or 0))
    if not container.duration:
        return 0.0
    start = 0 if "matroska" in container.format.name else container.start_time or 0
    return (start + container.duration) / av.time_base


def _decoded(
    container: InputContainer, stream: av.VideoStream, faults: list[str], skipped_packets: int = 0
) -> Iterator[av.VideoFrame]:
    """Yield pictures up to the end or the first damage, which is described in `faults`."""
    started, reached_s = False, 0.0
    # MPEG-TS also marks the harmless seam between two joined recordings as corrupt.
    marks_are_damage = container.format.name != "mpegts"
    try:
        for _ in islice(container.demux(stream), skipped_packets):
            pass
        # Sound counts too: a file whose sound outlasts its pictures has not ended early.
        for packet in container.demux():
            if (time_s := _packet_time_s(packet)) is not None:
                reached_s = max(reached_s, time_s + (packet.duration or 0) * float(packet.time_base))
            if packet.stream.index != stream.index:
                continue
            if packet.is_corrupt and marks_are_damage:
                faults.append(_DAMAGED)
            try:
                pictures = stream.decode(None if faults else packet)
            except av.InvalidDataError:
                if started:
                    raise
                continue  # A recording may begin between key frames.
            for picture in pictures:
                if picture.is_corrupt:
                    faults.append("a frame is damaged")
                    return
                started = True
                yield picture
            if faults:
                return
    except av.FFmpegError:
        faults.append(_DAMAGED)
        return
    missing_s = _declared_end_s(container, stream) - reached_s
    if container.format.name == "avi" and stream.duration == stream.frames:
        return  # All its bytes are there, and an AVI's duration is only its frame count, which may be wrong.
    if reached_s and missing_s > max(0.5, 5 / float(stream.guessed_rate or DEFAULT_FPS)):
        faults.append(f"truncated, {missing_s:.1f} s short of its stated length")
