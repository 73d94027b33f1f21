"""Still pictures, from a file or an array, as 8-bit grey or RGB."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import imagecodecs
import numpy as np
from PIL import Image, ImageOps, TiffImagePlugin  # noqa: F401 (or Pillow loads every plugin to find it)

from crowdanom_utils.errors import CrowdanomError, CrowdanomWarning
from crowdanom_utils.footage.clip import SIZE_LIMITS, check_size
from crowdanom_utils.imaging.arrays import Pixels, Size

PICTURE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp"})
_TIFF = (".tif", ".tiff")
_DAMAGED = "the picture is damaged, or is no picture"


def as_pixels(array: np.ndarray) -> Pixels:
    """Bring (height, width[, 1 to 4 channels]) of uint8, uint16 or floats in 0-1 to 8-bit grey or RGB."""
    if array.ndim == 3 and array.shape[2] in (1, 2, 3, 4):
        array = array[..., 0] if array.shape[2] < 3 else array[..., :3]
    elif array.ndim != 2:
        raise CrowdanomError(f"A frame must be (height, width) or (height, width, 3), not {array.shape}.")
    if array.size == 0:
        raise CrowdanomError(f"A frame of shape {array.shape} has no pixels.")
    if array.dtype.kind == "u" and array.itemsize <= 2:
        return np.ascontiguousarray(array >> 8 if array.itemsize == 2 else array, dtype=np.uint8)
    if array.dtype.kind in "fb" and array.min() >= 0 and array.max() <= 1:
        return np.rint(array * 255.0).astype(np.uint8, order="C")
    raise CrowdanomError(
        f"A frame must be uint8, uint16 or floats in 0-1, not {array.dtype} in {array.min()}-{array.max()}."
    )


def read_pictures(path: Path) -> Iterator[Pixels]:
    """The pages of a picture file, upright, as (height, width) grey or (height, width, 3) RGB."""
    return map(as_pixels, _stored_pages(path))


def count_pages(path: Path) -> int:
    """A damaged file counts as one picture."""
    if path.suffix.lower() in _TIFF:
        with suppress(CrowdanomError), _opened(path) as image:
            return getattr(image, "n_frames", 1)
    return 1


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """Pillow does the reading because it raises on damage, where OpenCV returns a garbled picture."""
    try:
        # Given a name in place of a file, Pillow scrambles an uncompressed TIFF that lies on its side.
        with path.open("rb") as file, Image.open(file, formats=("PNG", "JPEG", "BMP", "TIFF")) as image:
            yield image
    except Image.DecompressionBombError:
        raise CrowdanomError(f"{path}: the picture passes the limit of {SIZE_LIMITS}.") from None
    except (OSError, SyntaxError, ValueError, TypeError, EOFError) as error:
        cause = getattr(error, "strerror", None) or _DAMAGED
        raise CrowdanomError(f"{path}: {cause}.") from error


def _stored_pages(path: Path) -> Iterator[np.ndarray]:
    with _opened(path) as image:
        for page in range(image.n_frames if image.format == "TIFF" else 1):
            image.seek(page)
            check_size(Size(*image.size), path)
            deep_colour = image.mode.startswith("RGB") and ";16" in str(image.tile[0].args)
            if deep_colour and image.format != "BMP":
                image.load()  # Pillow keeps only the top 8 bits, so here it just checks for damage.
                flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR
                _, pages = cv2.imdecodemulti(np.fromfile(path, np.uint8), flags, range=(page, page + 1))
                yield pages[0][..., ::-1]
            else:
                upright = ImageOps.exif_transpose(image)
                plain = upright.mode in ("L", "RGB", "F", "I") or upright.mode.startswith("I;16")
                yield np.asarray(upright if plain else upright.convert("RGBA"))


def reader_for(files: Sequence[Path]) -> Callable[[Path], Iterable[Pixels]]:
    """The way to read `files`, which are one clip's frames. The first of them must be sound."""
    expected = next(_stored_pages(files[0]))
    if expected.itemsize == 2:
        return partial(_read_deep, bits=_bits_in_use(files))
    if files[0].suffix.lower() not in _TIFF or expected.dtype != np.uint8 or expected.ndim != 2:
        return read_pictures

    def read_tiff(path: Path) -> Iterable[Pixels]:
        """libtiff alone takes half of Pillow's time, but knows nothing of palettes or orientation."""
        try:
            # Given the array to fill, it refuses any other size, depth or number of pages before allocating.
            with path.open("rb", buffering=0) as file:
                return [imagecodecs.tiff_decode(file.read(), index=None, out=np.empty_like(expected))]
        except imagecodecs.TiffError as error:
            if path.suffix.lower() == files[0].suffix.lower() and path != files[0]:
                raise CrowdanomError(f"{path}: {_DAMAGED}.") from error
        except (OSError, ValueError, IndexError):
            pass
        return read_pictures(path)

    return read_tiff if np.array_equal(next(iter(read_tiff(files[0]))), expected) else read_pictures


def _bits_in_use(files: Sequence[Path]) -> int:
    """Cameras put 8 to 12 bits into 16-bit files, and the top byte of those would be all but black."""
    brightest = 0
    for file in files[:: max(1, len(files) // 8)]:
        with suppress(CrowdanomError):  # It will be reported in its turn.
            brightest = max(brightest, int(next(_stored_pages(file)).max()))
    return next((bits for bits in (8, 12) if 0 < brightest < 2**bits), 16)


def _read_deep(path: Path, *, bits: int) -> Iterator[Pixels]:
    for array in _stored_pages(path):
        if bits < 16 and array.dtype.kind == "u" and array.itemsize == 2:
            if array.max() >> bits:
                message = (
                    f"{path.parent.name}: taken for {bits}-bit footage, so brighter pixels count as white."
                )
                warnings.warn(message, CrowdanomWarning, stacklevel=2)
            array = np.minimum(array, 2**bits - 1) << (16 - bits)
        yield as_pixels(array)
