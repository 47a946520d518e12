"""Whisper's decoder as a part of a model, to be fine-tuned on the states of its encoder."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad
from torch.nn.utils.rnn import pad_sequence
from transformers import WhisperForCausalLM

from arnlu.encoders.internals.whisper_decoder import forced_states
from arnlu.encoders.internals.whisper_padding import Frames
from arnlu.encoders.pretrained import load_config, load_pretrained, quiet_transformers
from arnlu.errors import ModelError
from arnlu.ops.hardware import to_device
from arnlu.ops.linear import in_autocast_dtype
from arnlu.ops.padding import padded, trimmed

SUBFOLDER = "decoder"
"""Of a saved encoder's folder."""

_ROUND_FRAMES, _ROUND_TOKENS = 64, 8  # batches are padded to multiples, since a CPU plans each new shape's kernels


def has_decoder(source: str) -> bool:
    """Whether the Whisper at `source` is a whole recogniser, or a model of arnlu's that kept its decoder."""
    if Path(source, "encoder", SUBFOLDER).is_dir():
        return True
    try:
        return "WhisperForConditionalGeneration" in (load_config(source).architectures or ())
    except ModelError:  # loading the encoder will say why
        return False


class TranscriptDecoder(nn.Module):
    """It is given a clip's states without the padding to 30 s that it was trained on, so it must be fine-tuned.

    Args:
        source: A Whisper checkpoint, or the folder of an encoder that was saved with its decoder.
        language: A code such as "de". With None, or one that the model lacks, it is prompted for English.
    """

    def __init__(self, source: str, language: str | None) -> None:
        super().__init__()
        saved = Path(source, SUBFOLDER)
        self._tokenizer, self.model = load_pretrained(str(saved) if saved.is_dir() else source, WhisperForCausalLM)
        generation, decoder = self.model.generation_config, self.model.get_decoder()
        if not hasattr(generation, "no_timestamps_token_id"):
            raise ModelError(f'"{source}" is not a Whisper model with its generation_config.json.')
        # With the tables fixed, a word that training lacks can still be written.
        decoder.embed_tokens.requires_grad_(False)
        decoder.embed_positions.requires_grad_(False)
        marks = []
        if getattr(generation, "is_multilingual", False):
            languages = generation.lang_to_id
            marks = [languages.get(f"<|{language}|>", languages["<|en|>"]), generation.task_to_id["transcribe"]]
        self.prompt: list[int] = [generation.decoder_start_token_id, *marks, generation.no_timestamps_token_id]
        self.end_token: int = self.model.config.eos_token_id
        self.max_tokens: int = self.model.config.max_target_positions - len(self.prompt) - 1

    def ids(self, text: str) -> list[int]:
        tokens: list[int] = self._tokenizer.encode(f" {text}", add_special_tokens=False) if text else []
        return tokens

    def text_of(self, tokens: Sequence[int]) -> str:
        words = [token for token in tokens if token < self.end_token]
        text: str = self._tokenizer.decode(words, clean_up_tokenization_spaces=False)
        return text.strip()

    def frames(self, states: Sequence[Tensor]) -> Frames:
        """Clips' states as one batch, in the type that the products will be computed in."""
        grid, mask = padded(states)
        gap = -grid.shape[1] % _ROUND_FRAMES
        return Frames(pad(in_autocast_dtype(grid), (0, 0, 0, gap)), pad(mask, (0, gap)).float().log())

    def forward(self, states: Sequence[Tensor], transcripts: Sequence[Sequence[int]]) -> Tensor:
        """The logits of each token of the transcripts and of each one's end token, given those before. End to end."""
        tokens = pad_sequence([torch.tensor([*self.prompt, *transcript]) for transcript in transcripts], True)
        tokens = pad(tokens, (0, -tokens.shape[1] % _ROUND_TOKENS))[:, : self.model.config.max_target_positions]
        outputs = forced_states(self.model, self.frames(states), to_device(tokens, states[0].device))
        outputs = torch.cat(trimmed(outputs[:, len(self.prompt) - 1 :], [len(ids) + 1 for ids in transcripts]))
        return linear(outputs, self.model.get_output_embeddings().weight[: self.end_token + 1]).float()

    def save(self, folder: Path) -> None:
        with quiet_transformers():
            self.model.save_pretrained(folder / SUBFOLDER, save_original_format=False)
            self._tokenizer.save_pretrained(folder / SUBFOLDER)
