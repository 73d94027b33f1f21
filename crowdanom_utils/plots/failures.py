"""How a fault that the reader can mend appears in a notebook."""

from types import TracebackType

from IPython.core.getipython import get_ipython
from IPython.core.interactiveshell import InteractiveShell

from crowdanom_utils.errors import CrowdanomError


def register() -> None:
    """Make this kernel show a `CrowdanomError` as its sentence, with no traceback. The cell still fails."""
    if shell := get_ipython():
        shell.set_custom_exc((CrowdanomError,), _show)


def _show(shell: InteractiveShell, kind: type, error: Exception, trace: TracebackType, **_: object) -> None:
    vars(error)["_render_traceback_"] = lambda: [str(error)]  # IPython's way to ask an error for its lines.
    shell.showtraceback((kind, error, trace))
    del vars(error)["_render_traceback_"]
