"""Puts the numbers of a language other than English into their other form. The core does this for English."""

from arnlu.languages.respelling import Change, changed, to_digits, to_words

Span = tuple[int, int]


def restyle_numbers(text: str, spans: list[Span], language: str) -> tuple[str, list[Span]]:
    """The text with its numerals in words, or if it has none, its number words in digits; and where the spans are then.

    >>> restyle_numbers("weck mich um 7 uhr", [(13, 18)], "de")
    ('weck mich um sieben uhr', [(13, 23)])
    """
    edges = {edge for span in spans for edge in span}
    changes = to_words(text, language) or to_digits(text, language)
    changes = [change for change in changes if edges.isdisjoint(range(change.start + 1, change.end))]
    return changed(text, changes), [(_moved(start, changes), _moved(end, changes)) for start, end in spans]


def _moved(offset: int, changes: list[Change]) -> int:
    return offset + sum(len(new) - (end - start) for start, end, new in changes if end <= offset)
