"""An entity's role, such as a city's being the origin or the destination, chosen once the entity has been found."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from arnlu.ops.dropout import dropout
from arnlu.ops.hardware import to_device
from arnlu.ops.padding import take
from arnlu.records import Record
from arnlu.tasks.ner.role_choices import RoleChoices
from arnlu.tasks.ner.spans import owners, span_context
from arnlu.tasks.ner.targets import Targets
from arnlu.tokenization.words import Words

_DROPOUT = 0.1


class RoleClassifier(nn.Module):
    """A softmax over the roles of an entity's label. Labels that have a role of the same name share its weights."""

    def __init__(self, dim: int, schema: Record) -> None:
        super().__init__()
        self._choices = RoleChoices.from_schema(schema)
        self.linear = nn.Linear(4 * dim, len(self._choices.roles))
        nn.init.zeros_(self.linear.weight)

    def loss(self, words: Words[Tensor], targets: Targets) -> Tensor:
        """The cross-entropy of the labelled mentions' roles. A label with one role, or none, has nothing to learn."""
        allowed = self._choices.allowed[targets.mentions[:, 2]]
        role_ids = np.array([self._choices.index_of(role) for role in targets.roles], np.int64)
        learnable = np.flatnonzero((allowed.sum(1) > 1) & allowed[np.arange(len(allowed)), role_ids])
        first, last, _ = targets.mentions[learnable].T
        logits = self(*span_context(words, first, last, take))
        logits = logits.masked_fill(to_device(~allowed[learnable], logits.device), -torch.inf)
        losses = cross_entropy(logits, to_device(role_ids[learnable], logits.device), reduction="none")
        return targets.mean(losses, owners(words.word_bounds, first))

    def forward(self, before: Tensor, first: Tensor, last: Tensor, after: Tensor) -> Tensor:
        """(entities, roles): logits, from the states that `span_context` gives."""
        states = torch.cat([before, first, last, after], dim=-1).float()
        logits: Tensor = self.linear(dropout(states, _DROPOUT if self.training else 0.0))
        return logits
