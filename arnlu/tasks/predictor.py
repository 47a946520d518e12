"""What `predict` and `evaluate` need from a model, whether it is a task in torch or an export."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

from arnlu.errors import SettingsError
from arnlu.records import Record, Row, in_chunks
from arnlu.records.dialogues import in_dialogues

Postprocess = Callable[[Sequence[Row], list[Record]], list[Record]]
"""From rows and their raw predictions, to the predictions that users get."""


class FixedSettingError(SettingsError):
    def __init__(self, key: str, adjustable: Sequence[str]) -> None:
        super().__init__(key, adjustable)

    def __str__(self) -> str:
        key, adjustable = self.args
        others = f"It takes only {', '.join(adjustable)}." if adjustable else "Leave out --set."
        return f'This model has no setting "{key}" that can be changed after training.\n{others}'


class Predictor(ABC):
    predicts: tuple[str, ...]
    """The keys of `prediction` that have a scorer. The mean of the scorers' headlines selects the checkpoint."""
    sequential = False
    """Whether a row's prediction depends on its dialogue's earlier rows. `predict` is then given whole dialogues."""
    listens = False
    """Whether it reads audio, and not a transcript."""

    adjustable: tuple[str, ...] = ()
    """The settings that `adjust` takes, for its error to list."""

    @abstractmethod
    def predict(self, rows: Sequence[Row]) -> list[Record]:
        """A prediction for each row, made without reading its labels. Called in eval mode."""

    def predict_labelled(self, rows: Sequence[Row]) -> list[Record]:
        """For `evaluate`: the predictions, with any further keys that the scorer knows and that labels may help."""
        return self.predict(rows)

    def predict_through(self, postprocess: Postprocess, rows: Sequence[Row], *, labelled: bool) -> list[Record]:
        """Postprocessed predictions. A tracker overrides this, since each turn builds on the last one's."""
        return postprocess(rows, self.predict_labelled(rows) if labelled else self.predict(rows))

    def predict_all(self, rows: Iterable[Row]) -> list[Record]:
        """For any number of rows."""
        return [prediction for chunk in self.chunks(rows) for prediction in self.predict(chunk)]

    def chunks(self, rows: Iterable[Row]) -> Iterator[list[Row]]:
        """The rows as `predict` takes them. A file's rows are batched alike, whatever other files come with it."""
        if self.sequential:
            return filter(None, [list(rows)])
        return (chunk for _, file_rows in groupby(rows, attrgetter("file")) for chunk in in_chunks(file_rows))

    def separable(self, rows: Sequence[Row]) -> list[list[int]]:
        """The least groups of rows that can be predicted apart from the others, as indices into `rows`."""
        return in_dialogues(rows) if self.sequential else [[index] for index in range(len(rows))]

    def adjust(self, key: str, value: Any) -> None:
        """Change a setting of a trained model, if it is one that only prediction reads."""
        raise FixedSettingError(key, self.adjustable)

    def knows(self, label: str) -> bool:
        """Whether the model can predict this label."""
        return True

    def kept_text(self) -> list[str]:
        """For the model card: what the schema and the tables hold of the training text, besides the labels' names."""
        return []
