"""What turns sentence vectors into intents, for the intent task and the joint one."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from arnlu.errors import InputError
from arnlu.ops.hardware import to_device
from arnlu.ops.padding import take
from arnlu.records import Label, Record
from arnlu.tasks.base import Table
from arnlu.tasks.inputs import Input
from arnlu.tasks.intent.objective import Streams, intent_losses
from arnlu.tasks.intent.settings import IntentSettings
from arnlu.tasks.intent.spelling import SpellingClassifier
from arnlu.tasks.torch_runtime import HeadSpec, example_states


def describe_intents(intents: Sequence[Label]) -> Record:
    labels = {str(intent): intent for intent in intents}
    if len(labels) < 2:
        raise InputError(f'Every training row has the intent "{intents[0]}".\nA classifier needs two or more.')
    return {"labels": [labels[name] for name in sorted(labels)]}


class IntentHead(nn.Module):
    def __init__(self, dim: int, settings: IntentSettings, schema: Record) -> None:
        super().__init__()
        self.settings, self._dim = settings, dim
        self.labels: list[Label] = schema["labels"]
        self.label_ids = {str(label): index for index, label in enumerate(self.labels)}
        hidden = [nn.Linear(dim, dim), nn.GELU()] if settings.head == "mlp" else []
        self.classifier = nn.Sequential(*hidden, nn.Dropout(0.1), nn.Linear(dim, len(self.labels)))
        self.spelling = SpellingClassifier(len(self.labels)) if settings.spelling_weight else None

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

    def heads(self) -> dict[str, HeadSpec]:
        inputs = {"vectors": example_states("texts", 2, self._dim)}
        if self.spelling:
            inputs["spelling"] = example_states("texts", 2, len(self.labels))
        return {"intent": HeadSpec(self, self, inputs, "chances")}

    def tables(self) -> dict[str, Tensor]:
        return {"spelling": self.spelling.table.weight} if self.spelling else {}
