"""Values for the types that a service has built in, such as dates and cities, whose lists are in no export."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from random import Random
from typing import Any

from arnlu.formats.bots.patterns import sample_matches

FREE_TEXT = "text"

_SERVICE_PREFIX = re.compile(r"^(amazon|sys|builtin|quantity|general|geography)\.|v2$|[\W_]")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("builtin_types.toml").read_text("utf-8"))


def kind_of(name: str) -> str | None:
    """The table's name for a built-in type: "time" for "AMAZON.Time" and "sys.time"."""
    key = _SERVICE_PREFIX.sub("", name.lower())
    return next((kind for kind, names in _table()["kinds"].items() if key == kind or key in names.split()), None)


def kind_suggested_by(label: str) -> str:
    """For a slot that takes any words: "city" for "PickUpCity"."""
    kinds = map(kind_of, [label, *reversed(_WORD.findall(label))])
    return next(filter(None, kinds), FREE_TEXT)


def sample_values(kind: str, language: str | None, count: int, random: Random) -> list[str]:
    """About `count` values, in the language if the table has it, and otherwise as digits and names where it can."""
    table = _table()
    shapes = table["en"] | table["neutral"]
    shapes |= table.get((language or "en").partition("-")[0], {})

    def expanded(name: str) -> str:
        return "(" + re.sub(r"<(\w+)>", lambda match: expanded(match[1]), shapes[name]) + ")"

    return sample_matches(expanded(kind), count, random)
