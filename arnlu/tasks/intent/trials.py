"""What a model made of texts that it had not learnt from. Its confidence is fitted on these."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arnlu.records import Label, Row
from arnlu.records.scope import means_out_of_scope
from arnlu.tasks.runtime import Floats
from arnlu.tokenization.tokens import Indices

_MOST_CONFUSIONS = 5


class Trials(NamedTuple):
    rows: Sequence[Row]  # as they were read. A negative of our own making has no `intent`
    probs: Floats  # (rows, labels)
    similarity: Floats  # (rows,) to the nearest intent's centre


def in_scope_labels(labels: Sequence[Label]) -> NDArray[np.bool_]:
    return np.array([not means_out_of_scope(label) for label in labels])


def unit_sums(vectors: Floats, label_ids: Indices, count: int) -> Floats:
    """The direction of each label's vectors. It is zero for a label that has none."""
    sums = np.zeros((count, vectors.shape[1]), np.float32)
    np.add.at(sums, label_ids, vectors)
    directions: Floats = sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-9)
    return directions


def nearest_similarity(vectors: Floats, centres: Floats) -> Floats:
    """The cosine between each unit vector and the centre that is nearest to it."""
    similarity: Floats = (vectors @ centres.T).max(1)
    return similarity


def cross_validation_summary(trials: Trials, labels: Sequence[Label]) -> str:
    """The accuracy on the gold text of requests, and the pairs of intents that were mixed up most often."""
    best = (trials.probs * in_scope_labels(labels)).argmax(1)
    answers = [
        (str(row.fields["intent"]), str(labels[index]))
        for row, index in zip(trials.rows, best, strict=True)
        if "intent" in row.fields and not means_out_of_scope(row.fields["intent"]) and not row.is_paired()
    ]
    if not answers:
        return ""
    confusions = Counter(tuple(sorted(answer)) for answer in answers if answer[0] != answer[1])
    accuracy = 1 - confusions.total() / len(answers)
    lines = [f"Cross-validated accuracy: {accuracy:.1%} of {len(answers):,} rows, before the encoder is tuned."]
    if confusions:
        lines.append("These intents are confused most often. Give them more examples, or merge them:")
        lines += [f"  {count:3} x  {' / '.join(pair)}" for pair, count in confusions.most_common(_MOST_CONFUSIONS)]
    return "\n".join(lines)
