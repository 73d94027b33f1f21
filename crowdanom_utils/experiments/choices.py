"""Which notebooks and parameters the user means. All of it is checked before anything runs."""

import ast
import json
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from crowdanom_utils.errors import CrowdanomError, require_extra
from crowdanom_utils.experiments.notebook_files import PLACES, default_settings, notebook_paths

_NEED_PYTORCH = ("05", "06")
_WORDS = {"true": True, "false": False, "null": None}


def choose_notebooks(numbers: Sequence[str]) -> list[Path]:
    """The notebooks with these numbers or names, in reading order; all of them if none is named."""
    known = {path.name[:2]: path for path in notebook_paths()}
    wanted = {number.zfill(2).partition("_")[0] for number in numbers} or set(known)
    if unknown := wanted - set(known):
        raise CrowdanomError(f"There is no notebook {min(unknown)!r}. Choose from: {', '.join(known)}.")
    if wanted.intersection(_NEED_PYTORCH):
        require_extra("deep", "torch")
    return [path for number, path in known.items() if number in wanted]


def parse_value(text: str) -> Any:
    """A Python literal if `text` is one, and otherwise the text itself."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return _WORDS.get(text, text)


def parse_values(text: str) -> list[Any]:
    """The values of a list that is written with commas."""
    values = parse_value(f"[{text}]")
    return values if isinstance(values, list) else [parse_value(part.strip()) for part in text.split(",")]


def check_settings(notebooks: Sequence[Path], settings: Mapping[str, Any]) -> None:
    """Refuse a name that none of `notebooks` has, and a value of another kind than its default."""
    defaults = [pair for notebook in notebooks for pair in default_settings(notebook).items()]
    names = sorted({name for name, _ in defaults})
    for name, value in settings.items():
        if name in PLACES:
            raise CrowdanomError(f"Give {name} as --{name}, not with -p.")
        if name not in names:
            guess = "".join(f" Did you mean {match!r}?" for match in get_close_matches(name, names, 1))
            raise CrowdanomError(
                f"No chosen notebook has a parameter {name!r}.{guess} There are: {', '.join(names)}."
            )
        for default in (default for other, default in defaults if other == name):
            if not _fits(value, default):
                raise CrowdanomError(f"{name} takes a value like {default!r}, not {value!r}.")


def _fits(value: Any, default: Any) -> bool:
    try:
        json.dumps(value)  # papermill keeps the parameters as JSON, which has no sets or bytes.
    except TypeError:
        return False
    also = {float: int, list: tuple}.get(type(default))
    return default is None or value is None or type(value) in (type(default), also)
