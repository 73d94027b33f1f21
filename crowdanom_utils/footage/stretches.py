"""Cutting normal footage into a part to learn from and a part to check on."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import TypeVar

T = TypeVar("T")
FOLDS = 4


def held_out_splits(
    stretches: Sequence[Sequence[T]], folds: int
) -> Iterator[tuple[list[Sequence[T]], list[Sequence[T]]]]:
    """Yield (kept, held out) for each of `folds` equal parts of the footage, in order.

    The parts are unbroken runs of time. Frames drawn at random would put the same walker on both sides.
    """
    starts = [0, *accumulate(len(stretch) for stretch in stretches)]

    def between(first: int, stop: int) -> list[Sequence[T]]:
        parts = (
            stretch[max(first - start, 0) : max(stop - start, 0)]
            for stretch, start in zip(stretches, starts, strict=False)
        )
        return [part for part in parts if len(part)]

    total = starts[-1]
    for fold in range(folds):
        first, stop = total * fold // folds, total * (fold + 1) // folds
        if 0 < stop - first < total:
            yield between(0, first) + between(stop, total), between(first, stop)
