"""The offline HTML pages: a report for each input, with its pictures and clips inside it, and their index."""

import os
import warnings
from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

import cv2
import jinja2
import numpy as np

from crowdanom_utils.errors import CrowdanomWarning
from crowdanom_utils.files import written_whole
from crowdanom_utils.footage.clip import Frame, clock
from crowdanom_utils.footage.inputs import Input
from crowdanom_utils.review.events import Event, Timeline
from crowdanom_utils.review.overlay import Overlay
from crowdanom_utils.review.record import INDEX, REPORT, records_in
from crowdanom_utils.review.videos import write_video

ILLUSTRATED_EVENTS = 50
"""With clips of at most `CLIP_S` seconds, this keeps a page near 10 MB however long the footage."""
CLIP_S, MARGIN_S, CLIP_SIDE = 8.0, 1.0, 640
_PLOT_WIDTH, _PLOT_HEIGHT = 1000, 160
_TICK_STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400)
_OURS = b'<!doctype html><meta name="generator" content="crowdanom">'


def write_report(
    path: Path,
    source: Input,
    overlay: Overlay,
    events: Sequence[Event],
    *,
    fps: float | None = None,
    notices: Sequence[str] = (),
) -> None:
    """Write the page for `source`: its timeline, and its highest events with a thumbnail and a clip each."""
    shown = events[:ILLUSTRATED_EVENTS]
    scratch = path.with_name("clip.mp4")
    _render(
        path,
        "report.html.jinja",
        title=source.name,
        notices=notices,
        overlay=overlay,
        event_count=len(events),
        plot=_plot(overlay.timeline, overlay.threshold),
        shown=shown,
        media=(_media(source, fps, overlay, event, scratch) for event in shown),
    )


def write_index(out: Path, *, force: bool = False) -> None:
    """List every input that has results in `out`, camera faults and then the highest events first."""
    index = out / INDEX
    if index.exists() and not force and not index.read_bytes().startswith(_OURS):
        warnings.warn(f"{index} is not crowdanom's, and is left as it is.", CrowdanomWarning, stacklevel=2)
        return
    found = list(records_in(out).items())
    found.sort(key=lambda pair: (not pair[1].camera_faults, not pair[1].events, -pair[1].peak_score))
    _render(index, "index.html.jinja", title="All inputs", found=found, report=REPORT)


def _media(source: Input, fps: float | None, overlay: Overlay, event: Event, scratch: Path) -> dict[str, Any]:
    """An event with the picture of its peak and a clip around that, both in base 64."""
    times_s = overlay.timeline.times_s
    # A fault's highest score is often where the picture comes back, so its middle is shown.
    middle_s = times_s[times_s.searchsorted((event.start_s + event.end_s) / 2)]
    shown_s = middle_s if event.cue and not event.box else event.peak_s
    start_s = max(times_s[0], event.start_s - MARGIN_S, min(shown_s - CLIP_S / 2, event.end_s - CLIP_S + 1))
    end_s = min(event.end_s + MARGIN_S, start_s + CLIP_S)
    clip = source.open(fps=fps, start_s=max(0.0, float(start_s)), end_s=float(end_s) + 1e-3)
    thumbnail = b""

    def keep_peak(frame: Frame) -> Frame:
        nonlocal thumbnail
        if not thumbnail or abs(frame.time_s - shown_s) < 1e-3:
            thumbnail = cv2.imencode(".jpg", frame.rgb()[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 80])[
                1
            ].tobytes()
        return frame

    frames = map(keep_peak, overlay.annotate(clip, longest_side=CLIP_SIDE))
    write_video(scratch, frames, fps=clip.fps, crf=27)
    video = scratch.read_bytes()
    scratch.unlink()
    return {"event": event, "thumbnail": b64encode(thumbnail).decode(), "video": b64encode(video).decode()}


def _plot(timeline: Timeline, threshold: float) -> dict[str, Any]:
    """The timeline in SVG units. Each column shows its highest score, so that no peak is lost."""
    first_s = float(timeline.times_s[0])
    length_s = max(float(timeline.times_s[-1]) - first_s, 1e-3)
    low, high = min(timeline.scores.min(), threshold), max(timeline.scores.max(), threshold)

    def x(time_s: Any) -> Any:
        return np.round((time_s - first_s) / length_s * _PLOT_WIDTH, 1)

    def y(score: Any) -> Any:
        return np.round(_PLOT_HEIGHT * (1 - 0.95 * (score - low) / max(high - low, 1e-9)), 1)

    columns, firsts = np.unique(x(timeline.times_s).round(), return_index=True)
    heights = y(np.maximum.reduceat(timeline.scores, firsts))
    step_s = next((step for step in _TICK_STEPS_S if length_s / step <= 10), length_s / 10)
    return {
        "x": x,
        "y": y,
        "width": _PLOT_WIDTH,
        "height": _PLOT_HEIGHT,
        "levels": (low, high),
        "points": " ".join(f"{column:g},{height:g}" for column, height in zip(columns, heights, strict=True)),
        "ticks_s": np.arange(np.ceil(first_s / step_s) * step_s, first_s + length_s + 1e-6, step_s),
    }


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("crowdanom_utils.review")
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    templates.filters["clock"] = clock
    templates.filters["link"] = lambda name: quote(os.fsencode(name))
    return templates


def _render(path: Path, template: str, **values: Any) -> None:
    # Streaming keeps one clip in memory at a time. A file's name need not be valid Unicode.
    with written_whole(path) as scratch, scratch.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(_templates().get_template(template).generate(**values))
