"""Reading anyone's per-frame scores, and refusing rows that do not line up with a data set's frames."""

import csv
import gzip
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from crowdanom_utils.errors import CrowdanomError
from crowdanom_utils.evaluation.roc import Trials, scaled_to_unit
from crowdanom_utils.experiments.scoring import Evaluation, frame_trials, score_detections, score_trials
from crowdanom_utils.files import written_whole
from crowdanom_utils.footage.dataset import Dataset, LabelledClip
from crowdanom_utils.imaging.arrays import Floats
from crowdanom_utils.imaging.regions import Box, Detection, Region
from crowdanom_utils.review.record import Record

MAX_TITLE_LINES = 20


@dataclass(frozen=True)
class Layout:
    """How a CSV file of scores is laid out. Each field is an option of `crowdanom evaluate`."""

    clip_column: str = "clip"
    frame_column: str = "frame"
    score_column: str = "score"
    count_from: int = 0
    absent_first: int = 0
    decimal_comma: bool = False


def evaluate_csv(
    path: Path, dataset: Dataset, layout: Layout, *, negate: bool = False, scale_per_clip: bool = False
) -> Evaluation:
    """The frame-level criterion for a CSV file of scores. Absent first frames are left out, not filled in."""
    clips = [-scores if negate else scores for scores in read_scores(path, dataset, layout)]
    notes = []
    if scale_per_clip:
        clips = [scaled_to_unit(scores) for scores in clips]
        notes.append(
            "Each clip was scaled to 0-1 by itself, so these are not the figures of a live detector."
        )
    if layout.absent_first:
        notes.append(f"The first {layout.absent_first} frames of each clip are left out.")
    trials = [
        Trials.of_frames(scores, labelled.anomalous[layout.absent_first :])
        for scores, labelled in zip(clips, dataset.test, strict=True)
    ]
    return score_trials({"frame": trials}, notes=notes)


def evaluate_folder(folder: Path, dataset: Dataset) -> Evaluation:
    """Every criterion for the output of `crowdanom detect`, which has a subfolder for each test clip."""
    return score_detections(dataset, [_detections(folder / test.clip.name, test) for test in dataset.test])


def write_scores(path: Path, dataset: Dataset, scores: Sequence[ArrayLike]) -> None:
    """Write one array for each test clip as gzipped clip, frame, score. Equal scores give equal bytes."""
    frame_trials(dataset, scores)  # Refuses what does not line up with the frames.
    everything = np.concatenate(scores, dtype=float)
    finite = everything[np.isfinite(everything)]
    # An infinite score becomes a finite one of the same rank.
    bound = 2 * np.abs(finite).max(initial=0) + 1
    rows = [
        f"{test.clip.name},{frame},{score:.7g}\n"
        for test, clip in zip(dataset.test, scores, strict=True)
        for frame, score in enumerate(np.clip(clip, -bound, bound))
    ]
    with written_whole(path) as scratch:
        scratch.write_bytes(gzip.compress("".join(["clip,frame,score\n", *rows]).encode(), mtime=0))


def read_scores(path: Path, dataset: Dataset, layout: Layout) -> list[Floats]:
    """Each test clip's scores in order, from frame `layout.absent_first` to its last.

    Rows may come in any order. A clip is given by its name, or by its number from 0 or from 1: as all
    must be there, the numbers cannot be misread.
    """
    found: dict[str, dict[int, float]] = {}
    frames_in_all = sum(len(labelled.anomalous) for labelled in dataset.test)
    columns = (layout.clip_column, layout.frame_column, layout.score_column)
    for rows, (where, (clip, frame_text, score)) in enumerate(read_columns(path, columns), start=1):
        frame = read_number(frame_text, where, layout.frame_column, decimal_comma=layout.decimal_comma)
        if not frame.is_integer():
            raise CrowdanomError(f"{where}: frame {frame_text!r} is not a whole number.")
        if not clip:
            raise CrowdanomError(f"{where}: {layout.clip_column} is empty. Name the clip on every row.")
        scores = found.setdefault(_clip_key(clip), {})
        if frame in scores:
            raise CrowdanomError(f"{where}: frame {frame_text} of clip {clip!r} has a score already.")
        if rows > 2 * frames_in_all:
            raise CrowdanomError(
                f"{path} has far more rows than {dataset.name}'s {frames_in_all} test frames."
            )
        scores[int(frame)] = read_number(
            score, where, layout.score_column, decimal_comma=layout.decimal_comma
        )
    return [
        _in_order(found[key], len(labelled.anomalous), layout, f"{path}: {labelled.clip.name}")
        for key, labelled in zip(_clip_keys(path, dataset, found), dataset.test, strict=True)
    ]


