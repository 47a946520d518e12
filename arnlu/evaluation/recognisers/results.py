"""The figures of a comparison of recognisers, and their tables."""

import msgspec

from arnlu.evaluation.metrics.paired import Compared
from arnlu.terminal import format_table, printable

_MOST_IDS_NAMED = 10
_FEWEST_GROUPS = 6  # with five, the least p of a permutation test is 2/32
_KEY = (
    "Percentages, with 95% bootstrap intervals over groups, and p from a paired permutation test.\n"
    "wer ignores case and punctuation, and compares numbers by what was said."
)


class RecogniserScores(msgspec.Struct, frozen=True):
    """Scores by name, as fractions: `scores["wer"].difference.value`."""

    name: str
    metrics: dict[str, Compared]
    by_label: dict[str, dict[str, Compared]]
    asr_failed: int  # compared rows with an `asr_error`, which count as wrong
    missing: list[str]  # the ids that it has no transcript for

    def __getitem__(self, metric: str) -> Compared:
        return self.metrics[metric]


class Disagreement(msgspec.Struct, frozen=True):
    """A value that some of the recognisers got right, and others wrong."""

    id: str
    label: str
    said: str
    heard: list[str | None]  # by recogniser; None where nothing like it is there
    are_wrong: list[bool]


class RecogniserComparison(msgspec.Struct, frozen=True):
    """`comparison["deepgram"]["wer"].p`, for example. Every figure is of the rows that all the recognisers have."""

    source: str
    rows: int
    groups: int
    paired_by: str  # "id" or "position"
    recognisers: list[RecogniserScores]
    mentions: dict[str, int]  # by label, the commonest first
    label_metrics: list[str]  # those of `by_label` that are shown
    only_gold: list[str]  # the names of the files that have no transcripts
    without_gold: list[str]  # ids
    disagreements: list[Disagreement]  # a sample

    def __getitem__(self, name: str) -> RecogniserScores:
        return {recogniser.name: recogniser for recogniser in self.recognisers}[name]

    def __str__(self) -> str:
        tables = [self._overall_table(), *map(self._label_table, self.label_metrics)]
        return "\n\n".join([*tables, "\n".join([_KEY, *map(printable, self.notes())])])

    def labels_with(self, metric: str) -> list[str]:
        return [label for label in self.mentions if metric in self.recognisers[0].by_label[label]]

    def notes(self) -> list[str]:
        """Which rows were compared, and which were not."""
        notes = [f"Compared {self.rows:,} rows in {self.groups:,} groups, paired by {self.paired_by}."]
        if self.groups < _FEWEST_GROUPS:
            notes.append(f"With fewer than {_FEWEST_GROUPS} groups, no difference can reach p < 0.05.")
        if self.only_gold:
            notes.append(f'Read {", ".join(self.only_gold)} as gold text alone, since no row there has "asr".')
        left_out = {f"have no transcript from {scores.name}": scores.missing for scores in self.recognisers}
        for problem, ids in (left_out | {"have no gold text": self.without_gold}).items():
            if ids:
                more = f" and {len(ids) - _MOST_IDS_NAMED:,} more" if len(ids) > _MOST_IDS_NAMED else ""
                named = ", ".join(row_id[:80] for row_id in ids[:_MOST_IDS_NAMED])
                notes.append(f"{len(ids):,} rows {problem}, and are left out of every figure: {named}{more}.")
        for scores in self.recognisers:
            if scores.asr_failed:
                notes.append(
                    f'Rows that {scores.name} failed on ("asr_error"), counted as wrong: {scores.asr_failed:,}.'
                )
        return notes

    def _overall_table(self) -> str:
        first = self.recognisers[0]
        table: list[list[object]] = [["", "recogniser", "score", f"minus {first.name}", "p"]]
        for metric in first.metrics:
            for scores in self.recognisers:
                found = scores[metric]
                p = "" if found.p is None else f"{found.p:.3f}"
                table.append(
                    [metric if scores is first else "", scores.name, found.estimate, found.difference or "", p]
                )
        return format_table(table, text_columns=2)

    def _label_table(self, metric: str) -> str:
        table: list[list[object]] = [[metric, "mentions", *(scores.name for scores in self.recognisers)]]
        for label in self.labels_with(metric):
            cells = (scores.by_label[label][metric].brief() for scores in self.recognisers)
            table.append([label, f"{self.mentions[label]:,}", *cells])
        return format_table(table)
