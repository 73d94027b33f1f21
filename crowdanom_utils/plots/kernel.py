"""The notebook as its kernel sees it: the running cell, and the variables as they were at one moment."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from threading import RLock
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.core.interactiveshell import InteractiveShell

_turn = RLock()


def running_cell() -> dict[str, Any]:
    """What JupyterLab says of the cell that is running, such as `cellId` and `tags`. Empty elsewhere."""
    return getattr(get_ipython(), "parent_header", {}).get("metadata", {})


class Snapshot:
    """What each of the notebook's names is bound to now. The values themselves are not copied."""

    def __init__(self) -> None:
        shell = get_ipython()
        self._live: dict[str, Any] = shell.user_global_ns if shell else {}
        self._then = dict(self._live)
        if shell:
            _take_turns(shell)

    @contextmanager
    def restored(self) -> Iterator[None]:
        """Bind the names as they were, for every function and class of the notebook at once."""
        with _turn:
            now = dict(self._live)
            try:
                self._bind(self._then)
                yield
            finally:
                self._then = dict(self._live)
                self._bind(now)

    def _bind(self, values: dict[str, Any]) -> None:
        self._live.update(values)
        for name in self._live.keys() - values.keys():
            del self._live[name]


@cache
def _take_turns(shell: InteractiveShell) -> None:
    """JupyterLab runs widgets in a thread of their own, which must not rebind names under a running cell."""

    def begin(_info: object = None) -> None:
        _turn.acquire()

    def end(_result: object) -> None:
        with suppress(RuntimeError):  # The cell was interrupted while it waited for its turn.
            _turn.release()

    shell.events.register("pre_run_cell", begin)
    shell.events.register("post_run_cell", end)
