"""Fetches a tokenizer and a model through transformers, quietly and with clear failures."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoFeatureExtractor, AutoModel, AutoTokenizer
from transformers.utils import cached_file
from transformers.utils import logging as hf_logging

from arnlu.errors import ModelError, first_line
from arnlu.registry import without_hub_kernels

_UNUSED = re.compile(r"^pooler\.|masked_spec_embed$")


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Without the report on unused pre-training heads, and the bars for reading and writing weights."""
    verbosity = hf_logging.get_verbosity()
    hf_logging.set_verbosity_error()
    hook = hf_logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **{**options, "disable": True}))
    try:
        yield
    finally:
        hf_logging.set_verbosity(verbosity)
        hf_logging.set_tqdm_hook(hook)


@contextmanager
def _loading(source: str) -> Iterator[None]:
    try:
        with quiet_transformers(), without_hub_kernels():
            yield
    except Exception as error:  # the hub client, transformers and safetensors share no base class
        raise ModelError(
            f'Cannot load the model "{source}": {first_line(error)}\n'
            "Check the name and the network, or give a folder that holds the model."
        ) from error


def load_config(source: str) -> Any:
    with _loading(source):
        # A config can name an implementation that transformers would fetch from the hub, and run.
        return AutoConfig.from_pretrained(
            source, trust_remote_code=False, attn_implementation=None, experts_implementation=None
        )


def load_model(source: str, kind: Any = AutoModel, **options: Any) -> Any:
    """The model at `source`, a hub id or a folder."""
    config = load_config(source)
    with _loading(source):
        # A checkpoint saved in fp16 would otherwise load, and train, in fp16.
        model, report = kind.from_pretrained(
            source, config=config, dtype=torch.float32, trust_remote_code=False, output_loading_info=True, **options
        )
    # transformers fills a gap with random weights, in silence.
    if missing := sorted(name for name in report["missing_keys"] if not _UNUSED.search(name)):
        raise ModelError(f'The model "{source}" lacks {len(missing)} of its weights, such as {missing[0]}.')
    return model


def load_pretrained(source: str, kind: Any = AutoModel) -> tuple[Any, Any]:
    """The tokenizer and the model."""
    model = load_model(source, kind)
    with _loading(source):
        tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    if len(tokenizer) <= len(tokenizer.all_special_ids):  # a missing one loads as a vocabulary of [UNK]
        raise ModelError(f'The model "{source}" has no tokenizer.\nSave its tokenizer in the same folder.')
    return tokenizer, model


def read_pooling(source: str) -> str | None:
    """ "mean" or "first", as a model of the sentence-transformers library declares. None for any other model."""
    try:
        with quiet_transformers():
            path = cached_file(source, "1_Pooling/config.json")
        config = json.loads(Path(str(path)).read_bytes())
    except (OSError, ValueError):  # if the model itself cannot be had, loading it says why
        return None
    if config.get("pooling_mode_mean_tokens") or config.get("pooling_mode") == "mean":
        return "mean"
    return "first" if config.get("pooling_mode_cls_token") or config.get("pooling_mode") == "cls" else None


def load_features(source: str) -> Any:
    """An audio model's feature extractor."""
    with _loading(source):
        return AutoFeatureExtractor.from_pretrained(source, trust_remote_code=False)
