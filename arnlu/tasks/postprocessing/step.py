"""What a step of postprocessing is, and what it may learn from."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from arnlu.records import Record, Row
from arnlu.tasks.intent.trials import Trials
from arnlu.tasks.predictor import Postprocess, Predictor
from arnlu.values.given import GivenLists

_MOST_ROWS_TO_FIT_ON = 2000  # plenty for a few dozen weights

RUNNERS_UP = "runners_up"
"""The key of a raw prediction that holds the spans that the finder considered and did not keep. Users never see it."""
ALTERNATIVES = "alternatives"
"""The key of a raw prediction for a row with a list. It maps each `Arc` that the finder read to the `entities` and
runners-up that touch it, with the offsets that they have once the arc's words are in the text. Users never see it."""
NETWORK = "confusion_network"
"""The key of a raw prediction that holds the row's folded list, so that no step need fold it again."""
HIDDEN_KEYS = frozenset({RUNNERS_UP, ALTERNATIVES, NETWORK})
VALUE_PROB = "value_prob"
"""The key of an entity that holds the resolver's probability of its value, or 0 if that is low. Users never see it."""
SIMULATED_ASR = "asr_is_simulated"
"""The field that training gives a row whose `asr` it has made up."""


def has_simulated_asr(row: Row) -> bool:
    """Whether what the model reads of the row is a simulation."""
    return SIMULATED_ASR in row.fields and row.stream == "asr"


def has_real_asr(row: Row) -> bool:
    """Whether what the model reads of the row came from a recogniser."""
    return row.fields.get("asr") is not None and row.stream == "asr" and SIMULATED_ASR not in row.fields


@dataclass
class Evidence:
    """What there is to fit a step on, once the network is trained."""

    train_rows: Sequence[Row]
    dev_rows: Sequence[Row]  # the network has not learnt from these; there may be none
    settings: Record  # the loop's and the task's
    predictor: Predictor  # the network, and the steps before this one
    postprocess: Postprocess  # those steps alone
    lists: GivenLists
    cross_validation: Trials | None = None  # what `Task.prime` gave
    network: Predictor | None = None  # with no steps

    @cached_property
    def dev_predictions(self) -> list[Record]:
        return self.predictor.predict_all(self.dev_rows)


def thinned(rows: Sequence[Row]) -> Sequence[Row]:
    """Evenly spaced rows, few enough to fit a step on quickly."""
    return rows[:: len(rows) // _MOST_ROWS_TO_FIT_ON + 1]


class Step(ABC):
    """It is built for every model that predicts one of `parts`, and must do no harm before it is fitted."""

    name: ClassVar[str]
    parts: ClassVar[tuple[str, ...]]
    adjustable: ClassVar[tuple[str, ...]] = ()
    """The settings that can be changed in a trained model."""

    @abstractmethod
    def __init__(self, schema: Record, saved: Record | None) -> None:
        """`saved` is what `state` gave, or None for a new model and for one from before this step existed."""

    @abstractmethod
    def fit(self, evidence: Evidence) -> None: ...

    @abstractmethod
    def state(self) -> Record:
        """JSON for the model's folder."""

    def kept_text(self) -> list[str]:
        """For the model card: what `state` holds of the training text, in sentences that quote none of it."""
        return [f'`postprocessing.json` has what the step "{self.name}" learnt, which may include training text.']

    @abstractmethod
    def adjust(self, key: str, value: Any) -> None:
        """Change one of `adjustable`."""

    def notice(self, key: str, value: Any) -> None:  # noqa: B027 (most steps have no use for it)
        """Take note of a setting that has been changed in the predictor or in a step."""

    @abstractmethod
    def __call__(self, rows: Sequence[Row], predictions: list[Record]) -> list[Record]:
        """The predictions as they become. A row's must not depend on the other rows, or on its labels."""
