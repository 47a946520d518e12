"""A recogniser's output, joined by id to the rows that hold the gold text."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import msgspec

from arnlu.formats.base import RECORDING_OF, ConversionSummary, Options, in_audio_folder
from arnlu.records import MADE_FROM_ASR, Label, Row, replacing_asr, with_fields

# Transferred labels are left behind, since they point into the entities of the hypothesis's own row.
_FROM_HYPOTHESIS = ("id", *(name for name in MADE_FROM_ASR if name not in ("asr_entities", "dropped")), "audio")
_FROM_RECORDING = (*_FROM_HYPOTHESIS, "dialogue", "group", "speaker", RECORDING_OF)


class _Named(msgspec.Struct):
    id: Label


def one_row_per_recording(rows: Iterable[Row], options: Options) -> Iterator[Row]:
    """A sentence with several `recordings` becomes a group of rows."""
    for row in rows:
        recordings = row.fields.get("recordings")
        if not (recordings and isinstance(recordings, list)):
            yield row
            continue
        for name in map(str, recordings):
            changes = {"id": name, "group": row.fields.get("id"), "audio": in_audio_folder(name, options)}
            yield row._replace(fields=with_fields(row.fields, changes | {"recordings": None}))


def _by_id(rows: Iterable[Row]) -> Iterator[tuple[str, Row]]:
    seen: dict[str, tuple[str | None, int]] = {}
    for row in rows:
        row_id = str(row.parse(_Named).id)
        if row_id in seen:
            file, line = seen[row_id]
            raise row.error(f"{file}, line {line} has the same id.", "Files are joined by id, so each must be unique.")
        seen[row_id] = row.file, row.number
        yield row_id, row


def _hypotheses_by_id(hypotheses: Sequence[Row], options: Options) -> dict[str, list[Row]]:
    """What each row takes from its hypotheses. It has several where several speakers read it aloud."""
    by_id = defaultdict(list)
    files_with_asr = {row.file for row in hypotheses if row.fields.get("asr") is not None}
    for hypothesis_id, row in _by_id(hypotheses):
        if row.fields.get("asr") is None and not row.asr_failed:
            if row.file in files_with_asr:  # so its `text` is gold
                options.notes['hypotheses with no "asr" in a file whose others have it, left out'] += 1
                continue
            options.report_choice('Read the hypotheses\' "text" as asr.')
        taken = _FROM_RECORDING if RECORDING_OF in row.fields else _FROM_HYPOTHESIS
        fields = {name: row.fields[name] for name in taken if name in row.fields}
        if not row.asr_failed:
            fields["asr"] = row.model_input()
        by_id[str(fields.get(RECORDING_OF, hypothesis_id))].append(row._replace(fields=fields))
    return by_id


def joined(
    rows: Iterable[Row], hypotheses: Iterable[Row], options: Options, summary: ConversionSummary, *, matched_only: bool
) -> Iterator[Row]:
    unmatched = _hypotheses_by_id(list(hypotheses), options)

    def matched_rows() -> Iterator[tuple[object, Row]]:
        for row_id, row in _by_id(rows):
            partners = unmatched.pop(row_id, [])
            for partner in partners:
                changes = replacing_asr(partner.fields)
                if RECORDING_OF not in changes:
                    changes["id"] = row.fields["id"]  # as the row writes it: 7 or "7"
                yield row.fields.get("dialogue"), row._replace(fields=with_fields(row.fields, changes))
            if not partners:
                summary.without_hypothesis.append(row_id)
                if not matched_only:
                    summary.notes['rows with no hypothesis that keep the "asr" which they had'] += "asr" in row.fields
                    yield row.fields.get("dialogue"), row

    for dialogue, pairs in groupby(matched_rows(), key=lambda pair: pair[0]):
        turns: Iterable[Row] = (row for _, row in pairs)
        if dialogue is not None:  # each speaker's reading of a dialogue stays together
            turns = sorted(turns, key=lambda row: str(row.fields.get("dialogue")))
        yield from turns

    summary.without_gold += unmatched
    if not matched_only:
        for partners in unmatched.values():
            yield from partners
    fate = "left out" if matched_only else "kept; --matched-only leaves them out"
    summary.notes[f"rows with no partner, {fate}"] += len(summary.without_hypothesis) + len(unmatched)
