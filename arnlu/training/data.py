"""The rows that train and the rows that choose the epoch, and the examples of each epoch."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from random import Random
from typing import TypeVar

import numpy as np

from arnlu.errors import InputError
from arnlu.records import Record, Row, Source, Stream, no_rows, read_rows, replacing_asr, with_fields
from arnlu.simulation.learning import learn_profile
from arnlu.simulation.nbest import vary_lists
from arnlu.simulation.profile import Profile
from arnlu.simulation.rows import read_profile, simulated_fields
from arnlu.simulation.simulator import Run, Simulator
from arnlu.simulation.value_forms import vary_value_forms
from arnlu.tasks.base import Example
from arnlu.tasks.postprocessing.step import SIMULATED_ASR
from arnlu.training.cascade import Cascade
from arnlu.training.copies import copy_keys
from arnlu.training.plan import sample_groups, split_rows
from arnlu.training.settings import Recipe, suited_to
from arnlu.training.spellings import check_label_spellings
from arnlu.training.swapping import EntitySwapper
from arnlu.training.teaching import epoch_share, split_off_unlabelled
from arnlu.values.given import GivenLists, by_known_label, catalogue_of, known_labels, read_setting_lists

T = TypeVar("T")

_FEWEST_PAIRS = 1000  # fewer teach less about a recogniser than the general profile knows

log = logging.getLogger(__name__)


def _lacks_asr(row: Row) -> bool:
    """Whether ASR text may be simulated for it. A dev row that the recogniser failed on stays failed."""
    has_only_text = row.fields.get("asr") is None and isinstance(row.fields.get("text"), str)
    return has_only_text and not row.listens and not row.asr_failed


def _without_asr_error(row: Row) -> Row:
    """To training, a row that the recogniser failed on is one that has gold text alone."""
    if not row.asr_failed:
        return row
    if row.fields.get("text") is None:
        cause = 'the recogniser failed on this row ("asr_error"), and it has no "text" to learn from.'
        raise row.error(cause, "Transcribe it again, or leave it out.")
    return row._replace(fields=with_fields(row.fields, replacing_asr({})))


def _reading_text_where_silent(rows: list[Row]) -> list[Row]:
    """A row with no audio is read as text. If none has audio, they are left as they are, to be refused."""
    is_silent = [row.fields.get("audio") is None for row in rows]
    if all(is_silent):
        return rows
    if any(is_silent):
        log.info(f'{sum(is_silent):,} of the {len(rows):,} training rows have no "audio", and are read as text.')
    return [row.reading("asr") if silent else row for row, silent in zip(rows, is_silent, strict=True)]


def _take(items: Sequence[T], indices: Iterable[int]) -> list[T]:
    return [items[index] for index in indices]


class Data:
    """`train` and `dev` hold the examples of `train_rows` and `dev_rows`, before any errors are simulated.

    The `unlabelled` rows are in neither. They join the epochs once a teacher has labelled them.
    """

    def __init__(self, train: Source, dev: Source | None, recipe: Recipe, cascade: Cascade | None) -> None:
        self.recipe, self._cascade = recipe, cascade
        self.is_sequential = recipe.task_class.sequential
        snap = read_setting_lists(recipe.loop.snap)
        rows, self.unlabelled = split_off_unlabelled(self._read(train), recipe)
        self._taught: list[Example] = []
        if recipe.modality == "audio" and recipe.task_class.learns_from_text:
            rows = _reading_text_where_silent(rows)
        self.recipe = suited_to(recipe, rows)
        examples = self._examples(rows)
        dev_rows = [] if dev is None else self._read(dev)
        dev_examples = self._examples(dev_rows)
        self.lists = GivenLists(snap, catalogue_of([*rows, *dev_rows]))
        check_label_spellings([*rows, *dev_rows], recipe.task_class.predicts)
        if dev is None:
            kept, held = self._split(rows, examples)
            dev_rows, dev_examples = _take(rows, held), _take(examples, held)
            rows, examples = _take(rows, kept), _take(examples, kept)
        else:
            self._warn_of_copies(rows, dev_rows)
            sampled = self._sample_dev(dev_rows)
            dev_rows, dev_examples = _take(dev_rows, sampled), _take(dev_examples, sampled)
        self.train_rows = list(map(_without_asr_error, rows))
        self.train, self.dev = self._in_pieces(examples), dev_examples
        self._swapper: EntitySwapper | None = None
        self._simulates_asr = self._plan_simulation()
        self.dev_rows = list(self._with_asr(dev_rows, 2))

    def match_lists(self, schema: Record) -> None:
        """Check the lists' labels against the model's, before any time is spent on training."""
        labels, kind = known_labels(schema)
        snap = by_known_label(self.lists.snap, labels, kind, self.recipe.loop.snap)
        catalogue = by_known_label(self.lists.catalogue, labels, kind, None)
        if labels and len(catalogue) < len(self.lists.catalogue):
            unused = ", ".join(sorted(map(str, self.lists.catalogue.keys() - catalogue.keys())))
            log.warning(f'No training row has these labels, so their lists in "catalogue" are not used: {unused}.')
        self.lists = GivenLists(snap, catalogue)
        if any(self.lists) and "entities" in self.recipe.task_class.predicts:
            self._swapper = EntitySwapper(self.train_rows, self.lists.merged())

    def _split(self, rows: Sequence[Row], examples: Sequence[Example]) -> tuple[list[int], list[int]]:
        """The indices of the rows that train, and of those that choose the epoch. No row has a copy in the other."""
        written = {row.group() for row in rows if not row.listens} if self.recipe.modality == "audio" else set()
        if written:  # a model that listens is scored on audio alone
            spoken = [index for index, row in enumerate(rows) if row.group() not in written]
            kept, held = self._split(_take(rows, spoken), _take(examples, spoken)) if spoken else ([], [])
            return sorted({*range(len(rows))}.difference(spoken).union(_take(spoken, kept))), _take(spoken, held)
        loop = self.recipe.loop
        share = min(loop.dev_share, (loop.dev_rows or len(rows)) / len(rows))
        groups, labels = [row.group() for row in rows], [example.labels for example in examples]
        keys = copy_keys(rows, sequential=self.is_sequential)
        kept, held = split_rows(groups, keys, labels, share, loop.seed)
        if not held and share:
            log.info("There is no dev set, so every row trains and the last epoch is kept.")
        if unscored := len(rows) - len(kept) - len(held):
            log.info(f"{unscored:,} rows of the held-out groups are copies of training rows, and are not scored.")
        return kept, held

    def _sample_dev(self, dev_rows: Sequence[Row]) -> Sequence[int]:
        loop, groups = self.recipe.loop, [row.group() for row in dev_rows]
        if not loop.dev_rows or len(groups) <= loop.dev_rows:
            return range(len(groups))
        sampled = sample_groups(groups, loop.dev_rows, loop.seed)
        log.info(f"{len(sampled):,} of the {len(groups):,} dev rows choose the epoch; dev_rows sets how many.")
        return sampled

    def _warn_of_copies(self, train: Sequence[Row], dev: Sequence[Row]) -> None:
        known = set(copy_keys(train, sequential=self.is_sequential))
        dev_keys = copy_keys(dev, sequential=self.is_sequential)
        if copies := [row for row, key in zip(dev, dev_keys, strict=True) if key in known]:
            log.warning(
                f"{len(copies):,} of the {len(dev):,} dev rows are training rows too, which flatters dev scores. "
                f"The first is {copies[0].place()}."
            )

    def heard_rows(self) -> Sequence[Row]:
        """The training rows, with errors that no epoch has."""
        return self._with_asr(self.train_rows, 6)

    def add_taught(self, examples: Sequence[Example]) -> None:
        self._taught = self._in_pieces(examples)

    def epoch(self, number: int) -> list[Example]:
        """A function of the seed and `number` alone."""
        return self._labelled_epoch(number) + epoch_share(self._taught, len(self.train), self.recipe.loop.seed, number)

    def _labelled_epoch(self, number: int) -> list[Example]:
        task_class, settings, loop = self.recipe.task_class, self.recipe.task, self.recipe.loop
        random = np.random.default_rng([loop.seed, 3, number])
        swapped = self._swapper(self.train_rows, random) if self._swapper else self.train_rows
        varied = task_class.varied_with_lists(swapped, settings, self.lists.merged(), random)
        if "entities" in task_class.predicts and loop.restyle and loop.method != "gold":
            varied = vary_value_forms(varied, random, loop.language)
        rows = self._with_asr(varied, 4, number)
        if task_class.learns_from_lists(settings) and loop.noise and loop.method != "gold":
            rows = vary_lists(rows, self._simulator, Random(f"{loop.seed} {number}"))
        if rows is self.train_rows:
            return self.train
        try:
            examples = task_class.examples(rows, settings)
        except InputError:
            examples = task_class.examples(self._usable(rows, self.train_rows), settings)
        return self._in_pieces(examples)

    def _usable(self, noised: Sequence[Row], clean: Sequence[Row]) -> list[Row]:
        """A new word or value can take a row past one of the task's limits. Its group then trains as it was."""
        groups = defaultdict(list)
        for index, row in enumerate(clean):
            groups[row.group()].append(index)
        rows = list(noised)
        for indices in groups.values():  # a turn is no valid input without the rest of its dialogue
            try:
                self.recipe.task_class.examples(_take(noised, indices), self.recipe.task)
            except InputError:
                for index in indices:
                    rows[index] = clean[index]
        return rows

    def _read(self, source: Source) -> list[Row]:
        stream: Stream = "audio" if self.recipe.modality == "audio" else "asr"
        rows = [row._replace(line=b"", stream=stream) for row in read_rows(source)]
        if self._cascade:
            rows = self._cascade.transcribed(rows)
        if not rows:
            raise no_rows(source)
        return rows

    def _examples(self, rows: Sequence[Row]) -> list[Example]:
        usable = list(map(_without_asr_error, rows))
        return self.recipe.task_class.examples(usable, self.recipe.task) if rows else []

    def _in_pieces(self, examples: Iterable[Example]) -> list[Example]:
        return [piece for example in examples for piece in self.recipe.task_class.pieces(example)]

    def _plan_simulation(self) -> bool:
        """Whether ASR text is simulated for the rows that lack it."""
        loop, rows = self.recipe.loop, self.train_rows
        count = sum(map(_lacks_asr, rows))
        if not count or loop.method == "gold" or not self.recipe.task_class.reads_asr(self.recipe.task):
            return False
        lacking = f'{count:,} of the {len(rows):,} training rows have no "asr"'
        if not loop.noise:
            log.info(f'{lacking}; "text" is used in its place.')
            return False
        if self._profile is None:
            kind = "general-purpose errors"
        else:
            kind = (
                f"errors like those in {loop.noise_from}" if loop.noise_from else "errors like those of the other rows"
            )
        log.info(
            f"{lacking}, so it is simulated afresh each epoch, with {kind} at {loop.noise:.0%} WER. "
            "Dev rows without it get it once. --set noise=0 turns this off."
        )
        return True

    @cached_property
    def _profile(self) -> Profile | None:
        if self.recipe.loop.noise_from:
            return read_profile(self.recipe.loop.noise_from)
        pairs = [row for row in self.train_rows if row.is_paired()]
        return learn_profile(pairs) if len(pairs) >= _FEWEST_PAIRS else None

    @cached_property
    def _simulator(self) -> Simulator:
        """Where no row lacks ASR text, it is needed only for lists."""
        rows = [*filter(_lacks_asr, self.train_rows), *(row for row in self.train_rows if row.is_paired())]
        return Simulator([row.fields["text"] for row in rows], self._profile, self.recipe.loop.language)

    def _with_asr(self, rows: Sequence[Row], *seed_path: int) -> Sequence[Row]:
        if not self._simulates_asr:
            return rows
        loop = self.recipe.loop
        clean: Iterable[Row] = filter(_lacks_asr, rows)
        if "entities" not in self.recipe.task_class.predicts:  # a field that the task never reads must not stop it
            clean = (row._replace(fields=with_fields(row.fields, {"entities": None})) for row in clean)
        heard = simulated_fields(clean, Run(self._simulator, loop.noise, loop.restyle, [loop.seed, *seed_path]))
        return [
            row._replace(fields=with_fields(row.fields, next(heard)[1] | {SIMULATED_ASR: True}))
            if _lacks_asr(row)
            else row
            for row in rows
        ]
