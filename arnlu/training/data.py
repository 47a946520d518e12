"""The rows that train and the rows that choose the epoch, and each epoch's own examples."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from arnlu.errors import InputError
from arnlu.records import Row, Source, Stream, no_rows, read_rows, with_fields
from arnlu.simulation.learning import learn_profile
from arnlu.simulation.profile import Profile
from arnlu.simulation.rows import read_profile, simulated_fields
from arnlu.simulation.simulator import Run, Simulator
from arnlu.speech.transcribe import Transcription
from arnlu.tasks.base import Example
from arnlu.training.plan import hold_out, sample_groups
from arnlu.training.settings import Recipe
from arnlu.training.team import Team

_FEWEST_PAIRS = 1000  # fewer teach less about a recogniser than the general profile knows

log = logging.getLogger(__name__)


def _lacks_asr(row: Row) -> bool:
    return not row.listens and row.fields.get("asr") is None and isinstance(row.fields.get("text"), str)


def _warn_of_shared(train: Sequence[Row], dev: Sequence[Row]) -> None:
    def said(row: Row) -> str:
        names = "dialogue", "turn", *(("audio",) if row.fields.get("text") is None else ("text",))
        return repr(
            [row.fields.get(name) for name in names] + [row.fields.get("text") is None and row.fields.get("asr")]
        )

    known = set(map(said, train))
    if shared := [row for row in dev if said(row) in known]:
        log.warning(
            f"{len(shared):,} of the {len(dev):,} dev rows are training rows too, which flatters dev scores. "
            f"The first is {shared[0].place()}."
        )


class Data:
    """`train` and `dev` hold the examples of the rows as they were given."""

    def __init__(self, train: Source, dev: Source | None, recipe: Recipe, cascade: Transcription | None) -> None:
        self._recipe, self._cascade = recipe, cascade
        most_dev = recipe.loop.dev_rows
        rows, examples = self._read(train)
        if dev is not None:
            self.dev_rows, self.dev = self._read(dev)
            _warn_of_shared(rows, self.dev_rows)
            groups = [row.group() for row in self.dev_rows]
            if most_dev and len(groups) > most_dev:
                kept = sample_groups(groups, most_dev, recipe.loop.seed)
                log.info(f"{len(kept):,} of the {len(groups):,} dev rows choose the epoch; dev_rows sets how many.")
                self.dev_rows, self.dev = [self.dev_rows[i] for i in kept], [self.dev[i] for i in kept]
        else:
            groups = [row.group() for row in rows]
            share = min(recipe.loop.dev_share, (most_dev or len(rows)) / len(rows))
            held = hold_out(groups, [example.labels for example in examples], share, recipe.loop.seed)
            if not held:
                log.info("There is no dev set, so every row trains and the last epoch is kept.")
            self.dev_rows, self.dev = [rows[index] for index in sorted(held)], [examples[i] for i in sorted(held)]
            kept = [index for index in range(len(rows)) if index not in held]
            rows, examples = [rows[index] for index in kept], [examples[index] for index in kept]
        self._rows = rows
        self.train = self._in_pieces(examples)
        self._simulator = self._make_simulator()
        self.dev_rows = list(self._with_asr(self.dev_rows, 2))

    def epoch(self, number: int) -> list[Example]:
        """A function of the seed and `number` alone."""
        task_class, settings = self._recipe.task_class, self._recipe.task
        varied = task_class.varied(self._rows, settings, np.random.default_rng([self._recipe.loop.seed, 3, number]))
        rows = self._with_asr(varied, 4, number)
        if rows is self._rows:
            return self.train
        try:
            examples = task_class.examples(rows, settings)
        except InputError:
            examples = task_class.examples(self._usable(rows, varied), settings)
        return self._in_pieces(examples)

    def _usable(self, noised: Sequence[Row], clean: Sequence[Row]) -> list[Row]:
        """An inserted word can take a row past one of the task's limits. Its group then trains as it was."""
        groups = defaultdict(list)
        for place, row in enumerate(clean):
            groups[row.group()].append(place)
        rows = list(noised)
        for places in groups.values():  # a turn is no valid input without the rest of its dialogue
            try:
                self._recipe.task_class.examples([noised[place] for place in places], self._recipe.task)
            except InputError:
                for place in places:
                    rows[place] = clean[place]
        return rows

    def _read(self, source: Source) -> tuple[list[Row], list[Example]]:
        stream: Stream = "audio" if self._recipe.modality == "audio" else "asr"
        rows = [row._replace(line=b"", stream=stream) for row in read_rows(source)]
        if cascade := self._cascade:
            apart = [[place] for place in range(len(rows))]
            rows = Team().share_out(lambda own: [row for row, _ in cascade.of_recorded(own, replace=True)], rows, apart)
        if not rows:
            raise no_rows(source)
        return rows, self._recipe.task_class.examples(rows, self._recipe.task)

    def _in_pieces(self, whole: Iterable[Example]) -> list[Example]:
        return [piece for example in whole for piece in self._recipe.task_class.pieces(example)]

    def _make_simulator(self) -> Simulator | None:
        loop, rows = self._recipe.loop, self._rows
        clean = [row.fields["text"] for row in rows if _lacks_asr(row)]
        if not clean or loop.method == "gold" or not self._recipe.task_class.reads_asr(self._recipe.task):
            return None
        lacking = f'{len(clean):,} of the {len(rows):,} training rows have no "asr"'
        if not loop.noise:
            log.info(f'{lacking}; "text" is used in its place.')
            return None
        pairs = [row for row in rows if row.is_paired()]
        profile: Profile | None
        if loop.noise_from:
            profile, kind = read_profile(loop.noise_from), f"errors like those in {loop.noise_from}"
        else:
            profile = learn_profile(pairs) if len(pairs) >= _FEWEST_PAIRS else None
            kind = "errors like those of the other rows" if profile else "general-purpose errors"
        log.info(
            f"{lacking}, so it is simulated afresh each epoch, with {kind} at {loop.noise:.0%} WER. "
            "Dev rows without it get it once. --set noise=0 turns this off."
        )
        return Simulator(clean, profile)

    def _with_asr(self, rows: Sequence[Row], *key: int) -> Sequence[Row]:
        if self._simulator is None:
            return rows
        loop = self._recipe.loop
        clean: Iterable[Row] = filter(_lacks_asr, rows)
        if "entities" not in self._recipe.task_class.predicts:  # a field that the task never reads must not stop it
            clean = (row._replace(fields=with_fields(row.fields, {"entities": None})) for row in clean)
        heard = simulated_fields(clean, Run(self._simulator, loop.noise, loop.restyle, [loop.seed, *key]))
        return [
            row._replace(fields=with_fields(row.fields, next(heard)[1])) if _lacks_asr(row) else row for row in rows
        ]
