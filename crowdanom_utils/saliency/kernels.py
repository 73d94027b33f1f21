"""The compiled inner loops, on contiguous float32 images of 128x128. Their callers check the shapes.

An image lies flat in eight strips of 16 columns, so that a strip fits the processor's nearest cache and each
of its rows is one vector. An FFT or a blur does the columns and transposes, twice. Numba's cache misses a
change in another file, so all that call each other are here.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from crowdanom_utils.imaging.arrays import Floats
from crowdanom_utils.imaging.compiled import compiled

SIDE = 128
AREA = SIDE * SIDE
LANES = 16
STRIP = SIDE * LANES
LEVELS = 256
# Far below the amplitude that one grey level in one pixel leaves; anything less is rounding error.
FAINTEST_AMPLITUDE = np.float32(1e-12)
TWIDDLES = np.exp(-2j * np.pi * np.outer(range(16), range(8)) / SIDE).astype(np.complex64).view(np.float32)

kernel = compiled(fastmath={"nnan", "ninf", "nsz"})
vector_code: Any = intrinsic  # Numba supplies the first argument, which a type checker cannot know


@kernel
def average_rows(image: np.ndarray) -> Floats:
    """Shrink a picture of any width to 128 rows by area. Its rows stay whole, and not in strips."""
    result, step = np.zeros((SIDE, image.shape[1]), np.float32), len(image) / SIDE
    for y in range(SIDE):
        for row in range(int(y * step), int(np.ceil((y + 1) * step))):
            share = np.float32((min(row + 1, (y + 1) * step) - max(row, y * step)) / step)
            for x in range(image.shape[1]):
                result[y, x] += share * np.float32(image[row, x])
    return result


@kernel
def differences(image: Floats, previous: Floats) -> Floats:
    """Ix, Iy and It, by rows and not in strips; at the border, the differences in space are one-sided."""
    result = np.empty((3, SIDE, SIDE), np.float32)
    for y in range(SIDE):
        row, above, below = image[y], max(y - 1, 0), min(y + 1, SIDE - 1)
        for x in range(SIDE - 2):
            result[0, y, x + 1] = (row[x + 2] - row[x]) * np.float32(0.5)
        result[0, y, 0], result[0, y, -1] = row[1] - row[0], row[-1] - row[-2]
        for x in range(SIDE):
            result[1, y, x] = (image[below, x] - image[above, x]) / np.float32(below - above)
            result[2, y, x] = row[x] - previous[y, x]
    return result


@kernel
def fft(parts: Floats, factors: Floats) -> Floats:
    """The FFTs of `factors` times two complex images. `parts` is (4, AREA): real, imaginary, real, ..."""
    spectrum, room, work = _aligned(4 * AREA).reshape(4, AREA), _aligned(2 * AREA), _aligned(2 * STRIP)
    for real in (0, 2):
        for x in range(0, SIDE, LANES):
            _fft_strip(room[x * LANES :], parts[real, x * SIDE :], work, TWIDDLES, factors[x * SIDE :], False)
        for x in range(0, SIDE, LANES):
            _fft_strip(spectrum[real, x * LANES :], room[x * SIDE :], work, TWIDDLES, None, False)
    return spectrum


@kernel
def fft_energy(parts: Floats, factors: Floats) -> Floats:
    """The sum of the squares of the four parts that `fft` would give, transposed."""
    energy, room, work = _aligned(AREA), _aligned(2 * AREA), _aligned(2 * STRIP)
    energy[:] = 0
    for real in (0, 2):
        for x in range(0, SIDE, LANES):
            _fft_strip(room[x * LANES :], parts[real, x * SIDE :], work, TWIDDLES, factors[x * SIDE :], False)
        for x in range(0, SIDE, LANES):
            _fft_strip(energy[x * SIDE :], room[x * SIDE :], work, TWIDDLES, None, True)
    return energy


@kernel
def take_amplitude(spectrum: Floats) -> Floats:
    """The amplitude A of an `fft`, which is left as the conjugate of F/A, divided by Eq. 3's √(MN)."""
    amplitude, flat = _aligned(AREA), spectrum.reshape(4 * AREA)
    for at in range(AREA):
        a, b, c, d = flat[at], flat[AREA + at], flat[2 * AREA + at], flat[3 * AREA + at]
        amplitude[at] = np.sqrt(a * a + b * b + c * c + d * d)
        gain = np.float32(1 / SIDE) / max(amplitude[at], FAINTEST_AMPLITUDE)
        flat[at], flat[2 * AREA + at] = a * gain, c * gain
        flat[AREA + at], flat[3 * AREA + at] = -b * gain, -d * gain
    return amplitude


