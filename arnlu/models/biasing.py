"""What `--bias` names: a trained model, or a file of phrases or names."""

import logging
import os
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path
from statistics import median
from typing import Any

from arnlu.errors import InputError
from arnlu.models.hub import is_hub_id, model_folder
from arnlu.models.manifest import read_manifest, read_postprocessing
from arnlu.models.model import Model
from arnlu.records import Row, read_rows
from arnlu.records.files import FilePath, display_name
from arnlu.tasks.postprocessing.phrasing import Phrasing
from arnlu.tasks.postprocessing.resolving.resolver import Resolver
from arnlu.values._native import words_in
from arnlu.values.bias import Bias
from arnlu.values.given import catalogue_of
from arnlu.values.lists import Lists, entries_in, forms_of, lists_in_row, read_lists
from arnlu.values.phrases import Phrases, Utterance, utterances_in
from arnlu.values.sharpness import fit_phrases

BiasSource = FilePath | Model | Bias | Iterable[str | Mapping[str, Any]] | Mapping[str, Any]
"""A model or its folder; a file of phrases, names or rows; or the lists that such a file would hold."""

_FEWEST_PHRASE_WORDS = 4  # in the middle entry of a list of phrases; names are shorter
_SAMPLE_ENTRIES = 1000
_FILE_SUFFIXES = ".txt", ".json", ".jsonl", ".toml", ".csv", ".tsv", ".gz"

log = logging.getLogger(__name__)


def read_bias(source: BiasSource, language: str | None) -> Bias:
    """`language` is the one that the recogniser is told to hear, if any."""
    if isinstance(source, Bias):
        return source
    if isinstance(source, Model):
        return _of_model(source.pipeline.phrases, source.pipeline.lists, source.folder)
    if not isinstance(source, str | os.PathLike):
        given = Row({"bias": source if isinstance(source, Mapping) else list(source)}, None, 1)
        return _of_lists(lists_in_row(given, "bias"), "The bias", language)
    name = str(source)
    if Path(source).is_dir() or (is_hub_id(source) and not name.lower().endswith(_FILE_SUFFIXES)):
        return _of_folder(model_folder(source))
    if name.lower().removesuffix(".gz").endswith(".jsonl"):
        return _of_rows(list(read_rows(source)), display_name(source), language)
    return _of_lists(read_lists(source), display_name(source), language)


def _of_folder(folder: Path) -> Bias:
    """The network is not loaded."""
    schema, steps = read_manifest(folder).schema, read_postprocessing(folder)
    phrasing, resolver = Phrasing(schema, steps.get(Phrasing.name)), Resolver(schema, steps.get(Resolver.name))
    return _of_model(phrasing.phrases, resolver.lists, folder)


def _of_model(phrases: Phrases, lists: Lists, folder: Path) -> Bias:
    if not phrases.ngrams and not lists:
        log.warning(
            f"{folder} has no phrases or lists, so it gives no bias. A model keeps its phrases if it reads text, and "
            "was trained by this version of arnlu. You can give its training rows as the bias instead."
        )
    return Bias.of(phrases, lists)


def _of_rows(rows: list[Row], name: str, language: str | None) -> Bias:
    if not (utterances := utterances_in(rows, ("entities", "state"))):
        raise InputError(f'{name} has no row with "text" to take phrases from.')
    return Bias.of(fit_phrases(utterances, 1, language), catalogue_of(rows))


def _of_lists(lists: Lists, name: str, language: str | None) -> Bias:
    """Every entry may be said anywhere. If they are sentences, so may others that are made of their parts."""
    if not (texts := list(chain.from_iterable(map(forms_of, entries_in(chain.from_iterable(lists.values())))))):
        raise InputError(f"{name} has no entries.\nGive phrases or names, one on each line.")
    sample = texts[:: len(texts) // _SAMPLE_ENTRIES + 1]
    are_phrases = None in lists and median(len(words_in(text)) for text in sample) >= _FEWEST_PHRASE_WORDS
    utterances = [Utterance(text, (), index) for index, text in enumerate(texts)] if are_phrases else []
    return Bias.of(fit_phrases(utterances, 1, language), lists)
