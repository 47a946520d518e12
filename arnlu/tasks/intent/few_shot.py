"""The method for small sets: start from what a sentence encoder already knows, and train it lightly."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from arnlu import registry
from arnlu.records import Record, Row
from arnlu.records.labels import intent_of
from arnlu.records.scope import means_out_of_scope
from arnlu.simulation.non_speech import bare_words
from arnlu.tasks.intent.head import IntentHead
from arnlu.tasks.intent.predictor import READING
from arnlu.tasks.intent.prototypes import Prototypes
from arnlu.tasks.intent.settings import FEW_SHOT, METHODS, IntentSettings
from arnlu.tasks.intent.trials import Trials, in_scope_labels, nearest_similarity, unit_sums
from arnlu.tasks.label_words import label_in_words
from arnlu.tasks.postprocessing.negatives import negative_rows
from arnlu.tasks.postprocessing.wording import labelled_text
from arnlu.tasks.predictor import Predictor
from arnlu.tasks.runtime import Floats
from arnlu.tokenization.tokens import Indices

_FULL_METHOD_SETTINGS = frozenset(IntentSettings.__struct_fields__) - {"train_on_nbest"}
_SMALL_ROWS = 500
_SMALL_ROWS_AN_INTENT = 25
_STEPS = 80
_EPOCHS = 2, 12  # the fewest and the most
_FOLDS = 5
_MOST_HEARD_ROWS = 300  # of which cross-validation also reads the ASR text
_PROBE_STEPS = 15
_PROBE_LEARNING_RATE = 3e-3


def few_shot_settings(rows: Sequence[Row], settings: Record, chosen: Collection[str]) -> Record:
    """The few-shot method and its encoder's pooling, if it was asked for or suits these rows. Otherwise nothing."""
    is_asked_for = settings["method"] == FEW_SHOT
    if not is_asked_for and (settings["method"] != "default" or rows[0].listens):
        return {}
    has_one_intent = len({str(intent_of(row)) for row in rows}) == 1
    is_needed = is_asked_for or has_one_intent  # the other methods learn nothing from one class
    # A user who sets a part of the full method's loss or head means that method.
    if not is_needed and not (_is_small(rows) and set(chosen).isdisjoint(_FULL_METHOD_SETTINGS)):
        return {}
    name, source = registry.split_spec(settings["encoder"])
    encoder_class = registry.find("encoder", name)
    can_pool = hasattr(encoder_class, "sentence_pooling")
    pooling = encoder_class.sentence_pooling(source) if can_pool else None
    if pooling is None and not is_needed:
        return {}
    suited: Record = {"method": FEW_SHOT, "pooling": pooling or ("mean" if can_pool else "first")}
    # The vote learns a recogniser's habits from a few real errors, and nothing from a few simulated ones.
    if 2 * sum(row.fields.get("asr") is not None for row in rows) > len(rows):
        suited["spelling_weight"] = METHODS["full"]["spelling_weight"]
    return suited


def light_training(rows: Sequence[Row], batch_size: int) -> Record:
    """Few steps. A small set is cross-validated, and can spare no rows for a dev set."""
    epochs = int(np.clip(round(_STEPS / math.ceil(len(rows) / batch_size)), *_EPOCHS))
    return {"epochs": epochs, "dev_share": 0} if _is_small(rows) else {"epochs": epochs}


def _is_small(rows: Sequence[Row]) -> bool:
    intents = {str(intent_of(row)) for row in rows}
    return len(rows) <= max(_SMALL_ROWS, _SMALL_ROWS_AN_INTENT * len(intents))


