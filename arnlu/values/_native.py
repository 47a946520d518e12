"""The compiled half of this package. Its types are in _native.pyi."""

from arnlu._core.bias import GeneralWords, Pieces, Prefix, Scorer, extend, search_ctc, words_in
from arnlu._core.values import PHONEMES, SOUNDS, Catalogue, Channel, Dictionary, WordModel, confusion_costs

__all__ = [
    "PHONEMES",
    "SOUNDS",
    "Catalogue",
    "Channel",
    "Dictionary",
    "GeneralWords",
    "Pieces",
    "Prefix",
    "Scorer",
    "WordModel",
    "confusion_costs",
    "extend",
    "search_ctc",
    "words_in",
]
