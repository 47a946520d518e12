"""What the training loop and the model folder need from a task. `Predictor` holds the rest."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, NamedTuple

import msgspec
import numpy as np
from torch import Tensor, nn

from arnlu.audio.clips import Clip
from arnlu.protocols import Encoder
from arnlu.records import Record, Row
from arnlu.tasks.intent.trials import Trials
from arnlu.tasks.predictor import Predictor
from arnlu.tasks.settings import Precision
from arnlu.values.lists import Lists

Table = nn.Embedding | nn.EmbeddingBag


class Example(NamedTuple):
    """One row, checked and made ready for training."""

    content: Any  # what `Task.losses` receives; anything that msgspec can encode
    size: int  # characters, or a like measure of cost, for length buckets
    labels: tuple[str, ...] = ()  # an automatic dev split leaves every label in the training rows


class Task(nn.Module, Predictor):
    """A model on top of an encoder. Draw random numbers from torch: the loop seeds it before each step."""

    Settings: ClassVar[type[msgspec.Struct]]
    """The task's own `--set` keys. A saved model that lacks a key takes its default."""
    methods: ClassVar[Mapping[str, Mapping[str, Any]]]
    """Settings by `--method` name. "default", "gold" and "paper" must be among them."""
    audio_methods: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """What each method changes when the encoder listens."""
    rate_factor: float = 1.0
    """Multiplies the encoder's automatic learning rate."""
    file_settings: ClassVar[tuple[str, ...]] = ()
    """The settings that name a file. In a config file, they are relative to it."""
    learns_from_text: ClassVar[bool] = False
    """Whether, with an encoder that listens, it can also learn from rows that have no audio."""

    def __init__(self, encoder: Encoder, settings: Any, schema: Record) -> None:
        super().__init__()
        self.encoder = encoder
        self.listens = encoder.modality == "audio"

    @classmethod
    @abstractmethod
    def examples(cls, rows: Sequence[Row], settings: Any) -> list[Example]:
        """One example for each labelled row. Raise `row.error(...)` for a row that cannot be used."""

    @classmethod
    def settings_for(cls, rows: Sequence[Row], settings: Record, chosen: Collection[str]) -> Record:
        """Settings that suit these training rows. `settings` are the loop's, and those `chosen` by the user stay."""
        return {}

    @classmethod
    def companions(cls, settings: Any, modality: str) -> dict[str, str]:
        """Further encoders, as `NAME[:SOURCE]`. `__init__` gets each by its key, and keeps it in that attribute."""
        return {}

    @classmethod
    def reads_asr(cls, settings: Any) -> bool:
        """Whether training reads `asr`. If so, it is simulated for the rows that have only `text`."""
        return getattr(settings, "streams", None) != "gold"

    @classmethod
    def learns_from_lists(cls, settings: Any) -> bool:
        """Whether training reads `nbest`. If so, lists are simulated for some rows, and some real ones are hidden."""
        return False

    @classmethod
    def varied(cls, rows: Sequence[Row], settings: Any, random: np.random.Generator) -> Sequence[Row]:
        """The training rows as one epoch reads them, one for one. Draw from `random` alone."""
        return rows

    @classmethod
    def varied_with_lists(
        cls, rows: Sequence[Row], settings: Any, lists: Lists, random: np.random.Generator
    ) -> Sequence[Row]:
        """`varied`, for a task that draws on the user's lists of values. Entities have been swapped already."""
        return cls.varied(rows, settings, random)

    @classmethod
    def pieces(cls, example: Example) -> list[Example]:
        """A training example cut into parts, if it is too long for one step."""
        return [example]

    @classmethod
    @abstractmethod
    def describe(cls, examples: Sequence[Example], settings: Any) -> Record:
        """The schema: JSON from which `__init__` can size the model, such as the list of labels."""

    def start_from(self, other: "Task") -> None:
        """Take what can be used from a trained model, whose folder was given as the source of an encoder."""

    def own_rates(self) -> dict[nn.Module, float]:
        """Parts that learn at neither the encoder's rate nor the head's."""
        return {}

    def relative_rate_parts(self) -> list[nn.Module]:
        """Parts in which each weight tensor's learning rate is in proportion to its size."""
        return []

    def begin_training(self) -> None:
        """Add whatever only training needs."""

    def prime(self, heard_rows: Callable[[], Sequence[Row]]) -> Trials | None:
        """Start from the training rows, which have `asr` as in an epoch. It may return a cross-validation on them."""
        return None

    def predicting_in(self, precision: Precision) -> AbstractContextManager[None]:
        """For the predictions that training needs, which may be as quick and as rough as its steps."""
        return nullcontext()

    def end_training(self) -> None:
        """Remove it again, before the model is saved."""

    def pretrained(self) -> list[Encoder]:
        """The parts that learn at the encoder's gentler rate."""
        return [self.encoder]

    def lookup_tables(self) -> dict[Table, float]:
        """The task's own large tables, with their learning rates. A step updates only the rows that it used."""
        return {}

    @classmethod
    def clips(cls, batch: Sequence[Any]) -> Iterable[Clip]:
        """The clips that `losses` may read for these contents, so that they can be read while the device works."""
        return ()

    def fp16_is_safe(self) -> bool:
        """Whether every encoder says that its states fit in fp16."""
        encoders = [part for part in self.children() if hasattr(part, "modality")]
        return all(getattr(encoder, "fp16_is_safe", False) for encoder in encoders)

    @abstractmethod
    def losses(self, batch: Sequence[Any]) -> dict[str, Tensor]:
        """Weighted loss terms by name, for the contents of some examples. The loop minimises their sum."""
