"""A plugin for nbval's own pytest process: numbers need only be close, and each cell's result is saved.

A number may differ by 1 in its last decimal, or by 0.3%. In a cell tagged `nbval-within-X` it may differ
by X, or by X% if that is more. Words must match; spacing and pictures need not.
"""

import json
import re

import pytest
from nbval.plugin import IPyNbCell

NUMBER = re.compile(r"(-?\d+(?:\.\d+)?)")
PICTURE = re.compile(r"base64,[\w+/=]+")


class Printed(str):
    """Text that equals any other with the same words and nearly the same numbers."""

    def __new__(cls, text, tags=()):
        self = super().__new__(cls, PICTURE.sub("PICTURE", text))
        widths = [float(tag.removeprefix("nbval-within-")) for tag in tags if tag.startswith("nbval-within-")]
        self.within = max(widths, default=0)
        return self

    def __eq__(self, other):
        ours, theirs = NUMBER.split(self), NUMBER.split(other)
        words = [["".join(part.split()) for part in parts[::2]] for parts in (ours, theirs)]
        return words[0] == words[1] and all(map(self._close, ours[1::2], theirs[1::2]))

    def __ne__(self, other):
        return not self == other

    def _close(self, ours, theirs):
        decimals = max(len(number.partition(".")[2]) for number in (ours, theirs))
        last_place = 1.001 * 10**-decimals if decimals else 0
        near = pytest.approx(float(ours), abs=max(last_place, self.within), rel=max(0.3, self.within) / 100)
        return float(theirs) == near


def sanitize(item, value):
    return Printed(value, item.cell.metadata.get("tags", ())) if isinstance(value, str) else value


def compare_outputs(item, new, committed, compare=IPyNbCell.compare_outputs):
    for output in new:
        if "image/png" in output.get("data", {}):
            output.data.pop("text/html", None)  # As when the notebook was refreshed.
    return compare(item, new, committed)


def pytest_configure():
    IPyNbCell.sanitize, IPyNbCell.compare_outputs = sanitize, compare_outputs


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if call.when == "call":
        result = {
            "tags": item.cell.metadata.get("tags", []),
            "text": "".join(output.get("text", "") for output in item.test_outputs or ()),
            "displays": sum("data" in output for output in item.test_outputs or ()),
            "failure": report.longreprtext,
        }
        with item.path.with_suffix(".jsonl").open("a", encoding="utf-8") as results:
            print(json.dumps(result), file=results)
    return report
