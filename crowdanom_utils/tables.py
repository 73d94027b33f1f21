"""Columns of a CSV file, as people and spreadsheets save it."""

import csv
import gzip
import math
import re
import zlib
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crowdanom_utils.errors import CrowdanomError

MAX_TITLE_LINES = 20
_IN_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([,'’\s]\d{3})+(\.\d*)?")
_SWAP_MARKS = str.maketrans(",.", ".,")


class MissingColumn(CrowdanomError):
    """The header lacks a column, or has it twice."""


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
            [read_number(t) for t in each] for each in (texts, [t.translate(_SWAP_MARKS) for t in texts])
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


def read_number(text: str) -> float:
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
        raise MissingColumn(
            f"{path} needs one column named {column!r} in its header, which has {repr(header)[:200]}."
        )
    return header.index(column.casefold())
