"""Rows to check an export on, where the user gives none."""

import random
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from itertools import islice

from arnlu.records import Record, Row, read_rows
from arnlu.tasks.dst.task import DstTask
from arnlu.tasks.label_words import label_in_words
from arnlu.tasks.torch_runtime import NetworkTask

_SENTENCES = 40
_LISTS = 4
_DIALOGUES = 10
_LONGEST_TURN = 1000  # characters; that is further than T5 tells distances apart


def example_rows(task: NetworkTask) -> list[Row]:
    """Some usual texts, an empty one, a long one, and a few lists of hypotheses."""
    texts = [row.model_input() for row in islice(read_rows(str(files("arnlu") / "demo/train.jsonl")), 0, None, 3)]
    if isinstance(task, DstTask):
        return list(read_rows(_turns(task.schema["slots"], texts)))
    plain = [{"text": text} for text in (*texts[:_SENTENCES], "", " ".join(texts))]
    listed = [{"asr": text, "nbest": [f"{text} please", text.partition(" ")[2]]} for text in texts[:_LISTS]]
    return list(read_rows(plain + listed))


def _turns(values: Mapping[str, Sequence[str]], other_texts: Sequence[str]) -> Iterator[Record]:
    """The demo's sentences would change no state, so most turns name a value that the tracker knows."""
    chooser = random.Random(0)
    for dialogue, last_text in enumerate(["", " ".join(other_texts), *other_texts[: _DIALOGUES - 2]]):
        slots = chooser.choices(list(values), k=3)
        said = [(f"what {label_in_words(slot)}", chooser.choice(values[slot])) for slot in slots]
        for turn, (agent, text) in enumerate([*said, ("", last_text)]):
            yield {"dialogue": str(dialogue), "turn": turn, "agent": agent, "text": text[:_LONGEST_TURN]}
