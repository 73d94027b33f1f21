"""A decoded video picture as a frame: upright, and with the grey levels that an image file would have."""

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from crowdanom_utils.footage.clip import Frame
from crowdanom_utils.footage.timestamps import Slot
from crowdanom_utils.imaging.arrays import Pixels, Size, resize


class Display:
    """How a player shows a track: turned and mirrored by its display matrix, at its first frame's size."""

    def __init__(self, first: av.VideoFrame) -> None:
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        self.transposed = abs(b) > abs(a)
        across, down = (c, b) if self.transposed else (a, d)
        self._flips = np.s_[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1]
        self.size = self.stored(Size(first.width, first.height))
        self.converter = VideoReformatter()

    def stored(self, size: Size) -> Size:
        """An upright picture's size as the file has it, and the other way round."""
        return Size(size.height, size.width) if self.transposed else size

    def upright(self, pixels: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray((pixels.swapaxes(0, 1) if self.transposed else pixels)[self._flips])


class VideoFrame(Frame):
    """A decoded picture that is converted only when someone looks at it."""

    def __init__(self, picture: av.VideoFrame, slot: Slot, display: Display, *, damaged: bool) -> None:
        self._picture, self._display = picture, display
        self.number, self.time_s, self.size, self.damaged = slot.number, slot.time_s, display.size, damaged

    def _gray(self, size: Size) -> Pixels:
        return self._display.upright(resize(_gray_levels(self._picture), self._display.stored(size)))

    def rgb(self, size: Size | None = None) -> Pixels:
        width, height = self._display.stored(size or self.size)
        picture = self._display.converter.reformat(
            self._picture, width, height, "rgb24", interpolation="AREA"
        )
        return self._display.upright(picture.to_ndarray()).copy()


def _gray_levels(picture: av.VideoFrame) -> np.ndarray:
    """Grey levels in 0-255, equal to those of the same picture in an image file."""
    layout, plane = picture.format, picture.planes[0]
    if layout.is_rgb or layout.has_palette:
        return cv2.cvtColor(picture.to_ndarray(format="rgb24"), cv2.COLOR_RGB2GRAY)
    if not layout.name.startswith(("gray", "yuv", "nv")) or layout.name.endswith(("be", "f32le", "f16le")):
        return picture.to_ndarray(format="gray")
    # The first plane is the grey picture already, and can be used where it lies.
    extra_bits = layout.components[0].bits - 8
    levels = np.frombuffer(plane, "<u2" if extra_bits else "u1")  # type: ignore[call-overload]
    luma = levels.reshape(plane.height, -1)[:, : plane.width]
    if picture.color_range == ColorRange.JPEG or layout.name.startswith(("gray", "yuvj")):
        return np.ascontiguousarray(luma >> extra_bits if extra_bits else luma, dtype=np.uint8)
    # Video keeps black at 16 and white at 235. This stretch is twice as fast as a look-up table.
    return cv2.addWeighted(luma, 255 / 219 / 2**extra_bits, luma, 0, -16 * 255 / 219, dtype=cv2.CV_8U)
