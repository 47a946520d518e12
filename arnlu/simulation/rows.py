"""`arnlu.noise`: gives rows a simulated `asr`, and the entity labels on it."""

import os
import random
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import msgspec

from arnlu.alignment.pairs import Entity, check_length, check_offsets
from arnlu.audio.segments import rows_output
from arnlu.errors import InputError, SettingsError
from arnlu.records import Record, Row, Source, line_with, read_rows, replacing_asr, source_name, with_fields
from arnlu.records.files import FilePath
from arnlu.simulation.learning import learn_profile
from arnlu.simulation.nbest import simulate_lists
from arnlu.simulation.profile import Profile
from arnlu.simulation.simulator import Run, Simulator

DEFAULT_WER = 0.2
_BATCH_CHARACTERS = 200_000
_BATCH_ROWS = 5000
_MOST_HYPOTHESES = 100


class _Said(msgspec.Struct, gc=False):
    text: str
    entities: list[Entity] | None = None


class NoiseSummary(NamedTuple):
    rows: int
    wer: float  # without changes of form

    def __str__(self) -> str:
        return f"Simulated errors in {self.rows:,} rows, at {self.wer:.1%} WER."


def noise(
    rows: Source,
    *,
    wer: float | None = None,
    learn_from: Source | None = None,
    restyle: float | None = None,
    nbest: int = 1,
    seed: int = 0,
    language: str | None = None,
) -> list[Record]:
    """Copies of the rows with a simulated `asr`. Those with `entities` also get `asr_entities` and `dropped`.

    Args:
        rows: Dictionaries with `text`, or the path of a JSON Lines file of them. Whatever was made from an earlier
            `asr`, such as `nbest` or `prediction`, is removed.
        wer: The word error rate to reach. By default that of `learn_from`, or else 0.2.
        learn_from: Rows with `text` and `asr`, whose errors are imitated.
        restyle: The share of rows whose case, punctuation and numbers take the other form, on top of `wer`. By default,
            as many as add one point.
        nbest: The most hypotheses for a row. With more than 1, rows also get `nbest` and `asr_scores`.
        seed: The same rows and seed give the same errors.
        language: A code such as "de". By default, it is told from the first rows.

    >>> noise([{"text": "Set it to -5."}], wer=0, restyle=1)[0]["asr"]
    'set it to minus five'
    """
    return [
        with_fields(row.fields, new) for _, row, new in _simulate(rows, wer, learn_from, restyle, nbest, seed, language)
    ]


def noise_file(
    source: FilePath,
    output: FilePath,
    *,
    wer: float | None = None,
    learn_from: Source | None = None,
    restyle: float | None = None,
    nbest: int = 1,
    seed: int = 0,
    language: str | None = None,
) -> NoiseSummary:
    """`noise` from one JSON Lines file to another, in constant memory. The other arguments are those of `noise`.

    Example:
        summary = arnlu.noise_file("clean.jsonl", "noisy.jsonl", wer=0.3)
        print(summary.rows, summary.wer)
    """
    count = 0
    run = None
    with rows_output(source, output) as write:
        for run, row, new in _simulate(source, wer, learn_from, restyle, nbest, seed, language):  # noqa: B007 (the last is used)
            write(line_with(row.line, new))
            count += 1
    return NoiseSummary(count, run.errors / max(run.words, 1) if run else 0.0)


def read_profile(source: Source) -> Profile:
    if profile := learn_profile(read_rows(source)):
        return profile
    raise InputError(f'{source_name(source)} has no errors to learn from.\nGive rows whose "asr" and "text" differ.')


def simulated_fields(rows: Iterable[Row], run: Run) -> Iterator[tuple[Row, Record]]:
    return chain.from_iterable(_hear(batch, run) for batch in _batches(rows))


def _simulate(
    source: Source,
    wer: float | None,
    learn_from: Source | None,
    restyle: float | None,
    nbest: int,
    seed: int,
    language: str | None,
) -> Iterator[tuple[Run, Row, Record]]:
    for name, value in (("The WER", wer), ("The share to restyle", restyle)):
        if value is not None and not 0 <= value <= 1:
            raise SettingsError(f"{name} must be from 0 to 1, not {value}.\nWrite 20% as 0.2.")
    if not 1 <= nbest <= _MOST_HYPOTHESES:
        raise SettingsError(f"nbest must be from 1 to {_MOST_HYPOTHESES}, not {nbest}.")
    if seed < 0:
        raise SettingsError(f"The seed must be 0 or more, not {seed}.")
    if isinstance(source, str | os.PathLike) and source == learn_from == "-":
        raise SettingsError("Standard input cannot hold both the rows and the pairs to learn from.")
    profile = None if learn_from is None else read_profile(learn_from)
    if wer is None:
        wer = min(profile.wer, 1.0) if profile and profile.wer else DEFAULT_WER
    run = None
    list_draws = random.Random(seed)  # apart from the run's, so that `asr` does not depend on `nbest`
    for batch in _batches(read_rows(source)):
        run = run or Run(Simulator((said.text for _, said in batch), profile, language), wer, restyle, [seed])
        heard = list(_hear(batch, run))
        if nbest > 1:
            texts, best = [said.text for _, said in batch], [new["asr"] for _, new in heard]
            lists = simulate_lists(run.simulator, texts, best, nbest, list_draws)
            heard = [(row, new | fields) for (row, new), fields in zip(heard, lists, strict=True)]
        for row, new in heard:
            yield run, row, new


def _batches(rows: Iterable[Row]) -> Iterator[list[tuple[Row, _Said]]]:
    """Cut by their text alone, so that the result is the same from a file and from Python."""
    batch = []
    size = 0
    for row in rows:
        said = row.parse(_Said)
        if not said.text.isascii():
            row.transcripts()
        check_length(row, "text", said.text)
        check_offsets(row, said.entities or (), "text", said.text)
        batch.append((row, said))
        if (size := size + len(said.text)) >= _BATCH_CHARACTERS or len(batch) == _BATCH_ROWS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _hear(batch: list[tuple[Row, _Said]], run: Run) -> Iterator[tuple[Row, Record]]:
    """Each row's new fields. None removes one that described an earlier `asr`."""
    spans = [[(entity.start, entity.end) for entity in said.entities or ()] for _, said in batch]
    heard = run.hear([said.text for _, said in batch], spans)
    for (row, said), asr, carried in zip(batch, *heard, strict=True):
        kept: list[Record] | None = None
        dropped: list[Record] | None = None
        if said.entities is not None:
            kept, dropped = [], []
            for source, (start, end) in enumerate(carried):
                if end:
                    labels = said.entities[source].carried_fields()
                    kept.append({"start": start, "end": end, **labels, "source": source, "score": 1.0})
                else:
                    dropped.append({"source": source, "reason": "deleted"})
        yield row, replacing_asr({"asr": asr, "asr_entities": kept, "dropped": dropped})
