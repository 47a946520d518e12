"""What a row gives its model's encoder: a text, or a clip if the encoder listens."""

from arnlu.alignment.confusion import ConfusionNetwork, fold
from arnlu.audio.clips import Clip, clip_of
from arnlu.records import Row
from arnlu.records.hypotheses import Hypotheses

Input = str | Clip
Heard = str | Hypotheses
"""A text, or a list of hypotheses."""

CHARACTERS_A_SECOND = 64  # what a second of audio counts as in a batch's size, where a typical row is at most 512
# Training keeps every token's activations, so one row must fit in memory. Prediction has no such limit.
_MOST_IN_TRAINING = 20_000


def input_of(row: Row) -> Input:
    return clip_of(row, "audio") if row.listens else row.model_input()


def input_with_list(row: Row) -> Input | Hypotheses:
    """`input_of`, or all of the row's hypotheses if they say more than its best text does."""
    if row.listens:
        return clip_of(row, "audio")
    return text_or_list(row)


def text_or_list(row: Row) -> Heard:
    hypotheses = row.hypotheses()
    return hypotheses if len(hypotheses) > 1 or hypotheses[0].words else hypotheses.text


def network_of(heard: Heard) -> ConfusionNetwork:
    return ConfusionNetwork(heard) if isinstance(heard, str) else fold(heard)


def doubts_in(row: Row) -> ConfusionNetwork | None:
    """The row's confusion network, if any of its words is in doubt."""
    if row.listens or not (row.fields.get("nbest") or row.fields.get("asr_words")):
        return None
    network = fold(row.hypotheses())
    return network if network.bins else None


def training_streams(row: Row, streams: str) -> tuple[Row, Row]:
    """The row as the gold stream reads it, and as the ASR stream does. `streams` is the setting of that name.

    Where the row or the setting has one transcript, that fills both. So does the audio, for a model that listens.
    """
    if row.listens:
        return row, row
    gold = row.reading("gold")
    if streams == "gold":
        return gold, gold
    return (row if streams == "asr" or row.fields.get("text") is None else gold), row


def size_of(given: Input | Hypotheses) -> int:
    if isinstance(given, Hypotheses):
        return len(given.text)
    return len(given) if isinstance(given, str) else round(given.seconds * CHARACTERS_A_SECOND)


def training_size(row: Row, *inputs: Input) -> int:
    """That of the largest, which is checked."""
    largest = max(inputs, key=size_of)
    if (size := size_of(largest)) <= _MOST_IN_TRAINING:
        return size
    if isinstance(largest, str):
        cause = f"the text has {size:,} characters, and the limit for training is {_MOST_IN_TRAINING:,}."
    else:
        limit = _MOST_IN_TRAINING // CHARACTERS_A_SECOND
        cause = f"the audio lasts {largest.seconds:,.0f} s, and the limit for training is {limit} s."
    raise row.error(cause, "Split it into shorter rows.")