@kernel
def convolve(image: Floats, taps: Floats) -> Floats:
    """Blur, with zeros outside. `taps` run from the middle outward, and each counts on both sides."""
    padded = _aligned(STRIP + 2 * len(taps) * LANES)
    padded[:] = 0
    inside = padded[len(taps) * LANES :]
    for _ in range(2):
        result = _aligned(AREA)
        for x in range(0, SIDE, LANES):
            strip = image[x * SIDE :]
            for at in range(STRIP):
                inside[at] = strip[at]
            _blur_strip(result[x * LANES :], inside, taps)
        image = result
    return image


@kernel
def histogram_entropy(values: Floats, low: float, high: float) -> float:
    """-Σ p·log2(p) over a flat array's histogram, with `low` to `high` rounded to 256 levels."""
    if high <= low:
        return 0.0
    gain = np.float32((LEVELS - 1) / (high - low))
    levels = np.empty(len(values), np.uint8)
    for index in range(len(values)):
        levels[index] = np.int32((values[index] - np.float32(low)) * gain + np.float32(0.5))
    # Neighbours mostly share a level; taking turns among four tallies keeps them from waiting on each other.
    tallies = np.zeros((4, LEVELS), np.int32)
    for index in range(len(levels)):
        tallies[index & 3, levels[index]] += 1
    bits = 0.0
    for level in range(LEVELS):
        share = (tallies[0, level] + tallies[1, level] + tallies[2, level] + tallies[3, level]) / len(values)
        if share:
            bits -= share * np.log2(share)
    return bits


