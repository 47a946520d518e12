"""Toy dialogues, and a random T5 small enough to learn them in seconds."""

import random
import string

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers import AutoConfig, AutoModelForSeq2SeqLM, PreTrainedTokenizerFast

AREAS = ["north", "south", "east"]
FOODS = ["thai", "greek", "Café=Ñ"]
WORDS = [*AREAS, "thai", "greek", "food", "area", "none", "forget", "thanks", "user:", "agent:", "what", "else"]


def make_t5(folder, words=(), **overrides):
    characters = string.ascii_lowercase + string.digits + ":;=%.'-|"
    pieces = [(each, 0.0) for each in ("<pad>", "</s>", "<unk>")]
    pieces += [(each, -5.0) for each in ("▁", *characters, *(f"▁{word}" for word in [*WORDS, *words]))]
    backend = Tokenizer(models.Unigram(pieces, unk_id=2))
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    backend.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 1)])
    special = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    PreTrainedTokenizerFast(tokenizer_object=backend, **special).save_pretrained(folder)
    sizes = {"d_model": 48, "d_kv": 12, "d_ff": 64, "num_layers": 1, "num_heads": 4, "vocab_size": len(pieces)}
    torch.manual_seed(0)
    config = AutoConfig.for_model("t5", decoder_start_token_id=0, **sizes | overrides)
    AutoModelForSeq2SeqLM.from_config(config).save_pretrained(folder)
    return folder


def dialogue_rows(count, seed=0):
    """The recogniser writes "north" backwards, so only training on its text can learn that."""
    chooser, rows = random.Random(seed), []
    for dialogue in range(count):
        state = {}
        for turn in range(chooser.randint(1, 4)):
            state, act = dict(state), chooser.choice(["area", "area", "food", "forget", "forget"])
            if act == "forget" and state.pop("area", None):
                text = "forget area"
            elif act in ("area", "food") and act not in state:
                text = state[act] = chooser.choice(AREAS if act == "area" else FOODS)
            else:
                text = "thanks"
            said = {"agent": "what else" * bool(turn), "text": text, "asr": text.replace("north", "htron")}
            rows.append({"dialogue": f"d{dialogue}", "turn": turn, **said, "state": state})
    return rows
