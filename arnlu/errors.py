"""Mistakes that a user can put right. Any other exception is a bug in arnlu or in a plugin."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class ArnluError(Exception):
    """The message gives the place, the cause and the remedy; the CLI prints it with no traceback.

    Example:
        >>> try:
        ...     arnlu.score("missing.jsonl")
        ... except arnlu.ArnluError as error:
        ...     print(error)
        Cannot read missing.jsonl: No such file or directory.
    """


class InputError(ArnluError):
    """A file or a row cannot be used."""


class AudioError(InputError):
    """A recording cannot be read."""


class SettingsError(ArnluError):
    """An option or a setting is unknown or out of range."""


class PluginError(ArnluError):
    """A plugin is missing, ambiguous or broken."""


class ModelError(ArnluError):
    """A model cannot be fetched, opened, trained or written."""


class InstallError(ArnluError, ImportError):
    """The work needs a package that the serving install leaves out."""


@contextmanager
def needing_full_install(what: str) -> Iterator[None]:
    """Explains a package that is missing because arnlu was installed without torch. `what` starts the message."""
    try:
        yield
    except ModuleNotFoundError as error:
        from importlib.util import find_spec

        if find_spec("torch") or not error.name or error.name.startswith("arnlu"):
            raise
        raise InstallError(
            f"{what} needs {error.name.partition('.')[0]}, which is not installed. Without torch, arnlu runs only "
            "exports and the text tools.\nInstall all of it with `pip install .`, without ARNLU_INSTALL=serving."
        ) from None


def unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    """The message for a name that is not among `known`, with the nearest one as a hint."""
    from difflib import get_close_matches  # only failures pay for this import

    names = sorted(known)
    hint = "".join(f' Did you mean "{match}"?' for match in get_close_matches(name, names, n=1))
    return f'There is no {kind} named "{name}".{hint}\nAvailable: {", ".join(names) or "none"}.'


def first_line(error: BaseException) -> str:
    """A library's complaint, without the paragraphs of advice that follow it."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
