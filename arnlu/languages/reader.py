"""What the core's aligner asks when a passage has numerals and may not be English."""

from typing import NamedTuple

from arnlu.languages.codes import language_code

Respelling = tuple[int, int, str]
"""The start and the end of a number, and the words that it is said as."""


class PassageReading(NamedTuple):
    language: str
    gold: list[Respelling]
    asr: list[Respelling]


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

            if (detected := detect_language([context])) == "en":
                return None
        from arnlu.languages.passages import read_passage, read_unknown_passage

        if self.language:
            return read_passage(gold, asr, self.language)
        return read_unknown_passage(context, gold, asr, detected)
