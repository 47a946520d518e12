"""Refuses an encoder that has no tokens for the script of the training rows."""

from collections.abc import Sequence
from typing import Any

from arnlu.protocols import Writer
from arnlu.training.data import Data

_SAMPLED_ROWS = 2000
_SAMPLED_CHARACTERS = 500  # of each row
_MOST_UNKNOWN_LETTERS = 0.2  # the share of a row's letters past which it is unreadable
_MOST_UNREADABLE_ROWS = 0.05  # a few foreign rows do not spoil a set


def check_script_coverage(encoder: Any, data: Data) -> None:
    """Raise if the encoder's tokenizer would turn much of the training text into its unknown token."""
    tokenizer = getattr(encoder, "tokenizer", None)
    if not getattr(tokenizer, "is_fast", False) or tokenizer is None or tokenizer.unk_token_id is None:
        return
    if isinstance(encoder, Writer) and data.is_sequential:  # a tracker spells out the characters that its model lacks
        return
    step = -(-len(data.train_rows) // _SAMPLED_ROWS)
    rows = [row for row in data.train_rows[::step] if not row.listens]
    unreadable = []
    for row in rows:
        text = str(row.fields.get("text") or row.fields.get("asr") or "")[:_SAMPLED_CHARACTERS]
        if not text.isascii() and _is_unreadable(text, _unknown_pieces(tokenizer, text)):
            unreadable.append(row)
    if len(unreadable) > _MOST_UNREADABLE_ROWS * len(rows):
        raise unreadable[0].error(
            f"the encoder has no tokens for much of this text, and would read it as {tokenizer.unk_token}. "
            f"The same is true of {len(unreadable) / len(rows):.0%} of the training rows.",
            "Choose a multilingual encoder, such as --encoder multilingual.",
        )


def _unknown_pieces(tokenizer: Any, text: str) -> list[str]:
    tokens = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
    spans = zip(tokens["input_ids"], tokens["offset_mapping"], strict=True)
    return [text[start:end] for token, (start, end) in spans if token == tokenizer.unk_token_id]


def _is_unreadable(text: str, unknown_pieces: Sequence[str]) -> bool:
    """By letters and not by tokens, since one unknown token can swallow a whole sentence of Thai."""
    lost = sum(char.isalpha() and not char.isascii() for piece in unknown_pieces for char in piece)
    return lost > _MOST_UNKNOWN_LETTERS * sum(map(str.isalpha, text))
