"""Random speech models, in folders that load as the real ones do."""

import json
import string

import torch
from tokenizers import Tokenizer, decoders, models
from transformers import (
    AutoConfig,
    AutoModelForCTC,
    GenerationConfig,
    PreTrainedTokenizerFast,
    Wav2Vec2CTCTokenizer,
    Wav2Vec2FeatureExtractor,
    WhisperConfig,
    WhisperFeatureExtractor,
    WhisperForConditionalGeneration,
)

MARKS = ["end", "start", "en", "de", "transcribe", "nospeech", "notimestamps"]
TOKENS = [*string.ascii_lowercase, *(f"<|{name}|>" for name in MARKS)]
END, START, EN, DE, TRANSCRIBE, _, NO_TIMESTAMPS = range(26, 33)


def make_whisper(folder):
    backend = Tokenizer(models.WordLevel({token: index for index, token in enumerate(TOKENS)}, unk_token="a"))
    backend.decoder = decoders.Fuse()
    PreTrainedTokenizerFast(tokenizer_object=backend).save_pretrained(folder)
    WhisperFeatureExtractor().save_pretrained(folder)
    sizes = {
        f"{side}_{name}": size
        for side in ("encoder", "decoder")
        for name, size in (("layers", 2), ("attention_heads", 2), ("ffn_dim", 24))
    }
    ids = {"bos_token_id": END, "eos_token_id": END, "pad_token_id": END, "decoder_start_token_id": START}
    torch.manual_seed(0)
    config = WhisperConfig(d_model=16, vocab_size=len(TOKENS), max_target_positions=40, init_std=0.5, **sizes, **ids)
    model = WhisperForConditionalGeneration(config)
    model.proj_out.weight.data[END] = 1.2 * model.proj_out.weight.data[TOKENS.index("c")]  # or it would seldom end
    model.generation_config = GenerationConfig(
        **ids,
        is_multilingual=True,
        lang_to_id={"<|en|>": EN, "<|de|>": DE},
        task_to_id={"transcribe": TRANSCRIBE},
        no_timestamps_token_id=NO_TIMESTAMPS,
        suppress_tokens=[0],
        begin_suppress_tokens=[END],
    )
    model.save_pretrained(folder)
    return folder


def make_ctc(folder, family, **overrides):
    letters = ["<pad>", "<s>", "</s>", "<unk>", "|", *string.ascii_uppercase]
    folder.mkdir(exist_ok=True)
    (folder / "vocab.json").write_text(json.dumps({letter: index for index, letter in enumerate(letters)}))
    Wav2Vec2CTCTokenizer(str(folder / "vocab.json")).save_pretrained(folder)
    Wav2Vec2FeatureExtractor().save_pretrained(folder)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
    sizes |= {"conv_dim": [8] * 7, "num_conv_pos_embeddings": 8, "num_conv_pos_embedding_groups": 2}
    torch.manual_seed(0)
    config = AutoConfig.for_model(family, vocab_size=len(letters), **sizes | overrides)
    AutoModelForCTC.from_config(config).save_pretrained(folder)
    return folder
