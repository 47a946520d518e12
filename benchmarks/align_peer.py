"""The peer of `arnlu align`: the AR-NLU paper's rule, as fast as rapidfuzz and orjson make it.

    python benchmarks/align_peer.py IN.jsonl OUT.jsonl

Words are aligned without case or punctuation. An entity becomes the ASR words across from its own, if the Levenshtein
distance between the two phrases is at most half of the entity's length.
"""

import gc
import re
import string
import sys
from bisect import bisect_left
from operator import itemgetter

from orjson import OPT_APPEND_NEWLINE, dumps, loads
from rapidfuzz.distance.Levenshtein import distance, editops

BANDED_FROM = 300  # words; from here on, a guess at the distance makes rapidfuzz faster
SEPARATORS = "".join(mark for mark in string.punctuation if mark not in "$%&'.,")
FOLD_ASCII = bytes.maketrans(
    (string.ascii_uppercase + SEPARATORS).encode(), (string.ascii_lowercase + " " * len(SEPARATORS)).encode()
)
ASR_WORDS_GAINED = {"replace": 0, "insert": 1, "delete": -1}
GOLD_INDEX = itemgetter(1)  # of an edit
OTHER_SEPARATORS = re.compile("[\u2013\u2014\u201c\u201d\u2026]")


def fold(text):
    """Lower case, with spaces for punctuation. Every character keeps its offset."""
    if not text.isascii():
        text = OTHER_SEPARATORS.sub(" ", text.replace("\u0130", "i").lower())
    return f"{text} ".encode().translate(FOLD_ASCII).decode().replace(", ", "  ").replace(". ", "  ")


def words_across(edits, first, last):
    """The ASR words across from some gold words. Insertions among them are taken, and those at their edges are not."""
    done = bisect_left(edits, last, key=GOLD_INDEX)
    if not done:
        return first, last
    kind, gold_at, asr_at = edits[done - 1]
    asr_last = last + asr_at - gold_at + ASR_WORDS_GAINED[kind]
    while gold_at > first or (gold_at == first and kind != "insert"):
        done -= 1
        if not done:
            return first, asr_last
        kind, gold_at, asr_at = edits[done - 1]
    return first + asr_at - gold_at + ASR_WORDS_GAINED[kind], asr_last


def transfer(text, asr, entities):
    """For each entity, its span in `asr`, or None."""
    gold, heard = fold(text), fold(asr)
    gold_words, heard_words = gold.split(), heard.split()
    is_long = len(gold_words) > BANDED_FROM
    if gold_words == heard_words:
        edits = None
    elif is_long:
        edits = editops(gold_words, heard_words, score_hint=len(gold_words) // 4).as_list()
    else:
        edits = editops(gold_words, heard_words).as_list()

    spans = []
    gold_offset = gold_index = 0  # how far each text has been read, in characters and in words
    heard_offset = heard_index = 0
    for entity in entities:
        word_start = gold.rfind(" ", 0, entity["start"] + 1) + 1
        if word_start < gold_offset:
            gold_offset = gold_index = 0
        gold_index += len(gold[gold_offset:word_start].split())
        gold_offset = word_start
        said = gold[entity["start"] : entity["end"]].split()
        first, last = gold_index, gold_index + len(said)
        if edits:
            first, last = words_across(edits, first, last)
        found = heard_words[first:last]
        if found and found != said:
            phrase = " ".join(said)
            limit = len(phrase) // 2
            if distance(phrase, " ".join(found), score_cutoff=limit) > limit:
                found = None
        if not found:
            spans.append(None)
            continue
        if is_long:  # splitting a long text again for each entity would be quadratic
            if first < heard_index:
                heard_offset = heard_index = 0
            for word in heard_words[heard_index:first]:
                heard_offset = heard.find(word, heard_offset) + len(word)
            heard_index = first
            start = heard.find(found[0], heard_offset)
        else:
            start = len(heard) - len(heard.split(None, first)[first])
        end = start
        for word in found:
            end = heard.find(word, end) + len(word)
        spans.append({"start": start, "end": end, "label": entity["label"]})
    return spans


def main(source, output):
    gc.disable()
    with open(source, "rb", 1 << 20) as lines, open(output, "wb", 1 << 20) as out:  # noqa: PTH123 (start-up)
        for row in map(loads, lines):
            entities = row["entities"]
            row["asr_entities"] = [*filter(None, transfer(row["text"], row["asr"], entities))] if entities else []
            out.write(dumps(row, option=OPT_APPEND_NEWLINE))


if __name__ == "__main__":
    main(*sys.argv[1:])
