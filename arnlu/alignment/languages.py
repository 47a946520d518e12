"""Language codes, as users write them."""

import re

from arnlu.errors import SettingsError


def language_code(language: str) -> str:
    """The language without its region or script: "en" for "en-GB", and also for "eng"."""
    if not (found := re.fullmatch(r"([a-z]{2,3})([-_][a-z0-9]+)*", language.lower())):
        raise SettingsError(f'"{language}" is not a language code.\nGive one such as en, en-GB, de or zh.')
    return "en" if found[1] == "eng" else found[1]
