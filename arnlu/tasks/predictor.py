"""What `predict` and `evaluate` need from a model, whether it is a task in torch or an export."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, ClassVar

import msgspec

from arnlu.errors import SettingsError
from arnlu.records import Record, Row, in_chunks
from arnlu.records.dialogues import in_dialogues


class Predictor(ABC):
    predicts: tuple[str, ...]
    """The keys of `prediction` that have a scorer. The mean of the scorers' headlines selects the checkpoint."""
    sequential: ClassVar[bool] = False
    """Whether a row's prediction depends on its dialogue's earlier rows. `predict` is then given whole dialogues."""
    listens = False
    """Whether it reads audio, and not a transcript."""

    @abstractmethod
    def predict(self, rows: Sequence[Row]) -> list[Record]:
        """A prediction for each row, made without reading its labels. Called in eval mode."""

    def predict_labelled(self, rows: Sequence[Row]) -> list[Record]:
        """For `evaluate`: the predictions, with any further keys that the scorer knows and that labels may help."""
        return self.predict(rows)

    @classmethod
    def chunks(cls, rows: Iterable[Row]) -> Iterator[list[Row]]:
        """The rows as `predict` takes them. A file's rows are batched alike, whatever other files come with it."""
        if cls.sequential:
            return filter(None, [list(rows)])
        return (chunk for _, own in groupby(rows, attrgetter("file")) for chunk in in_chunks(own))

    @classmethod
    def separable(cls, rows: Sequence[Row]) -> list[list[int]]:
        """The least groups of rows that can be predicted apart from the others, as places in `rows`."""
        return in_dialogues(rows) if cls.sequential else [[place] for place in range(len(rows))]

    def adjust(self, key: str, value: Any) -> None:
        """Change a setting of a trained model, if it is one that only prediction reads."""
        raise SettingsError(f'The setting "{key}" cannot be changed in this model.\nTrain with it instead.')

    def knows(self, label: str) -> bool:
        """Whether the model can predict this label."""
        return True


def checked_setting(key: str, value: object, kind: Any) -> Any:
    """For `adjust`, to which `--set` gives every value as a string."""
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise SettingsError(f"The setting {key} cannot be {value!r}: {str(error).replace('`', '')}.") from None
