import json
import random
import re
import string

import pytest

import arnlu

TOPICS = {
    "music": ["play", "song", "album", "radio"],
    "weather": ["rain", "sunny", "forecast", "wind"],
    "alarm": ["wake", "alarm", "timer", "snooze"],
}
# Every keyword is misheard as a word that gold text never has, so only training on ASR text can learn it.
MISHEARD = {word: word[::-1] for words in TOPICS.values() for word in words}
FILLING = ["please", "the", "now", "for", "me", "today"]


def intent_rows(count, seed=0):
    chooser = random.Random(seed)
    rows = []
    for number in range(count):
        intent = list(TOPICS)[number % 3]
        words = [chooser.choice(TOPICS[intent]), *chooser.sample(FILLING, chooser.randint(1, 4))]
        chooser.shuffle(words)
        heard = [MISHEARD.get(word, word) if chooser.random() < 0.7 else word for word in words]
        rows.append({"id": f"r{number}", "text": " ".join(words), "asr": " ".join(heard), "intent": intent})
    return rows


FRAMES = {"music": "play {} for me", "weather": "the forecast for {} today", "alarm": "wake me {} please"}
SLOTS = {"music": ["song", "album", "radio song"], "weather": ["rain", "sunny wind"], "alarm": ["timer", "snooze"]}


def slot_rows(count, seed=0):
    """Each has one entity, labelled as its intent is. Its last letter is often misheard, so that it still transfers."""
    chooser = random.Random(seed)
    rows = []
    for number in range(count):
        intent = list(FRAMES)[number % 3]
        frame = " ".join([*chooser.sample(FILLING, chooser.randint(0, 3)), FRAMES[intent]])
        value, start = chooser.choice(SLOTS[intent]), frame.index("{")
        entity = {"start": start, "end": start + len(value), "label": f"{intent}_slot"}
        heard = frame.format(value + chooser.choice(["", "s"]))
        rows.append({"text": frame.format(value), "asr": heard, "intent": intent, "entities": [entity]})
    return rows


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_rows(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def make_tiny_model(folder, family, **overrides):
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers, processors
    from transformers import AutoConfig, AutoModel, PreTrainedTokenizerFast

    letters = [*string.ascii_lowercase, *(f"##{letter}" for letter in string.ascii_lowercase)]
    words = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", *MISHEARD, *MISHEARD.values(), *FILLING, *letters]
    backend = Tokenizer(models.WordPiece({word: number for number, word in enumerate(words)}, unk_token="[UNK]"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    if family != "gpt2":
        backend.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 0))
    PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="[PAD]", unk_token="[UNK]").save_pretrained(folder)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "max_position_embeddings": 34}
    sizes |= {"intermediate_size": 48, "hidden_dim": 48, "d_ff": 48, "vocab_size": len(words), "pad_token_id": 1}
    torch.manual_seed(0)
    AutoModel.from_config(AutoConfig.for_model(family, **sizes | overrides)).save_pretrained(folder)
    return folder


def marked_row(gold, asr):
    """A row from gold text whose entities are in braces, which may nest."""
    text, entities, opened = "", [], []
    for piece in re.split(r"([{}])", gold):
        if piece == "{":
            opened.append({"start": len(text), "end": None, "label": f"L{len(entities)}"})
            entities.append(opened[-1])
        elif piece == "}":
            opened.pop()["end"] = len(text)
        else:
            text += piece
    return {"text": text, "asr": asr, "entities": entities}


def transferred(gold, asr, **options):
    """What each entity became in the ASR text, or None where it was dropped."""
    (row,) = arnlu.align([marked_row(gold, asr)], **options)
    found = {span["source"]: asr[span["start"] : span["end"]] for span in row["asr_entities"]}
    return [found.get(source) for source in range(len(row["entities"]))]


def phrases(row):
    return [(each["label"], row["text"][each["start"] : each["end"]]) for each in row["entities"]]


def approximately(value):
    """For predictions, whose scores differ in their last digits between runtimes."""
    if isinstance(value, dict):
        return {key: approximately(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(approximately, value))
    return pytest.approx(value, abs=3e-4) if isinstance(value, float) else value
