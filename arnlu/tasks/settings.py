"""The kinds of value that settings have, and the files that they name."""

from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from arnlu.errors import SettingsError

T = TypeVar("T")

Precision = Literal["auto", "bf16", "fp16", "fp32"]
Weight = Annotated[float, msgspec.Meta(ge=0, le=1e6)]
Fraction = Annotated[float, msgspec.Meta(ge=0, le=1)]
Share = Annotated[float, msgspec.Meta(ge=0, lt=1)]


def read_setting_file(path: Path, shape: type[T], contents: str, example: str) -> T:
    """A file that a setting names: JSON if its name says so, else TOML."""
    decode = msgspec.json.decode if path.suffix.lower() == ".json" else msgspec.toml.decode
    try:
        return decode(path.read_text(encoding="utf-8-sig"), type=shape)
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, msgspec.DecodeError) as error:
        raise SettingsError(f"{path} does not hold {contents}: {error}.\n{example}") from None


def checked_setting(key: str, value: object, kind: Any) -> Any:
    """For `adjust`, to which `--set` gives every value as a string."""
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise SettingsError(f"The setting {key} cannot be {value!r}: {str(error).replace('`', '')}.") from None
