"""The few lines that `detect` prints when it is done."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from crowdanom_utils.errors import counted_noun
from crowdanom_utils.footage.clip import DEFAULT_FPS, clock
from crowdanom_utils.footage.inputs import Input, describe_passed_over
from crowdanom_utils.review.job import Outcome

TOP_EVENTS = 5
ASSUMED_FPS = (
    f"Footage without times was assumed to run at {DEFAULT_FPS:g} frames/s (folders of frames) or 25 (bare "
    "streams); --fps sets the true rate."
)


def summary(outcomes: Sequence[Outcome], passed_over: Sequence[Path] = ()) -> Iterator[str]:
    """A line for each input that has scores, the highest events of them all, and the totals."""
    scored = [outcome for outcome in outcomes if outcome.frames]
    for outcome in scored:
        state = (
            "INCOMPLETE, "
            if any(gap.truncated for gap in outcome.gaps)
            else "scored earlier, " * outcome.reused
        )
        state += "".join(
            dict.fromkeys(f"{each.cue.partition(':')[0].upper()}, " for each in outcome.camera_faults)
        )
        yield (
            f"{Input(outcome.source, outcome.track)}: {state}{counted_noun(outcome.frames, 'frame')}, "
            f"{outcome.alarm_frames / outcome.frames:.1%} in alarm, "
            f"{counted_noun(len(outcome.events), 'event')} -> {outcome.folder}"
        )
        yield from (f"  {notice}" for notice in outcome.notices)
    events = [(outcome, event) for outcome in scored for event in outcome.events]
    events.sort(key=lambda pair: -pair[1].peak_score)
    if events:
        yield "Highest events:"
    for outcome, event in events[:TOP_EVENTS]:
        where = f"{outcome.folder.name}  " * (len(scored) > 1)
        when = f"{clock(event.start_s)}-{clock(event.end_s)}"
        yield f"  {where}{when}  score {event.peak_score:.2f}  {event.cue}"
    if any(outcome.fps_assumed for outcome in scored):
        yield ASSUMED_FPS
    if passed_over:
        yield describe_passed_over(passed_over)
    if len(outcomes) > 1:
        complete = sum(not outcome.fault for outcome in outcomes)
        yield f"{complete} of {len(outcomes)} inputs complete, {counted_noun(len(events), 'event')} in all."
