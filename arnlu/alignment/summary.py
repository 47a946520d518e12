"""How many entities were kept and dropped, by label and reason."""

from collections import Counter

import msgspec

from arnlu import _core
from arnlu.terminal import format_table

_LABELS_SHOWN = 60


class Summary(msgspec.Struct):
    rows: int = 0
    rows_without_entities_field: int = 0
    by_label: dict[str, Counter[str]] = {}
    """For each label, the number "kept" and the number dropped for each reason."""

    @property
    def total(self) -> Counter[str]:
        return sum(self.by_label.values(), Counter())

    def __str__(self) -> str:
        total = self.total
        text = f"Aligned {self.rows:,} rows: kept {total['kept']:,} of {total.total():,} entities."
        if self.rows_without_entities_field:
            text += f' {self.rows_without_entities_field:,} of the rows have no "entities" field.'
        if not total:
            return text
        labels = sorted(self.by_label.items(), key=lambda item: (-item[1].total(), item[0]))
        if others := labels[_LABELS_SHOWN:]:
            labels[_LABELS_SHOWN:] = [(f"({len(others):,} more)", sum((counts for _, counts in others), Counter()))]
        fates = [fate for fate in _core.FATES if total[fate] or fate == "kept"]
        table = [["label", "entities", "share kept", *fates]]
        for label, counts in [*labels, ("all", total)]:
            share = f"{counts['kept'] / counts.total():.1%}"
            table.append([label, f"{counts.total():,}", share, *(f"{counts[fate]:,}" for fate in fates)])
        return f"{text}\n{format_table(table)}"
