"""A stock decoder's cache of keys and values, whose name differs between versions of transformers."""

import inspect
from functools import cache
from typing import Any

from transformers import Cache


def forward_with_cache(decoder: Any, past: Any, **inputs: Any) -> tuple[Any, Any]:
    """The output, and the cache for the next call. `past` is None at first."""
    output = decoder(**inputs, use_cache=True, **{_cache_argument(type(decoder)): past})
    return output, next(value for value in output.values() if isinstance(value, Cache))


@cache
def _cache_argument(decoder_class: Any) -> str:
    return "cache" if "cache" in inspect.signature(decoder_class.forward).parameters else "past_key_values"
