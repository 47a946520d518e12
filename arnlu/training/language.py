"""Chooses a model's language from its training text, and an encoder that can read it."""

import logging
import unicodedata
from collections.abc import Sequence
from contextlib import suppress

from arnlu.errors import SettingsError
from arnlu.languages.codes import language_code
from arnlu.languages.detection import detect_language
from arnlu.records import Record, Row

_FOR_OTHER_LANGUAGES = {"minilm": "multilingual"}
# The shares of the rows that the English encoder is kept for. The detector takes a few names for other languages.
_MOST_IN_OTHER_SCRIPTS = 0.05
_MOST_IN_OTHER_LANGUAGES = 0.1
_MOST_MISTAKEN_ROWS = 3  # in a set of any size
_SAMPLED_ROWS = 2000

log = logging.getLogger(__name__)


def language_settings(rows: Sequence[Row], language: str | None, default_encoder: str | None) -> Record:
    """The settings `language` and `encoder`, where these rows decide them.

    Args:
        rows: The training rows.
        language: The one that the user named, if any.
        default_encoder: The task's, or None if the user chose an encoder.
    """
    transcripts = (row.fields.get("text") or row.fields.get("asr") for row in rows[:: len(rows) // _SAMPLED_ROWS + 1])
    texts = [text for text in transcripts if isinstance(text, str)]
    code = language_code(language) if language else detect_language(texts) or _stated_language(rows)
    settings: Record = {"language": code} if code else {}
    if code not in ("en", None):
        finding = f'The language is "{code}"' + ("" if language else ", judging by the text (--language overrides it)")
    elif _is_partly_foreign(texts):
        finding = "Some of the text is not in English"
    else:
        return settings
    if encoder := _FOR_OTHER_LANGUAGES.get(default_encoder or ""):
        log.info(f'{finding}, so the encoder is "{encoder}". "{default_encoder}" is for English.')
        return settings | {"encoder": encoder}
    if default_encoder == "t5":
        log.warning(
            f"{finding}. The tracker's encoder, t5-small, knows English and some German and French, and spells out "
            "any other script. A multilingual T5 can be named with --encoder t5:SOURCE."
        )
    else:
        log.info(f"{finding}.")
    return settings


def _stated_language(rows: Sequence[Row]) -> str | None:
    """The `language` field, which a bot's export has, if all the rows have the same code there."""
    with suppress(SettingsError):
        codes = {language_code(name) for name in {str(row.fields.get("language", "")) for row in rows}}
        return codes.pop() if len(codes) == 1 else None
    return None


def _is_partly_foreign(texts: Sequence[str]) -> bool:
    """Whether more than a few rows are in another script, or plainly in another language."""
    in_other_scripts = sum(map(_is_in_another_script, texts))
    in_other_languages = sum(detect_language([text]) not in ("en", None) for text in texts)
    return in_other_scripts > _MOST_IN_OTHER_SCRIPTS * len(texts) or in_other_languages > max(
        _MOST_IN_OTHER_LANGUAGES * len(texts), _MOST_MISTAKEN_ROWS
    )


def _is_in_another_script(text: str) -> bool:
    """A character of most other scripts says as much as several Latin letters."""
    if text.isascii():
        return False
    are_latin = ["LATIN" in unicodedata.name(character, "") for character in text if character.isalpha()]
    return 4 * are_latin.count(False) > are_latin.count(True)
