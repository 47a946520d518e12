"""Unlabelled ASR text as training examples, with a teacher's answers for labels."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np

from arnlu.errors import SettingsError
from arnlu.models.model import Model
from arnlu.records import Record, Row, with_fields
from arnlu.tasks.base import Example, Task
from arnlu.tasks.inputs import training_size
from arnlu.tasks.settings import Precision
from arnlu.training.settings import Recipe

_TEACHABLE = frozenset({"intent", "entities"})
_LABEL_FIELDS = "intent", "entities", "asr_entities"
_ENTITY_FIELDS = "start", "end", "label", "role"
_TAUGHT_PER_LABELLED = 2  # in an epoch, so that a large log neither swamps the labels nor sets the time

log = logging.getLogger(__name__)


def split_off_unlabelled(rows: list[Row], recipe: Recipe) -> tuple[list[Row], list[Row]]:
    """The rows that should have labels, and those that a teacher is to label."""
    can_be_taught = recipe.modality == "text" and _TEACHABLE.issuperset(recipe.task_class.predicts)
    if recipe.loop.teacher and not can_be_taught:
        raise SettingsError("Only intent, ner and joint models that read text can have a teacher.\nLeave it out.")
    unlabelled = list(filter(_is_unlabelled, rows)) if can_be_taught else []
    if recipe.loop.teacher and not unlabelled:
        raise SettingsError(
            'The teacher has nothing to label.\nAdd training rows that have "asr", and no "text" and no labels.'
        )
    if len(unlabelled) == len(rows):
        needed = " and ".join(f'"{part}"' for part in recipe.task_class.predicts)
        raise rows[0].error("the row has no labels, and nor has any other.", f"Add rows that have {needed}.")
    for row in unlabelled:  # a bad row is refused before a teacher has been trained
        training_size(row, row.model_input())
    return [row for row in rows if not _is_unlabelled(row)] if unlabelled else rows, unlabelled


def _is_unlabelled(row: Row) -> bool:
    """Someone has worked on a row that has gold text, so a label that is missing from it is a mistake."""
    is_bare = all(row.fields.get(name) is None for name in ("text", *_LABEL_FIELDS))
    return is_bare and row.fields.get("asr") is not None and not row.asr_failed


def taught_examples(
    teacher: Model, student: Task, rows: Sequence[Row], recipe: Recipe, precision: Precision
) -> list[Example]:
    """The rows with the teacher's answers, less those that it does not understand or gives labels that are new."""
    if teacher.task.listens or not set(student.predicts).issubset(teacher.task.predicts):
        raise SettingsError(
            f"The teacher must read text and predict {' and '.join(student.predicts)}.\n"
            f"Give a model that was trained with --task {recipe.loop.task} and a text encoder."
        )
    with teacher.task.predicting_in(precision) if isinstance(teacher.task, Task) else nullcontext():
        predictions = teacher.pipeline.predict_all(rows)
    understood = [
        row._replace(fields=with_fields(row.fields, _as_labels(prediction)))
        for row, prediction in zip(rows, predictions, strict=True)
        if prediction.get("understood", True)
    ]
    examples = student.examples(understood, recipe.task) if understood else []
    known = [example for example in examples if all(map(student.knows, example.labels))]
    if len(known) < len(examples):
        unknown = sorted({label for example in examples for label in example.labels if not student.knows(label)})
        log.warning(
            f"{len(examples) - len(known):,} unlabelled rows are left out, since no training row has the labels that "
            f"the teacher gave them: {', '.join(unknown)}."
        )
    log.info(f"The teacher understood {len(understood):,} of the {len(rows):,} unlabelled rows.")
    return known


def _as_labels(prediction: Record) -> Record:
    entities = [
        {name: entity[name] for name in _ENTITY_FIELDS if name in entity} for entity in prediction.get("entities", ())
    ]
    return {"intent": prediction.get("intent"), "asr_entities": entities}


def epoch_share(taught: Sequence[Example], labelled_count: int, seed: int, epoch: int) -> list[Example]:
    """The taught examples of one epoch. Each has its turn before any has a second."""
    size = min(len(taught), _TAUGHT_PER_LABELLED * labelled_count)
    order = np.random.default_rng([seed, 7]).permutation(len(taught))
    return [taught[order[index % len(taught)]] for index in range(epoch * size, (epoch + 1) * size)]