def read_columns(path: Path, columns: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """For each row that is not blank, its place ("FILE, line N") and its text in the named columns.

    The header is the first line that names them all, so a title or comments may stand above it.
    """
    try:
        with (gzip.open if path.suffix == ".gz" else open)(
            path, "rt", encoding="utf-8-sig", newline=""
        ) as file:
            opening = list(islice(file, MAX_TITLE_LINES))
            skipped = next((n for n, line in enumerate(opening) if _names_all(line, columns)), 0)
            first = "".join(opening[skipped : skipped + 1])
            header = _header(first)
            places = [_place_of(column, header, path) for column in columns]
            reader = csv.reader(
                chain(opening[skipped + 1 :], file), delimiter=_delimiter(first), skipinitialspace=True
            )
            for row in reader:
                where = f"{path}, line {skipped + 1 + reader.line_num}"
                if not "".join(row).strip():
                    continue
                if len(row) <= max(places) or "".join(row[len(header) :]).strip():
                    raise CrowdanomError(f"{where} has {len(row)} values for {len(header)} columns.")
                yield where, [row[place].strip() for place in places]
    except (UnicodeDecodeError, csv.Error) as error:
        raise CrowdanomError(
            f'{path} is not a CSV file in UTF-8 ({error}). Save it as "CSV UTF-8".'
        ) from None


def read_number(text: str, where: str, column: str, *, decimal_comma: bool = False) -> float:
    """A finite number, or an error that names its place."""
    try:
        number = float(text.translate(str.maketrans(",.", ".,")) if decimal_comma else text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        hint = (
            " If its comma is a decimal mark, add --decimal-comma."
            if "," in text and not decimal_comma
            else ""
        )
        raise CrowdanomError(f"{where}: {column} is {text!r}, which is not a finite number.{hint}")
    return number


def _detections(folder: Path, labelled: LabelledClip) -> list[Detection]:
    clip, frames = labelled.clip, len(labelled.anomalous)
    if not (folder / "scores.csv").is_file():
        raise CrowdanomError(
            f"There is no {folder / 'scores.csv'}. Run detect on every test clip of the data set."
        )
    if (record := Record.read(folder)) and tuple(record.size) != clip.size:
        theirs, ours = ("x".join(map(str, size)) for size in (record.size, clip.size))
        raise CrowdanomError(f"{folder} is from {theirs} frames, but {clip.name} is {ours}. Check --dataset.")
    scores = [numbers for _, numbers in _numbers(folder / "scores.csv", ("frame", "score"))]
    if [frame for frame, _ in scores] != list(range(frames)):
        raise CrowdanomError(
            f"{folder / 'scores.csv'} has {len(scores)} rows, but {clip.name} needs one for each of frames "
            f"0 to {frames - 1}, in order. Check --dataset, and run detect on the whole clip."
        )
    regions: list[list[Region]] = [[] for _ in scores]
    for where, (frame, *sides, score) in _numbers(folder / "regions.csv", ("frame", *Box._fields, "score")):
        box = Box(*map(round, sides))
        inside = (
            min(box) >= 0 and box.x + box.width <= clip.size.width and box.y + box.height <= clip.size.height
        )
        if not (inside and frame.is_integer() and 0 <= frame < frames):
            raise CrowdanomError(
                f"{where}: this region is not within {clip.name}, which is {frames} frames of "
                f"{clip.size.width}x{clip.size.height}. Run detect on the data set's own frames."
            )
        regions[int(frame)].append(Region(box, score))
    return [Detection(score, tuple(found)) for (_, score), found in zip(scores, regions, strict=True)]


def _numbers(path: Path, columns: Sequence[str]) -> Iterator[tuple[str, list[float]]]:
    for where, texts in read_columns(path, columns):
        yield where, [read_number(text, where, column) for text, column in zip(texts, columns, strict=True)]


def _delimiter(header_line: str) -> str:
    return max(",;\t", key=header_line.count)


def _header(line: str) -> list[str]:
    """Column names. numpy.savetxt writes a # before them."""
    names = next(csv.reader([line.lstrip("# ")], delimiter=_delimiter(line), skipinitialspace=True))
    return [name.strip().casefold() for name in names]


def _names_all(line: str, columns: Sequence[str]) -> bool:
    return {column.casefold() for column in columns} <= set(_header(line))


def _place_of(column: str, header: Sequence[str], path: Path) -> int:
    places = [place for place, name in enumerate(header) if name == column.casefold()]
    if len(places) != 1:
        raise CrowdanomError(
            f"{path} needs one column named {column!r} in its header, which has {repr(header)[:200]}. "
            "Name others with --clip-column, --frame-column and --score-column."
        )
    return places[0]


def _clip_key(text: str) -> str:
    """The same key for "Test001" and "test001", and for "1", "01" and "1.0"."""
    try:
        return f"{float(text):g}"
    except ValueError:
        return text.casefold()


def _clip_keys(path: Path, dataset: Dataset, found: dict[str, dict[int, float]]) -> list[str]:
    names = [labelled.clip.name for labelled in dataset.test]
    numbered = ([str(first + index) for index in range(len(names))] for first in (1, 0))
    namings = [[_clip_key(name) for name in names], *numbered]
    keys = min(namings, key=lambda naming: len(found.keys() ^ naming))
    wanted = f"{dataset.name} has {len(names)} test clips, {names[0]} to {names[-1]} or 1 to {len(names)}"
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