def start_prototypes(task: Predictor, head: IntentHead, rows: Sequence[Row]) -> Trials:
    """Put each prototype at the mean of its intent's rows and name, and cross-validate on the untuned encoder."""
    labelled = [row.reading("gold") if row.is_paired() else row for row in rows]
    paired = [index for index, row in enumerate(rows) if row.is_paired()]
    heard = sorted(random.Random(0).sample(paired, min(len(paired), _MOST_HEARD_ROWS)))
    negatives = negative_rows(map(labelled_text, rows))
    tried = [*labelled, *(rows[index] for index in heard), *negatives]
    names = [label_in_words(str(label)) for label in head.labels]
    predictions = task.predict_all([*tried, *(Row({"text": name}, None, 0) for name in names)])
    vectors, name_vectors = np.split(np.array([found[READING].vector for found in predictions]), [len(tried)])

    label_ids = np.array([head.label_ids[str(intent_of(row))] for row in rows])
    row_vectors = vectors[: len(rows)]
    named = _telling_names(name_vectors, unit_sums(row_vectors, label_ids, len(names)))
    named = [index for index in named if not means_out_of_scope(head.labels[index])]
    head.names = {str(head.labels[index]): names[index] for index in named}
    examples = np.concatenate([row_vectors, name_vectors[named]])
    example_labels = np.concatenate([label_ids, named]).astype(np.int64)
    negative_vectors = vectors[len(tried) - len(negatives) :]
    head.anchors = {row.model_input(): vector for row, vector in zip(negatives, negative_vectors, strict=True)}
    head.start_from(unit_sums(examples, example_labels, len(names)))

    folds = _folds(rows, label_ids)
    example_folds = np.concatenate([folds, np.full(len(named), -1)])  # a name is never held out
    trial_folds = np.concatenate([folds, folds[heard], np.arange(len(negatives)) % _FOLDS])
    probs, similarity = np.zeros((len(tried), len(names)), np.float32), np.zeros(len(tried), np.float32)
    for fold in range(_FOLDS):
        learnt, held = example_folds != fold, trial_folds == fold
        centres = unit_sums(examples[learnt], example_labels[learnt], len(names))
        probs[held] = _probe(centres, examples[learnt], example_labels[learnt], vectors[held])
        similarity[held] = nearest_similarity(vectors[held], centres[in_scope_labels(head.labels)])
    scored = np.flatnonzero(trial_folds >= 0)
    return Trials([tried[index] for index in scored], probs[scored], similarity[scored])


def _telling_names(name_vectors: Floats, centres: Floats) -> list[int]:
    """The labels whose names say what their rows do, as "block_card" does and "intent_17" does not."""
    cosines = name_vectors @ centres.T
    nearer_centres = (cosines > cosines.diagonal()[:, None]).sum(1)
    indices: list[int] = np.flatnonzero(nearer_centres <= len(centres) // 10).tolist()
    return indices


def _folds(rows: Sequence[Row], label_ids: Indices) -> Indices:
    """Each intent's rows are dealt out evenly. A row follows its group or its copy into a fold.

    A row gets -1 where holding it out would leave its intent with nothing to learn from.
    """
    dealt: Counter[int] = Counter()
    fold_of: dict[object, int] = {}
    folds = []
    for row, label_id in zip(rows, label_ids.tolist(), strict=True):
        keys = ("text", bare_words(labelled_text(row))), ("group", row.group())
        fold = next((fold_of[key] for key in keys if key in fold_of), None)
        if fold is None:
            fold = (label_id + dealt[label_id]) % _FOLDS
            dealt[label_id] += 1
        for key in keys:
            fold_of.setdefault(key, fold)
        folds.append(fold)
    folds_of_label = defaultdict(set)
    for label_id, fold in zip(label_ids.tolist(), folds, strict=True):
        folds_of_label[label_id].add(fold)
    return np.where([len(folds_of_label[label_id]) > 1 for label_id in label_ids.tolist()], folds, -1)


def _probe(centres: Floats, examples: Floats, label_ids: Indices, held_out: Floats) -> Floats:
    """The probabilities from prototypes that are trained on frozen vectors, which stand in for the tuned model's."""
    prototypes = Prototypes(torch.from_numpy(centres.copy()))
    optimiser = torch.optim.Adam(prototypes.parameters(), _PROBE_LEARNING_RATE)
    for _ in range(_PROBE_STEPS):
        optimiser.zero_grad()
        cross_entropy(prototypes(torch.from_numpy(examples)), torch.from_numpy(label_ids)).backward()
        optimiser.step()
    probs: Floats = prototypes(torch.from_numpy(held_out)).softmax(-1).detach().numpy()
    return probs
