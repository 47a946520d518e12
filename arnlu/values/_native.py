"""The compiled half of this package. Its types are in _native.pyi."""

from arnlu._core.values import PHONEMES, SOUNDS, Catalogue, Channel, Dictionary, WordModel, confusion_costs

__all__ = ["PHONEMES", "SOUNDS", "Catalogue", "Channel", "Dictionary", "WordModel", "confusion_costs"]
