"""The package's one Numba decorator, for the few loops that NumPy cannot express fast."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numba import njit


def compiled(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile `function` on its first call. Use it as `@compiled`, or as `@compiled(**numba_options)`.

    The machine code is kept in `NUMBA_CACHE_DIR`, beside the source or in the user's cache, whichever
    can be written. Where none can, as in a read-only container, each process compiles anew: the shared
    temporary folder is no place for code that will be run. The GIL is released, so that threads scale.
    Full `fastmath` would round differently in the run that compiles and in those that load the cache.
    """
    if function is None:
        return partial(compiled, **options)
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # Numba found no folder to write in
        return njit(**options)(function)
