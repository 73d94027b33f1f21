"""The fast steps under the crowdanom notebooks. docs/api.md describes these names.

Each is imported when it is first used, so that `crowdanom --help` loads nothing heavy.
"""

from typing import Any

import lazy_loader

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    try:
        return _load(name)
    except ModuleNotFoundError as error:
        raise ImportError(f'{name} needs {error.name}: pip install "crowdanom[notebooks]"') from error
