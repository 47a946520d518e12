"""A stock decoder's cache of keys and values, whose name differs between versions of transformers."""

import inspect
from typing import Any

from transformers import Cache


def forward_with_cache(decoder: Any, past: Any, **inputs: Any) -> tuple[Any, Any]:
    """The output, and the cache for the next call. `past` is None at first."""
    argument = "cache" if "cache" in inspect.signature(decoder.forward).parameters else "past_key_values"
    output = decoder(**inputs, use_cache=True, **{argument: past})
    return output, next(value for value in output.values() if isinstance(value, Cache))
