"""The entity model: a text encoder under BINDER, a tagger or both."""

import copy
from collections.abc import Collection, Sequence
from functools import partial
from typing import Self, cast

import numpy as np
import torch
from torch import Tensor

from arnlu.errors import SettingsError
from arnlu.ops import paired_cosine_loss
from arnlu.ops.hardware import to_device
from arnlu.ops.padding import segment_means, take
from arnlu.protocols import Encoder, WordEncoder
from arnlu.records import Record, Row
from arnlu.tasks.base import Example
from arnlu.tasks.ner.binder import Binder
from arnlu.tasks.ner.examples import Pair, pieces, read_pair
from arnlu.tasks.ner.roles import RoleClassifier
from arnlu.tasks.ner.schema import describe_entities
from arnlu.tasks.ner.settings import METHODS, NerSettings
from arnlu.tasks.ner.tagger import Tagger
from arnlu.tasks.ner.targets import Targets, make_targets
from arnlu.tasks.ner.variation import SMALL_SET_ROWS, vary_small_set
from arnlu.tasks.torch_runtime import HeadSpec, NetworkTask, example_states, sentence_vectors
from arnlu.tokenization.alternatives import tokenise_networks
from arnlu.tokenization.words import Words, read_words

_ROLE_INPUTS = "before", "first", "last", "after"
# The tagger's loss is a mean over words, most of them easy. Unweighted, it would have little say beside BINDER's.
_TAGGER_WEIGHT = 4.0


