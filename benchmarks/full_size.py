"""Models of the published sizes with random weights, and generated rows for them. Nothing is downloaded.

A step's time does not depend on the weights. The length of what a model writes does, so the benchmarks fix it.
"""

import random
import string

import generated
import numpy as np
import soundfile
import torch
import transformers
from dialogues import talks
from tokenizers import Tokenizer, models, pre_tokenizers, processors

SAMPLE_RATE = 16000
WHISPER_SIZES = {"tiny": (384, 4, 6), "base": (512, 6, 8), "rehearsal": (16, 1, 2)}  # width, layers, heads
_WHISPER_WORDS = 50256
_WHISPER_MARKS = ["<|endoftext|>", "<|startoftranscript|>", "<|startofprev|>", "<|nospeech|>", "<|notimestamps|>"]


def make_bert(folder, tiny):
    """BERT-base."""
    letters = [*string.ascii_lowercase, *(f"##{letter}" for letter in string.ascii_lowercase)]
    tokens = dict.fromkeys(["[PAD]", "[CLS]", "[SEP]", "[UNK]", *letters, *generated.words()])
    backend = Tokenizer(models.WordPiece({token: index for index, token in enumerate(tokens)}, unk_token="[UNK]"))
    backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    backend.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="[PAD]", unk_token="[UNK]")
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 24, "num_hidden_layers": 2, "intermediate_size": 32} if tiny else {}
    torch.manual_seed(0)
    transformers.BertModel(transformers.BertConfig(**sizes)).save_pretrained(folder)
    return str(folder)


def make_t5(folder, tiny):
    """T5-small, with no dropout, as the tracker trains it."""
    sizes = {} if tiny else {"d_model": 512, "d_kv": 64, "d_ff": 2048, "num_layers": 6, "num_heads": 8}
    words = [word for word in generated.words() if word not in talks.WORDS]
    return str(talks.make_t5(folder, words, vocab_size=32128, dropout_rate=0.0, **sizes))


def make_whisper(folder, size):
    """An English-only Whisper."""
    tokens = [*(f"Ġw{number}" for number in range(_WHISPER_WORDS)), *_WHISPER_MARKS]
    end, start, previous, _, no_timestamps = range(_WHISPER_WORDS, len(tokens))
    tokenizer = transformers.WhisperTokenizer(
        {token: index for index, token in enumerate(tokens)}, [], pad_token=tokens[end]
    )
    tokenizer.add_tokens(_WHISPER_MARKS, special_tokens=True)
    tokenizer.save_pretrained(folder)
    transformers.WhisperFeatureExtractor().save_pretrained(folder)
    width, layers, heads = WHISPER_SIZES[size]
    sizes = {"d_model": width, "vocab_size": 51864}
    for side in ("encoder", "decoder"):
        sizes |= {f"{side}_layers": layers, f"{side}_attention_heads": heads, f"{side}_ffn_dim": 4 * width}
    ids = {"bos_token_id": end, "eos_token_id": end, "pad_token_id": end, "decoder_start_token_id": start}
    torch.manual_seed(0)
    model = transformers.WhisperForConditionalGeneration(transformers.WhisperConfig(**sizes, **ids))
    model.generation_config = transformers.GenerationConfig(
        **ids,
        is_multilingual=False,
        no_timestamps_token_id=no_timestamps,
        prev_sot_token_id=previous,
        suppress_tokens=list(range(start, sizes["vocab_size"])),  # a trained model writes no marks unasked
    )
    model.save_pretrained(folder)
    return str(folder)


def dialogue_turns(count):
    """Shaped like MultiWOZ: eight turns a dialogue, 30 slots, and a state that grows by about a slot a turn."""
    chooser, words = random.Random(0), generated.words()
    slots = [f"{domain} {name}" for domain in words[1000:1005] for name in words[1005:1011]]
    sentences = generated.pairs(2 * count)
    rows, state = [], {}
    for number in range(count):
        dialogue, turn = divmod(number, 8)
        value = " ".join(chooser.choices(words[2000:2500], k=chooser.randint(1, 2)))
        state = (state if turn else {}) | {chooser.choice(slots): value}
        said = {"agent": next(sentences)["text"], "text": f"{next(sentences)['text']} {value}"}
        rows.append({"dialogue": dialogue, "turn": turn, **said, "state": state})
    return rows


def recordings(folder, count):
    """The paths of WAV files, with 2 to 10 s of noise in each."""
    noise = np.random.default_rng(0)
    paths = [str(folder / f"{number}.wav") for number in range(count)]
    for path in paths:
        times = np.arange(0, noise.uniform(2, 10), 1 / SAMPLE_RATE)
        syllables = np.sin(4 * np.pi * times) ** 2  # steady noise would be taken for silence, and skipped
        soundfile.write(path, syllables * noise.normal(0, 0.1, len(times)), SAMPLE_RATE)
    return paths
