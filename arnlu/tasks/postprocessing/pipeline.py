"""A predictor, followed by the steps that work on its predictions."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from arnlu.records import Record, Row
from arnlu.records.times import timed_predictions
from arnlu.tasks.intent.trials import Trials
from arnlu.tasks.postprocessing.entity_confidence import EntityConfidence
from arnlu.tasks.postprocessing.intent_confidence import IntentConfidence
from arnlu.tasks.postprocessing.phrasing import Phrasing
from arnlu.tasks.postprocessing.resolving.resolver import Resolver
from arnlu.tasks.postprocessing.state_confidence import StateConfidence
from arnlu.tasks.postprocessing.step import HIDDEN_KEYS, Evidence, Step
from arnlu.tasks.postprocessing.written import WrittenForms
from arnlu.tasks.predictor import FixedSettingError, Predictor
from arnlu.values.bias import Bias
from arnlu.values.given import GivenLists
from arnlu.values.lists import Lists
from arnlu.values.phrases import Phrases

STEPS: tuple[type[Step], ...] = (IntentConfidence, WrittenForms, Resolver, EntityConfidence, StateConfidence, Phrasing)


class Pipeline(Predictor):
    """Gives the predictions that users get, for any task, in torch or exported."""

    def __init__(self, predictor: Predictor, steps: Sequence[Step], *, whole: bool = True) -> None:
        """One that is not `whole` has further steps to come, and leaves them what only steps read."""
        self._predictor, self._steps, self._is_whole = predictor, list(steps), whole
        self.predicts, self.sequential, self.listens = predictor.predicts, predictor.sequential, predictor.listens

    @classmethod
    def of(cls, predictor: Predictor, schema: Record, saved: Mapping[str, Record]) -> "Pipeline":
        """With every step that suits the predictor. `saved` is what `state` gave."""
        suitable = (step for step in STEPS if not {*step.parts}.isdisjoint(predictor.predicts))
        return cls(predictor, [step(schema, saved.get(step.name)) for step in suitable])

    def fit(
        self,
        train_rows: Sequence[Row],
        dev_rows: Sequence[Row],
        settings: Record,
        lists: GivenLists,
        cross_validation: Trials | None = None,
    ) -> None:
        for index, step in enumerate(self._steps):
            earlier = Pipeline(self._predictor, self._steps[:index], whole=False)
            given = train_rows, dev_rows, settings, earlier, earlier.postprocess, lists, cross_validation
            step.fit(Evidence(*given, network=self._predictor))

    def state(self) -> dict[str, Record]:
        return {step.name: step.state() for step in self._steps}

    @property
    def phrases(self) -> Phrases:
        return next((step.phrases for step in self._steps if isinstance(step, Phrasing)), Phrases())

    @property
    def lists(self) -> Lists:
        return next((step.lists for step in self._steps if isinstance(step, Resolver)), {})

    @cached_property
    def bias(self) -> Bias | None:
        """For the recogniser of a cascade. None if the setting `bias` is false."""
        is_used = any(step.is_used for step in self._steps if isinstance(step, Phrasing))
        return Bias.of(self.phrases, self.lists) if is_used else None

    def kept_text(self) -> list[str]:
        return [*self._predictor.kept_text(), *(statement for step in self._steps for statement in step.kept_text())]

    def prepare(self) -> None:
        """Build now what the steps would build on first use."""
        for step in self._steps:
            if isinstance(step, Resolver):
                step.prepare()

    def postprocess(self, rows: Sequence[Row], predictions: list[Record]) -> list[Record]:
        for step in self._steps:
            predictions = step(rows, predictions)
        if not self._is_whole:
            return predictions
        predictions = timed_predictions(rows, predictions)
        return [{key: value for key, value in found.items() if key not in HIDDEN_KEYS} for found in predictions]

    def predict(self, rows: Sequence[Row]) -> list[Record]:
        return self._predictor.predict_through(self.postprocess, rows, labelled=False)

    def predict_labelled(self, rows: Sequence[Row]) -> list[Record]:
        return self._predictor.predict_through(self.postprocess, rows, labelled=True)

    def chunks(self, rows: Iterable[Row]) -> Iterator[list[Row]]:
        return self._predictor.chunks(rows)

    def separable(self, rows: Sequence[Row]) -> list[list[int]]:
        return self._predictor.separable(rows)

    def knows(self, label: str) -> bool:
        return self._predictor.knows(label)

    def adjust(self, key: str, value: Any) -> None:
        owner = next((step for step in self._steps if key in step.adjustable), self._predictor)
        try:
            owner.adjust(key, value)
        except FixedSettingError:
            adjustable = [*self._predictor.adjustable, *(name for step in self._steps for name in step.adjustable)]
            raise FixedSettingError(key, adjustable) from None
        self.notice(key, value)

    def notice(self, key: str, value: Any) -> None:
        """Tell every step of a setting that has been changed, or of another language."""
        for step in self._steps:
            step.notice(key, value)
        vars(self).pop("bias", None)