class NerTask(NetworkTask):
    Settings = NerSettings
    methods = METHODS
    predicts: tuple[str, ...] = ("entities",)
    predictor_name = "ner"
    rate_factor = 2.0  # every token's state has to change, and not just that of [CLS]
    file_settings = ("descriptions",)
    type_states: Tensor

    def __init__(self, encoder: Encoder, settings: NerSettings, schema: Record) -> None:
        super().__init__(encoder, settings, schema)
        if not isinstance(encoder, WordEncoder):
            raise SettingsError(
                "Entities need a text encoder with room, word_ids and read, and this one lacks them.\n"
                "Use a built-in one, or see docs/plugins.md."
            )
        self.descriptions: dict[str, str] = schema["types"]
        self.types = list(self.descriptions)
        self._type_ids = {label: index for index, label in enumerate(self.types)}
        self.binder: Binder | None = None
        if settings.finder != "tagger":
            self.binder = Binder(encoder.dim, schema["max_width"], schema.get("null_margin", 0.0))
            self.register_buffer("type_states", torch.zeros(len(self.types), encoder.dim))
        # One tag a word cannot vote for an entity that lies within another.
        has_tagger = settings.finder != "binder" and not schema["nested"]
        self.tagger = Tagger(encoder.dim, len(self.types)) if has_tagger else None
        self.roles = RoleClassifier(encoder.dim, schema) if "roles" in schema else None
        self.type_encoder: Encoder | None = None
        self._twin_noise: Tensor | float = 0.0

    @classmethod
    def settings_for(cls, rows: Sequence[Row], settings: Record, chosen: Collection[str]) -> Record:
        """From a small set, the finder is too unsure for the default method's higher threshold."""
        is_unsure = settings["method"] == "default" and len(rows) <= SMALL_SET_ROWS
        return {"threshold": NerSettings().threshold} if is_unsure else {}

    @classmethod
    def examples(cls, rows: Sequence[Row], settings: NerSettings) -> list[Example]:
        pairs = (read_pair(row, settings) for row in rows)
        return [Example(pair, pair.size, pair.labels) for pair in pairs]

    @classmethod
    def learns_from_lists(cls, settings: NerSettings) -> bool:
        return settings.train_on_nbest and cls.reads_asr(settings)

    @classmethod
    def varied(cls, rows: Sequence[Row], settings: NerSettings, random: np.random.Generator) -> Sequence[Row]:
        return vary_small_set(rows, random) if settings.vary_rows else rows

    @classmethod
    def pieces(cls, example: Example) -> list[Example]:
        return [Example(piece, piece.size) for piece in pieces(example.content)]

    @classmethod
    def describe(cls, examples: Sequence[Example], settings: NerSettings) -> Record:
        return describe_entities([example.content for example in examples], settings)

    def begin_training(self) -> None:
        if not self.binder:
            return
        with torch.no_grad():
            states = self._describe_types(self.eval().encoder)
        # Types whose descriptions read alike, as two in a script that the encoder lacks do, could never part.
        exact = states.cpu().double()  # Apple's GPUs have no float64
        is_twin = (torch.cdist(exact, exact) < 1e-3).tril(-1).any(1, keepdim=True)
        self._twin_noise = to_device(torch.randn(states.shape) * is_twin, states.device)
        if self.settings.type_encoder == "trained":
            self.type_encoder = copy.deepcopy(self.encoder)
        else:
            # Short descriptions share most of their vector. What sets them apart is what the model needs.
            states += self._twin_noise
            spread = states - states.mean(0) if len(states) > 1 else states
            self.type_states.copy_(spread / spread.square().mean().sqrt().clamp(min=1e-6))

    def end_training(self) -> None:
        self.eval()
        self.type_encoder = None

    def pretrained(self) -> list[Encoder]:
        return [self.encoder, self.type_encoder] if self.type_encoder else [self.encoder]

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.type_encoder and not mode:  # once, and not at each prediction
            with torch.no_grad():
                self.type_states.copy_(self._describe_types(self.type_encoder))
        return self

    def heads(self) -> dict[str, HeadSpec]:
        """The tagger, BINDER and the role classifier, as `EntityFinder` calls them."""
        heads, words = {}, partial(example_states, "words", 3, self.encoder.dim)
        if self.tagger:
            heads["tags"] = HeadSpec(self.tagger, self.tagger, {"first": words()}, "log_chances")
        if self.binder:
            inputs = {"first": words(), "last": words(), "summaries": example_states("windows", 2, self.encoder.dim)}
            inputs |= {name: (torch.zeros(5, dtype=torch.long), ("spans",)) for name in ("starts", "ends", "windows")}
            span_probs = partial(self.binder.span_probs, self.binder.type_vectors(self.type_states)[-1])
            heads["spans"] = HeadSpec(span_probs, self.binder, inputs, "chances")
        if self.roles:
            inputs = {name: example_states("entities", 3, self.encoder.dim) for name in _ROLE_INPUTS}
            heads["roles"] = HeadSpec(self.roles, self.roles, inputs, "logits")
        return heads

    def losses(self, batch: Sequence[Pair]) -> dict[str, Tensor]:
        return self.entity_losses(*self.read_batch(self.sample_streams(batch)))

    def sample_streams(self, batch: Sequence[Pair]) -> Sequence[Pair]:
        """With streams = "either", a random transcript of each row: a step then costs no more than on gold text."""
        if self.settings.streams != "either":
            return batch
        reads_asr = torch.randint(2, (len(batch),)).tolist()
        streams = (pair.asr if is_asr else pair.gold for pair, is_asr in zip(batch, reads_asr, strict=True))
        return [Pair(stream, stream) for stream in streams]

    def read_batch(self, batch: Sequence[Pair]) -> tuple[Words[Tensor], Targets]:
        encoder, settings = cast(WordEncoder, self.encoder), self.settings
        networks = list(dict.fromkeys(stream.folded for pair in batch for stream in pair))
        folded = tokenise_networks(encoder, networks, as_written=settings.as_written)
        sentences = {network: sentence for network, (sentence, _) in zip(networks, folded, strict=True)}
        max_width = self.binder.max_width if self.binder else None
        targets = make_targets(batch, sentences, self._type_ids, settings.streams == "both", max_width)
        return read_words(encoder, targets.sentences, settings.window, take), targets

    def entity_losses(self, words: Words[Tensor], targets: Targets) -> dict[str, Tensor]:
        """L_B(gold) + L_B(asr) + e1 * L_CLS + e2 * L_Span, and the cross-entropies of tags and roles."""
        settings, losses = self.settings, {}
        types = self._describe_types(self.type_encoder) if self.type_encoder else getattr(self, "type_states", None)
        with torch.autocast(words.first.device.type, enabled=False):  # scaled cosines are too fine for bf16
            if self.binder:
                losses["binder"], spans = self.binder.losses(words, targets, cast(Tensor, types).float())
                if settings.span_weight:
                    # A mean over entities, as in L_B. A sum for each row would outweigh L_B in rows that have many.
                    distance = paired_cosine_loss(spans, spans, torch.from_numpy(targets.links), "sum")
                    losses["span"] = settings.span_weight * distance / max(targets.gold_mention_count, 1)
            if self.tagger:
                losses["tagger"] = (_TAGGER_WEIGHT if self.binder else 1.0) * self.tagger.loss(words, targets)
            if self.roles:
                losses["role"] = self.roles.loss(words, targets)
        if settings.sentence_weight:
            vectors = segment_means(words.summaries, words.window_bounds)
            pairs = torch.from_numpy(np.stack([targets.gold, targets.asr], axis=1))
            losses["sentence"] = settings.sentence_weight * paired_cosine_loss(vectors, vectors, pairs)
        return losses

    def _describe_types(self, encoder: Encoder) -> Tensor:
        return sentence_vectors(encoder, list(self.descriptions.values())) + self._twin_noise
