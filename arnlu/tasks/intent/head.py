"""What turns sentence vectors into intents, for the intent task and the joint one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity, cross_entropy, normalize

from arnlu.encoders.text import TextEncoder
from arnlu.errors import InputError, SettingsError
from arnlu.ops.hardware import to_device
from arnlu.ops.padding import take
from arnlu.protocols import Encoder
from arnlu.records import Label, Record
from arnlu.records.scope import means_out_of_scope
from arnlu.tasks.base import Table
from arnlu.tasks.inputs import Input
from arnlu.tasks.intent.objective import Streams, intent_losses
from arnlu.tasks.intent.prototypes import Prototypes
from arnlu.tasks.intent.settings import IntentSettings
from arnlu.tasks.intent.spelling import SpellingClassifier
from arnlu.tasks.runtime import Floats
from arnlu.tasks.torch_runtime import HeadSpec, example_states

_FEWEST_OF_ONE_INTENT = 5
_ANCHORS_A_STEP = 4
_ANCHOR_WEIGHT = 2.0


def describe_intents(intents: Sequence[Label], settings: Any) -> Record:
    labels = {str(intent): intent for intent in intents}
    if all(map(means_out_of_scope, labels)):
        raise InputError("Every training row is out of scope.\nAdd rows with the intents that should be understood.")
    if len(labels) < 2 and settings.head != "prototypes":
        raise InputError(
            f'Every training row has the intent "{intents[0]}", and this method needs two or more.\n'
            'Add rows with the intent "out_of_scope", or use the default method with a text encoder.'
        )
    if len(labels) < 2 and len(intents) < _FEWEST_OF_ONE_INTENT:
        raise InputError(
            f'Too few rows show where the only intent, "{intents[0]}", ends.\nGive {_FEWEST_OF_ONE_INTENT} or more.'
        )
    return {"labels": [labels[name] for name in sorted(labels)]}


def set_up_encoder(encoder: Encoder, settings: Any) -> None:
    if settings.head == "prototypes" and encoder.modality != "text":
        raise SettingsError("The few-shot method and its prototypes need a text encoder.\nUse the default method.")
    if settings.pooling == "mean":
        if not isinstance(encoder, TextEncoder):
            raise SettingsError('pooling = "mean" needs a built-in text encoder.\nLeave it out.')
        encoder.pool_by_mean()


class IntentHead(nn.Module):
    def __init__(self, dim: int, settings: IntentSettings, schema: Record) -> None:
        super().__init__()
        self.settings, self._dim = settings, dim
        self.labels: list[Label] = schema["labels"]
        self.label_ids = {str(label): index for index, label in enumerate(self.labels)}
        hidden = [nn.Linear(dim, dim), nn.GELU()] if settings.head == "mlp" else []
        self.classifier = (
            Prototypes(torch.ones(len(self.labels), dim))
            if settings.head == "prototypes"
            else nn.Sequential(*hidden, nn.Dropout(0.1), nn.Linear(dim, len(self.labels)))
        )
        self.names: dict[str, str] = {}  # the labels' words, where they are worth learning from
        self.spelling = SpellingClassifier(len(self.labels)) if settings.spelling_weight else None
        self.anchors: dict[str, Floats] = {}  # texts from outside the application, with their vectors before training

    def draw_anchors(self) -> list[str]:
        if not self.anchors:
            return []
        texts = list(self.anchors)
        return [texts[index] for index in torch.randperm(len(texts))[:_ANCHORS_A_STEP].tolist()]

    def anchor_loss(self, texts: Sequence[str], vectors: Tensor) -> Tensor:
        """Holds anchors where they were. A small set would otherwise draw every text towards its intents."""
        before = to_device(np.array([self.anchors[text] for text in texts]), vectors.device)
        return _ANCHOR_WEIGHT * (1 - cosine_similarity(vectors.float(), before)).mean()

    def start_from(self, directions: Floats) -> None:
        self.classifier.load_state_dict({"directions": torch.from_numpy(directions)})

    def lookup_tables(self) -> dict[Table, float]:
        return {self.spelling.table: self.settings.spelling_learning_rate} if self.spelling else {}

    def losses(
        self, texts: Sequence[Input], vectors: Tensor, gold: Tensor, asr: Tensor, intents: Sequence[Label]
    ) -> dict[str, Tensor]:
        """`gold` and `asr` hold the indices of each utterance's transcripts among `texts` and their `vectors`."""
        labels = torch.tensor([self.label_ids[str(intent)] for intent in intents])
        losses = intent_losses(Streams(vectors, self.classifier(vectors), gold, asr), labels, self.settings)
        if self.spelling:
            # Trained apart, so that neither classifier leans on the other and their errors stay different.
            logits = take(self.spelling(texts), torch.cat([gold, asr]))
            losses["spelling"] = cross_entropy(logits, to_device(labels.repeat(2), logits.device))
        return losses

    def forward(self, vectors: Tensor, spelling: Tensor | None = None) -> Tensor:
        """Each label's probability. `spelling` holds the other classifier's logits."""
        logits: Tensor = self.classifier(vectors.float())
        return (logits if spelling is None else logits + self.settings.spelling_weight * spelling).softmax(-1)

    def read(self, vectors: Tensor, spelling: Tensor | None = None) -> Tensor:
        """The probabilities, and beside them the vectors at length 1: one array, so the device is waited for once."""
        return torch.cat([self(vectors, spelling), normalize(vectors.float(), dim=-1)], 1)

    def heads(self) -> dict[str, HeadSpec]:
        inputs = {"vectors": example_states("texts", 2, self._dim)}
        if self.spelling:
            inputs["spelling"] = example_states("texts", 2, len(self.labels))
        return {"intent": HeadSpec(self.read, self, inputs, "chances")}

    def tables(self) -> dict[str, Tensor]:
        return {"spelling": self.spelling.table.weight} if self.spelling else {}
