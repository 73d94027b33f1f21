"""Frame numbers and times, from a video's packets alone, so that they do not depend on what is decoded."""

from bisect import bisect_left, insort
from collections import deque
from itertools import islice, pairwise
from math import inf
from typing import NamedTuple

REORDER_FRAMES = 16
"""No codec stores a frame further than this from its place."""
TICKS_PER_S = 10**9
STEADY_STEPS = 10
LONGEST_DROP_S = 1.0
"""In a steady stream a hole up to this long is lost frames. A longer one is a pause, unless damage shows."""


class Slot(NamedTuple):
    """One packet's place in the video. The `missing` frames just before it have left no packet at all."""

    number: int
    time_s: float
    missing: int


class FrameClock:
    """Packets are stamped in the order of the file, and their slots dealt out in the order of display."""

    def __init__(self, period_s: float, *, origin_tick: int = 0) -> None:
        self.waiting: deque[int] = deque()
        """The sorted ticks whose slots are not yet dealt."""
        self._period_s, self._origin_tick = period_s, origin_tick
        self._recent_s: deque[float] = deque(maxlen=REORDER_FRAMES + 1)
        self._latest_s, self._offset_s = -period_s, 0.0
        self._suspect_ticks: list[int] = []
        self._last = Slot(-1, -inf, 0)
        self.step_s, self._steady_steps = period_s, 0.0

    def stamp(self, stamp_s: float | None, *, key: bool, suspect: bool = False, shown: bool = True) -> int:
        """The next packet's tick. No stamp means the first free place; a clock that is set back carries on.

        `suspect` says that bytes are lost near this packet.
        """
        following_s = self._latest_s + self._period_s
        if stamp_s is None:
            free = pairwise([] if key else sorted(self._recent_s)[-4:])
            time_s = next((a + self._period_s for a, b in free if b - a > 1.5 * self._period_s), following_s)
            self._steady_steps = -inf  # From now on, a hole may be a wrong guess.
        else:
            time_s = stamp_s + self._offset_s
        # Reordering never puts a key frame before an earlier packet, or any frame before all the recent ones.
        full = len(self._recent_s) == self._recent_s.maxlen
        earliest_s = self._latest_s if key else min(self._recent_s) if full else -inf
        if self._recent_s and time_s < earliest_s - self._period_s / 2:
            self._offset_s += following_s - time_s
            time_s = following_s
            self._recent_s.clear()
        tick = round(time_s * TICKS_PER_S)
        if suspect:
            insort(self._suspect_ticks, tick)
            insort(self._suspect_ticks, round(self._latest_s * TICKS_PER_S))
        self._latest_s = max(self._latest_s, time_s) if self._recent_s else time_s
        self._recent_s.append(time_s)
        if shown and tick >= self._origin_tick:
            place = len(self.waiting)
            while place and self.waiting[place - 1] > tick:
                place -= 1
            self.waiting.insert(place, tick)
        return tick

    def time_s(self, tick: int) -> float:
        """Seconds from the first frame."""
        return (tick - self._origin_tick) / TICKS_PER_S

    def deal(self) -> Slot:
        """The earliest waiting slot. Times always increase, even where stamps repeat."""
        tick = self.waiting.popleft()
        last, time_s = self._last, self.time_s(tick)
        step_s = time_s - last.time_s
        missing = 0
        if last.number >= 0 and step_s > 1.5 * self.step_s and self._is_loss(tick, step_s):
            missing = round(step_s / self.step_s) - 1
        elif 0 < step_s < inf:
            on_time = self._on_time(step_s)
            self.step_s = self._period_s if on_time else step_s
            self._steady_steps += 1 if on_time else -inf
        time_s = time_s if step_s > 0 else last.time_s + min(self._period_s / 2, 1e-3)
        self._last = Slot(last.number + 1 + missing, time_s, missing)
        return self._last

    def _on_time(self, step_s: float) -> bool:
        return abs(step_s / self._period_s - 1) < 0.25

    def _is_loss(self, tick: int, hole_s: float) -> bool:
        """Whether the hole before `tick` is lost frames, and not a pause or a change of rate."""
        reach = REORDER_FRAMES / 2 * self.step_s * TICKS_PER_S
        first = bisect_left(self._suspect_ticks, tick - hole_s * TICKS_PER_S - reach)
        if first < bisect_left(self._suspect_ticks, tick + reach):
            return True
        # One loss leaves several holes where frames are reordered, so most steps must be on time, not all.
        steps = pairwise([tick, *islice(self.waiting, REORDER_FRAMES // 2)])
        resumes = sum(self._on_time((b - a) / TICKS_PER_S) for a, b in steps) > REORDER_FRAMES // 4
        return resumes and hole_s <= LONGEST_DROP_S and self._steady_steps >= STEADY_STEPS