@kernel
def _aligned(count: int) -> Floats:
    """An empty array that starts on a cache line, so that no row straddles two."""
    room = np.empty(count + LANES, np.float32)
    return room[LANES - np.int64(room.ctypes.data) % 64 // 4 :][:count]


@vector_code(prefer_literal=True)
def _fft_strip(_: Any, target: Any, strip: Any, work: Any, twiddles: Any, factors: Any, energy: Any) -> Any:
    """The FFTs of a complex strip's columns, after any `factors`. An imaginary part lies AREA further on.

    They go to `target` transposed; or with `energy`, their squared modulus is added to the strip `target`.
    """

    def generate(*details: Any) -> None:
        code = _Rows(*details)
        to, source, half, turns, *gains = code.arrays
        # Cooley-Tukey, with 128 = 8·16: sixteen transforms of 8 rows, then eight of 16.
        for row, kept, turn, *gain in code.loop(16, *((each, 1) for each in (source, half, turns, *gains))):
            rows = [[code.load(row, y), code.load(row, y + AREA // LANES)] for y in range(0, SIDE, 16)]
            for each in gain:
                rows = [[code.mul(part, code.load(each, 16 * y)) for part in z] for y, z in enumerate(rows)]
            for k, z in enumerate(code.dft(rows)):
                turned = code.times(z, code.repeat(turn, 2 * k), code.repeat(turn, 2 * k + 1))
                for part in range(2):
                    code.store(kept, 32 * k + 16 * part, turned[part])
        for kept, total in code.loop(8, (half, 32), (to, 1)):
            for k, z in enumerate(
                code.dft([[code.load(kept, y), code.load(kept, y + 16)] for y in range(16)])
            ):
                if energy.literal_value:
                    squares = code.add(*(code.mul(part, part) for part in z))
                    code.store(total, 8 * k, code.add(code.load(total, 8 * k), squares))
                else:
                    code.store(kept, k, z[0])
                    code.store(kept, k + 16, z[1])
        for kept, block in () if energy.literal_value else code.loop(8, (half, 2), (to, SIDE)):
            for part in range(2):
                rows = [code.load(kept, 32 * (y % 8) + y // 8 + 16 * part) for y in range(LANES)]
                code.store_transposed(block, part * AREA // LANES, rows)

    return types.void(target, strip, work, twiddles, factors, energy), generate


@vector_code
def _blur_strip(_: Any, target: Any, strip: Any, taps: Any) -> Any:
    """Blur the columns of a strip that has a margin of zeros on both sides, into `target`, transposed."""

    def generate(*details: Any) -> None:
        code = _Rows(*details)
        to, source, weights = code.arrays
        for block, middle in code.loop(8, (to, SIDE), (source, LANES)):
            totals = [cgutils.alloca_once_value(code.builder, _ROW(None)) for _ in range(LANES)]
            steps = (code.builder.bitcast(weights, _ROW.element.as_pointer()), 1), (middle, -1), (middle, 1)
            for tap, above, below in code.loop(code.counts[2], *steps):
                for y, total in enumerate(totals):
                    term = code.mul(code.repeat(tap, 0), code.add(code.load(above, y), code.load(below, y)))
                    code.store(total, 0, code.add(code.load(total, 0), term))
            code.store_transposed(block, 0, [code.load(total, 0) for total in totals])

    return types.void(target, strip, taps), generate


_ROW, _ORDER = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
_INDEX = ir.IntType(64)


class _Rows:
    """Writes LLVM code on a strip's rows, which stay in registers; Numba's own loops store every step.

    Arrays are indexed by rows, and a complex row is a pair.
    """

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        given = [pair for pair in zip(signature.args, arguments, strict=True) if hasattr(pair[0], "ndim")]
        arrays = [context.make_array(kind)(context, builder, value) for kind, value in given]
        self.builder, self.counts = builder, [each.nitems for each in arrays]
        self.arrays = [builder.bitcast(each.data, _ROW.as_pointer()) for each in arrays]
        steps, flags = (builder.fadd, builder.fsub, builder.fmul), ["contract", "nnan", "ninf", "nsz"]
        self.add, self.sub, self.mul = (partial(step, flags=flags) for step in steps)

    def loop(self, count: Any, *steps: tuple[Any, int]) -> Iterator[list[Any]]:
        """One loop of `count` rounds, in each of which every array moves on by its step."""
        with cgutils.for_range(self.builder, _INDEX(count) if isinstance(count, int) else count) as loop:
            yield [self.builder.gep(at, [self.builder.mul(loop.index, _INDEX(by))]) for at, by in steps]

    def load(self, array: Any, index: int) -> Any:
        return self.builder.load(self.builder.gep(array, [_INDEX(index)]), align=4)

    def store(self, array: Any, index: int, row: Any) -> None:
        self.builder.store(row, self.builder.gep(array, [_INDEX(index)]), align=4)

    def store_transposed(self, array: Any, start: int, rows: list[Any]) -> None:
        halves = [_ORDER([half + lane // 2 + lane % 2 * LANES for lane in range(LANES)]) for half in (0, 8)]
        for _ in range(4):  # Four perfect shuffles transpose 16x16 values.
            rows = [self.builder.shuffle_vector(*rows[y::8], half) for y in range(8) for half in halves]
        for index, row in enumerate(rows, start):
            self.store(array, index, row)

    def repeat(self, array: Any, index: int) -> Any:
        """A row of copies of one of an array's values."""
        value = self.load(self.builder.bitcast(array, _ROW.element.as_pointer()), index)
        row = self.builder.insert_element(_ROW(None), value, _INDEX(0))
        return self.builder.shuffle_vector(row, row, _ORDER(None))

    def times(self, z: Any, cos: Any, sin: Any) -> list[Any]:
        mul = self.mul
        return [self.sub(mul(z[0], cos), mul(z[1], sin)), self.add(mul(z[0], sin), mul(z[1], cos))]

    def dft(self, rows: list[Any]) -> list[Any]:
        """The radix-2 FFT of a few complex rows, unrolled. LLVM folds the exact zeros and ones away."""
        if len(rows) == 1:
            return rows
        turns = np.exp(-2j * np.pi * np.arange(len(rows) // 2) / len(rows)).round(12)
        even, odd = self.dft(rows[::2]), self.dft(rows[1::2])
        odd = [self.times(z, _ROW(w.real), _ROW(w.imag)) for z, w in zip(odd, turns, strict=True)]
        return [
            list(map(step, *pair)) for step in (self.add, self.sub) for pair in zip(even, odd, strict=True)
        ]
