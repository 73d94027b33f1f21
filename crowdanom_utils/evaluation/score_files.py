"""Anyone's per-frame scores as CSV files. Rows that do not line up with the clips' frames are refused."""

import csv
import gzip
import math
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from crowdanom_utils.errors import CrowdanomError
from crowdanom_utils.evaluation.roc import NEVER
from crowdanom_utils.files import written_whole
from crowdanom_utils.imaging.arrays import Floats, Size
from crowdanom_utils.imaging.regions import Box, Detection, Region

MAX_TITLE_LINES = 20
_IN_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([,'’\s]\d{3})+(\.\d*)?")
_SWAP_MARKS = str.maketrans(",.", ".,")


@dataclass(frozen=True)
class Layout:
    """How a CSV file of scores is laid out. Each field is an option of `crowdanom evaluate`."""

    clip_column: str = "clip"
    frame_column: str = "frame"
    score_column: str = "score"
    count_from: int = 0
    absent_first: int = 0
    decimal_comma: bool = False


class Columns(NamedTuple):
    """Some columns of a CSV file, as text, less its blank rows."""

    places: list[str]
    """Each row's "FILE, line N"."""
    texts: dict[str, list[str]]
    delimiter: str

    def numbers(self, column: str, *, decimal_comma: bool = False) -> list[float]:
        """A column's finite numbers, under the one decimal mark that reads them all."""
        texts = self.texts[column]
        point, comma = (
            [_number(t) for t in each] for each in (texts, [t.translate(_SWAP_MARKS) for t in texts])
        )
        if not decimal_comma and (marked := next((text for text in texts if "," in text), None)):
            faults_with_point, faults_with_comma = np.isnan([point, comma]).sum(axis=1)
            if faults_with_point == faults_with_comma == 0 and self.delimiter != ";":
                raise CrowdanomError(
                    f"{self.places[texts.index(marked)]}: {column} is {marked!r}. If its comma is a decimal "
                    "mark, add --decimal-comma; if not, save the numbers without it."
                )
            decimal_comma = faults_with_comma <= faults_with_point
        numbers, others = (comma, point) if decimal_comma else (point, comma)
        for place, text, number, other in zip(self.places, texts, numbers, others, strict=True):
            if math.isnan(number):
                mark = "comma" if decimal_comma else "point"
                fault = (
                    "is not a finite number" if math.isnan(other) else f"lacks the column's decimal {mark}"
                )
                raise CrowdanomError(f"{place}: {column} is {text!r}, which {fault}.")
        return numbers


def read_columns(path: Path, columns: Sequence[str], *, max_rows: int | None = None) -> Columns:
    """The header is the first line that names all the `columns`, so a title may stand above it."""
    try:
        opener = gzip.open if path.suffix == ".gz" else open
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            opening = list(islice(file, MAX_TITLE_LINES))
            wanted = {column.casefold() for column in columns}
            skipped = next((n for n, line in enumerate(opening) if wanted <= set(_header(line)[0])), 0)
            header, delimiter = _header("".join(opening[skipped : skipped + 1]))
            places = {column: _place_of(column, header, path) for column in columns}
            found = Columns([], {column: [] for column in columns}, delimiter)
            reader = csv.reader(
                chain(opening[skipped + 1 :], file), delimiter=delimiter, skipinitialspace=True
            )
            for row in islice((row for row in reader if "".join(row).strip()), max_rows):
                found.places.append(f"{path}, line {skipped + 1 + reader.line_num}")
                if len(row) <= max(places.values()) or "".join(row[len(header) :]).strip():
                    raise CrowdanomError(
                        f"{found.places[-1]} has {len(row)} values for {len(header)} columns."
                    )
                for column, place in places.items():
                    found.texts[column].append(row[place].strip())
            return found
    except (UnicodeDecodeError, csv.Error, gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise CrowdanomError(
            f'{path} is not a CSV file in UTF-8 ({error}). Save it as "CSV UTF-8".'
        ) from None


def write_scores(path: Path, scores: Mapping[str, ArrayLike]) -> None:
    """Write each named clip's scores as gzipped clip, frame, score. Equal scores give equal bytes."""
    everything = np.concatenate(list(scores.values()), dtype=float)
    bound = 2 * np.abs(everything[np.isfinite(everything)]).max(initial=0) + 1  # For infinite scores.
    rows = [
        f"{name},{frame},{score:.9g}\n"
        for name, clip in scores.items()
        for frame, score in enumerate(np.clip(clip, -bound, bound))
    ]
    with written_whole(path) as scratch:
        scratch.write_bytes(gzip.compress("".join(["clip,frame,score\n", *rows]).encode(), mtime=0))


def read_scores(path: Path, frames: Mapping[str, int], layout: Layout) -> list[Floats]:
    """The scores of each clip in `frames`, which gives their lengths, from `layout.absent_first` on.

    Rows may come in any order. A clip is given by its name, or by its number from 0 or from 1: as all
    must be there, the numbers cannot be misread.
    """
    names, total = (layout.clip_column, layout.frame_column, layout.score_column), sum(frames.values())
    table = read_columns(path, names, max_rows=2 * total + 1)
    if len(table.places) > 2 * total:
        raise CrowdanomError(f"{path} has far more rows than the data set's {total} test frames.")
    numbers = [table.numbers(name, decimal_comma=layout.decimal_comma) for name in names[1:]]
    found: dict[str, dict[int, float]] = {}
    for place, clip, frame, score in zip(table.places, table.texts[names[0]], *numbers, strict=True):
        scores = found.setdefault(_clip_key(clip), {})
        if not frame.is_integer():
            raise CrowdanomError(f"{place}: frame {frame} is not a whole number.")
        if not clip:
            raise CrowdanomError(f"{place}: {layout.clip_column} is empty. Name the clip on every row.")
        if frame in scores:
            raise CrowdanomError(f"{place}: frame {frame:.0f} of clip {clip!r} has a score already.")
        scores[int(frame)] = score
    return [
        _in_order(found[key], frames[name], layout, f"{path}: {name}")
        for key, name in zip(_clip_keys(path, list(frames), found), frames, strict=True)
    ]


def read_detections(folder: Path, frames: int, size: Size) -> list[Detection]:
    """What `crowdanom detect` wrote for a clip of that length and size. A lost frame's score is NEVER."""
    if not (path := folder / "scores.csv").is_file():
        raise CrowdanomError(f"There is no {path}. Run detect on every test clip of the data set.")
    rows = [numbers for _, numbers in _rows_of_numbers(path, ("frame", "score"))]
    scores = {row[0]: row[1] for row in rows}
    if [frame for frame, _ in rows] != [n for n in range(frames) if n in scores or n in (0, frames - 1)]:
        raise CrowdanomError(
            f"{path} has {len(rows)} rows, but {folder.name} needs them for frames 0 to {frames - 1}, "
            "in order. Check --dataset, and run detect on the whole clip."
        )
    regions: list[list[Region]] = [[] for _ in range(frames)]
    columns = ("frame", *Box._fields, "score")
    for place, (frame, *sides, score) in _rows_of_numbers(folder / "regions.csv", columns):
        box = Box(*map(round, sides))
        if (
            frame not in scores
            or min(*box, size.width - box.x - box.width, size.height - box.y - box.height) < 0
        ):
            raise CrowdanomError(
                f"{place}: this region is not within {folder.name}, which is {frames} frames of "
                f"{size.width}x{size.height}. Run detect on the data set's own frames."
            )
        regions[int(frame)].append(Region(box, score))
    return [Detection(scores.get(frame, NEVER), tuple(found)) for frame, found in enumerate(regions)]


def _rows_of_numbers(path: Path, columns: Sequence[str]) -> Iterator[tuple[str, tuple[float, ...]]]:
    table = read_columns(path, columns)
    return zip(table.places, zip(*map(table.numbers, columns), strict=True), strict=True)


def _number(text: str) -> float:
    """A finite number with a decimal point, or else NaN."""
    try:
        number = float(re.sub(r"[,'’\s]", "", text) if _IN_THOUSANDS.fullmatch(text) else text)
    except ValueError:
        return math.nan
    return number if math.isfinite(number) else math.nan


def _header(line: str) -> tuple[list[str], str]:
    """Column names and their delimiter. numpy.savetxt writes a # before them."""
    delimiter = max(",;\t", key=line.count)
    names = next(csv.reader([line.lstrip("# ")], delimiter=delimiter, skipinitialspace=True))
    return [name.strip().casefold() for name in names], delimiter


def _place_of(column: str, header: list[str], path: Path) -> int:
    if header.count(column.casefold()) != 1:
        raise CrowdanomError(
            f"{path} needs one column named {column!r} in its header, which has {repr(header)[:200]}. "
            "Name others with --clip-column, --frame-column and --score-column."
        )
    return header.index(column.casefold())


def _clip_key(text: str) -> str:
    """The same key for "Test001" and "test001", and for "1", "01", "1.0" and "1,0"."""
    number = _number(text.replace(",", "."))
    return text.casefold() if math.isnan(number) else f"{number:g}"


def _clip_keys(path: Path, names: list[str], found: dict[str, dict[int, float]]) -> list[str]:
    numbered = ([str(first + index) for index in range(len(names))] for first in (1, 0))
    namings = [[_clip_key(name) for name in names], *numbered]
    keys = min(namings, key=lambda naming: len(found.keys() ^ naming))
    wanted = f"the data set has {len(names)} test clips, {names[0]} to {names[-1]} or 1 to {len(names)}"
    if unknown := [key for key in found if key not in keys]:
        raise CrowdanomError(f"{path} has rows for a clip {unknown[0]!r}, but {wanted}.")
    if missing := [name for key, name in zip(keys, names, strict=True) if key not in found]:
        raise CrowdanomError(f"{path} has no rows for {missing[0]}, and needs them for every clip: {wanted}.")
    return keys


def _in_order(scores: dict[int, float], frames: int, layout: Layout, where: str) -> Floats:
    wanted = range(layout.count_from + layout.absent_first, layout.count_from + frames)
    if scores.keys() == set(wanted):
        return np.array([scores[frame] for frame in wanted])
    first, last = min(scores), max(scores)
    if len(scores) != last - first + 1:
        gap = next(frame for frame in range(first, last) if frame not in scores)
        raise CrowdanomError(f"{where} has no row for frame {gap}. Give every frame a score.")
    count_from = last - frames + 1
    advice = "Check --dataset, and give every frame a score."
    if count_from in (0, 1) and first >= count_from:
        advice = f"If the file means that, use --count-from {count_from} --absent-first {first - count_from}."
    raise CrowdanomError(
        f"{where} has rows for frames {first} to {last}, "
        f"but needs {wanted.start} to {wanted.stop - 1}. {advice}"
    )
