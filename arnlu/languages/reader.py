"""What the core's aligner asks when a passage has numerals and may not be English."""

import re
import unicodedata
from typing import NamedTuple

from arnlu.languages.codes import language_code

TRIED_LANGUAGES = "de", "es", "fr", "it", "nl", "pt"  # where a text is too short for the detector
# The first four letters of their number words. Loading their rules takes as long as aligning 20,000 English rows, and
# these spare English files that. A test checks them against the rules.
_OPENING_LIST = """
acht cato cem cent cero cien cinc cinq cuar cuat deci derd dert deux dez deze dezo dici diec diez dix dixi doce dodi
dois dos dosc douz doze drei drie drit duas due duec duem duiz duod duze een eene eers ein eine einh eins eint einu
elf elfd elft erst funf hond huit hund mil mill nege neuf neun neuv nona none noni nono nova nove nuev nul null oche
ocho octa oita oite oito once onze onzi otta otto prem prim quar quat quin sech seco sedi segu sei seic seis seiz sept
sese sess sest sete seti sett sext sieb siet six sixi soix tach taus terc terz tien tre trec tred trei tren tres trez
trig trin troi twaa twee twin um uma un una unde undi une uno veer vein vent vier vige vijf ving vint zehn zero zes
zesd zese zesh zest zeve zwan zwei zwo zwoh zwol zwot zwou
"""
_OPENINGS = frozenset(_OPENING_LIST.split())
_NOT_IN_OPENING = re.compile("[\u00ad\u0300-\u036f]")

Respelling = tuple[int, int, str]
"""The start and the end of a number, and the words that it is said as."""


class PassageReading(NamedTuple):
    language: str
    gold: list[Respelling]
    asr: list[Respelling]


def may_hold_number(text: str) -> bool:
    """Whether it has a word that begins as the numbers of `TRIED_LANGUAGES` do, or is in another script."""
    words = re.findall(r"[^\W\d_]+", _NOT_IN_OPENING.sub("", unicodedata.normalize("NFKD", text.casefold())))
    return any(word[:4] in _OPENINGS or not word.isascii() for word in words)


class NumeralReader(NamedTuple):
    """With no `language`, each passage's is worked out from its words."""

    language: str | None = None

    @classmethod
    def of(cls, language: str | None) -> "NumeralReader":
        return cls(None if language is None else language_code(language))

    def __call__(self, context: str, gold: str, asr: str) -> PassageReading | None:
        """How a passage is read aloud in both transcripts, or None if it is English. `context` is the text round it."""
        # English text seldom gets as far as either import, and starts sooner without them.
        detected = None
        if self.language is None:
            from arnlu.languages.detection import detect_language

            detected = detect_language([context])
            if detected == "en" or (detected is None and not may_hold_number(f"{gold} {asr}")):
                return None
        from arnlu.languages.passages import read_passage, read_unknown_passage

        if self.language:
            return read_passage(gold, asr, self.language)
        return read_unknown_passage(context, gold, asr, detected)
