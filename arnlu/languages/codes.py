"""Language codes, as users write them."""

import re

from arnlu.errors import SettingsError

# The three-letter codes of the languages that arnlu has rules or lists for, and codes that have been withdrawn.
_ALIASES = {
    **{"eng": "en", "deu": "de", "ger": "de", "spa": "es", "fra": "fr", "fre": "fr", "ita": "it", "por": "pt"},
    **{"nld": "nl", "dut": "nl", "rus": "ru", "zho": "zh", "chi": "zh", "cmn": "zh", "jpn": "ja", "iw": "he"},
}


def language_code(language: str) -> str:
    """The language without its region or script.

    >>> language_code("en-GB"), language_code("deu"), language_code("zh_Hans_CN")
    ('en', 'de', 'zh')
    """
    if not (found := re.fullmatch(r"([a-z]{2,3})([-_][a-z0-9]+)*", language.lower())):
        raise SettingsError(f'"{language}" is not a language code.\nGive one such as en, en-GB, de or zh.')
    return _ALIASES.get(found[1], found[1])
