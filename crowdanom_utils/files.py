"""Writing outputs whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from crowdanom_utils.errors import CrowdanomError

STAGING = ".staging-"
"""Begins the name of a hidden folder whose files will move up into its parent."""


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which takes its place only if the block finishes."""
    # The suffix is kept because many writers choose their format by it.
    scratch = path.with_name(f".partial-{uuid4().hex[:8]}{path.suffix}")
    try:
        with named_on_failure(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield scratch
            scratch.replace(path)
    finally:
        with suppress(OSError):
            scratch.unlink()


@contextmanager
def named_on_failure(path: Path) -> Iterator[None]:
    """Put a fault of the disk down to the output `path`: the system names a scratch file, or none."""
    try:
        yield
    except OSError as error:
        shown = Path(*(part for part in path.parts if not part.startswith(STAGING)))
        raise CrowdanomError(f"{shown}: cannot be written: {error.strerror or error}.") from error
