"""Conformance checks for plugins. Call them from a test; each raises an AssertionError that says what is wrong.

A plugin is given as its class, or as the `NAME[:SOURCE]` that users would write.
"""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from arnlu import registry
from arnlu.models.model import load
from arnlu.protocols import WordEncoder, Writer
from arnlu.records import read_rows
from arnlu.records.files import FilePath
from arnlu.records.hypotheses import Hypothesis
from arnlu.tokenization.words import tokenise
from arnlu.training.run import train
from arnlu.values.bias import Bias
from arnlu.values.phrases import Phrases

__all__ = ["check_asr_backend", "check_encoder", "check_task", "check_tts_backend"]

_TEXTS = (
    "play the next song please",
    "",
    "a",
    "İzmir, café at 7:30 — 北京 🙂",
    "will it rain today or is it sunny " * 3,
)
_SECONDS = (1.3, 0.4, 2.1, 0.02)
_LONG_SECONDS = 35  # Whisper reads 30
_UNSAID = "Quixotic Zamboni Works"
_TOLERANCE = 2e-3  # of the largest value
_LABELS = {"intent", "entities", "asr_entities", "dropped", "state"}


@registry.without_hub_kernels()
def check_encoder(plugin: Any, source: str | None = None) -> None:
    """Checks shapes, masks, batch independence, long input, gradients and saving; offsets and decoding if it has them.

    Args:
        plugin: The encoder's class, or its `NAME[:SOURCE]`.
        source: A small model to build it from.

    Example:
        >>> check_encoder("hubert:my-small-model")
    """
    build, source = _resolved("encoder", plugin, source)
    _expect(getattr(build, "modality", None) in ("text", "audio"), 'The class needs modality = "text" or "audio".')
    encoder = build(source)
    _expect(isinstance(encoder, torch.nn.Module), "An encoder must be a torch.nn.Module.")
    encoder.eval()
    rate = getattr(encoder, "sample_rate", 16000)
    inputs: Sequence[Any] = _TEXTS if encoder.modality == "text" else [_sound(seconds, rate) for seconds in _SECONDS]
    long = " ".join(_TEXTS * 30) if encoder.modality == "text" else _sound(_LONG_SECONDS, rate)
    with torch.no_grad():
        together = _states(encoder, inputs)
        for given, states in zip(inputs, together, strict=True):
            _expect_close(_states(encoder, [given])[0], states, "An input's states depend on the others in its batch")
        whole, most = (len(_states(encoder, [given])[0]) for given in (long, long[: len(long) * 9 // 10]))
        _expect(whole > most, "A long input is cut short: a tenth less of it gives as many states.")
        if hasattr(encoder, "pool"):
            alone = torch.cat([encoder.pool(encoder.prepare([given])) for given in inputs])
            _expect(alone.shape == (len(inputs), encoder.dim), f"pool gave shape {tuple(alone.shape[1:])}, not (dim,).")
            _expect_close(encoder.pool(encoder.prepare(inputs)), alone, "pool depends on the other inputs")
        if isinstance(encoder, WordEncoder):
            _check_words(encoder)
        if isinstance(encoder, Writer):
            _check_writer(encoder)
        with tempfile.TemporaryDirectory() as folder:
            encoder.save(Path(folder))
            pickles = [path.name for path in Path(folder).rglob("*") if path.suffix in (".bin", ".pt", ".pth", ".pkl")]
            _expect(not pickles, f"save wrote a pickle, which can run code when it is loaded: {', '.join(pickles)}.")
            for before, after in zip(together, _states(build(folder).eval(), inputs), strict=True):
                _expect_close(after, before, "The saved encoder gives other states")
    trained = torch.cat(_states(encoder.train(), inputs))
    _expect(trained.requires_grad, "The states have no gradient, so the encoder cannot learn.")
    trained.square().mean().backward()
    gradients = [weight.grad.to_dense() for weight in encoder.parameters() if weight.grad is not None]
    _expect(all(gradient.isfinite().all() for gradient in gradients), "A gradient is not finite.")


@registry.without_hub_kernels()
def check_asr_backend(plugin: Any, source: str | None = None, *, clips: Sequence[NDArray[np.float32]] = ()) -> None:
    """Checks the shape of the results, and that a clip's text does not depend on its batch.

    A backend with `use_bias` must not write a listed name that was not said, and must forget the bias when told to.

    Args:
        plugin: The backend's class, or its `NAME[:SOURCE]`.
        source: A small model to build it from.
        clips: Mono samples at the backend's rate, best of real speech. By default, tones.

    Example:
        >>> check_asr_backend("faster-whisper:tiny")
    """
    build, source = _resolved("ASR backend", plugin, source)
    backend = build(source)
    _expect(isinstance(getattr(backend, "sample_rate", None), int), "The backend needs a whole sample_rate.")
    if hasattr(backend, "configure"):
        backend.configure(language=None, nbest=1)
    clips = clips or [_sound(seconds, backend.sample_rate) for seconds in _SECONDS[:3]]
    copies = [clip.copy() for clip in clips]
    results = backend.transcribe(copies)
    is_shaped = len(results) == len(clips) and all(
        isinstance(result, list) and all(isinstance(guess, str | Hypothesis) for guess in result) for result in results
    )
    _expect(is_shaped, "transcribe must return a list of strings or Hypothesis objects for each clip.")
    probs = [guess.prob for result in results for guess in result if isinstance(guess, Hypothesis)]
    _expect(all(prob is None or 0 <= prob <= 1 for prob in probs), "A hypothesis's prob must be from 0 to 1.")
    _expect(all(map(np.array_equal, clips, copies)), "transcribe changed the samples that it was given.")
    for clip, result in zip(clips, results, strict=True):
        alone, among = _texts(backend.transcribe([clip.copy()])[0]), _texts(result)
        _expect(alone == among, f"A clip's text depends on the others in its batch: {alone} alone, {among} among them.")
    if hasattr(backend, "use_bias"):
        _check_bias(backend, clips, list(map(_texts, results)))


def check_tts_backend(plugin: Any, source: str | None = None) -> None:
    """Checks that a voice gives audible mono float32 samples, and more of them for more text.

    Args:
        plugin: The voice's class, or its `NAME[:SOURCE]`.
        source: The model to build it from.

    Example:
        >>> check_tts_backend("piper")
    """
    build, source = _resolved("TTS backend", plugin, source)
    voice = build(source)
    _expect(isinstance(getattr(voice, "sample_rate", None), int), "The voice needs a whole sample_rate.")
    short, long = voice.speak("play"), voice.speak("play the song. play the song. play the song.")
    for samples in (short, long):
        is_mono = isinstance(samples, np.ndarray) and samples.ndim == 1 and samples.dtype == np.float32
        _expect(is_mono, "speak must return a float32 array of one dimension.")
        _expect(0.001 < np.abs(samples).max(initial=0) <= 1, "The samples must be audible, and from -1 to 1.")
    _expect(len(long) > len(short), "Three sentences are no longer than one word.")


def check_task(
    name: str, rows: FilePath | Sequence[Mapping[str, Any]], *, encoder: str, settings: Mapping[str, Any] | None = None
) -> None:
    """Trains a task for an epoch, then checks its saved form, its batch independence and its offsets.

    Args:
        name: An installed task.
        rows: A few labelled rows.
        encoder: A small encoder, as `NAME[:SOURCE]`.
        settings: Any that the task needs.

    Example:
        >>> check_task("sentiment", "rows.jsonl", encoder="minilm")
    """
    missing = {"default", "gold", "paper"} - registry.find("task", name).methods.keys()
    _expect(not missing, f"The task lacks the methods {sorted(missing)}.")
    given = list(read_rows(rows))
    with tempfile.TemporaryDirectory() as folder:
        options = {"dev_share": 0, "precision": "fp32", **(settings or {})}
        model = train(rows, folder, task=name, encoder=encoder, settings={"epochs": 1} | options, progress=False)
        given = [row for row, _ in model.heard(given)]
        predictions = model.pipeline.predict(given)
        _expect(len(predictions) == len(given), "predict must return one prediction a row.")
        _expect_alike(load(folder).pipeline.predict(given), predictions, "The saved model predicts otherwise")
    hidden = _LABELS | ({"text"} if model.task.listens else set())
    blind = [row._replace(fields={key: row.fields[key] for key in row.fields.keys() - hidden}) for row in given]
    _expect_alike(model.pipeline.predict(blind), predictions, "Predictions change when the labels are taken away")
    for indices in model.task.separable(given)[:5]:
        alone = model.pipeline.predict([given[index] for index in indices])
        _expect_alike(alone, [predictions[index] for index in indices], "A prediction depends on the other rows")
    for row, prediction in zip(given, predictions, strict=True):
        _expect(prediction.keys() >= {*model.task.predicts}, f"A prediction lacks one of {model.task.predicts}.")
        for entity in prediction.get("entities", ()):
            sliced = row.model_input()[entity["start"] : entity["end"]]
            _expect(sliced == entity["text"] != "", f"The offsets of {entity} give {sliced!r}.")


def _texts(hypotheses: Sequence[str | Hypothesis]) -> list[str]:
    return [guess if isinstance(guess, str) else guess.text for guess in hypotheses]


def _check_bias(backend: Any, clips: Sequence[NDArray[np.float32]], unbiased: list[list[str]]) -> None:
    def transcribed(bias: Bias | None) -> list[list[str]]:
        backend.use_bias(bias)
        return list(map(_texts, backend.transcribe([clip.copy() for clip in clips])))

    for hypotheses in transcribed(Bias.of(Phrases(), {None: [_UNSAID]})):
        is_invented = bool(hypotheses) and _UNSAID.lower() in hypotheses[0].lower()
        _expect(not is_invented, f'With a bias to "{_UNSAID}", the backend wrote that for a clip that does not say it.')
    _expect(transcribed(None) == unbiased, "After use_bias(None), the texts must be as they were with no bias.")


def _check_words(encoder: Any) -> None:
    words = [" play", " İzmir", "北", " a", " play"]
    ids = encoder.word_ids(words)
    _expect(len(ids) == len(words), "word_ids must return the tokens of each word.")
    is_alone = all(
        list(encoder.word_ids([word])[0]) == list(word_ids) for word, word_ids in zip(words, ids, strict=True)
    )
    _expect(is_alone, "A word's tokens depend on the other words, so offsets would be wrong.")
    sentences = tokenise(encoder, _TEXTS, as_written=False)
    _expect(
        len(sentences[0].words) == len(_TEXTS[0].split()), "A plain word has no tokens, so no entity could hold it."
    )
    windows = [
        *(sentence.ids[: encoder.room] for sentence in sentences),
        (sentences[0].ids * encoder.room)[: encoder.room],
    ]
    summaries, states = encoder.read(windows)
    shapes = (len(windows), encoder.dim), (sum(map(len, windows)), encoder.dim)
    _expect((summaries.shape, states.shape) == shapes, f"read must give the shapes {shapes}: no special token's state.")
    for summary, window_states, window in zip(summaries, states.split(list(map(len, windows))), windows, strict=True):
        alone = torch.cat(encoder.read([window]))
        _expect_close(alone, torch.cat([summary[None], window_states]), "A window's states depend on the other windows")


def _check_writer(writer: Writer) -> None:
    ids = [token for word in writer.word_ids([" play", " the", " song"]) for token in word]
    vectors = writer.input_vectors(torch.tensor(ids))
    memory = writer.encode(vectors, [len(ids)])
    _expect(memory.shape == (len(ids), writer.dim), "encode must give a state for each vector.")
    at_once, decoder = writer.decoder(memory, [len(ids)])(vectors, [len(ids)]), writer.decoder(memory, [len(ids)])
    stepwise = torch.cat([decoder(vector[None], [1]) for vector in vectors])
    _expect_close(stepwise, at_once, "The decoder gives other states a token at a time than all at once")


def _states(encoder: Any, inputs: Sequence[Any]) -> list[Tensor]:
    states, mask = encoder(encoder.prepare(inputs))
    is_shaped = states.ndim == 3 and (len(states), states.shape[2]) == (len(inputs), encoder.dim)
    _expect(is_shaped, f"The states have shape {tuple(states.shape)}, not ({len(inputs)}, length, {encoder.dim}).")
    _expect(mask.dtype == torch.bool and mask.shape == states.shape[:2], "The mask must be bool, (inputs, length).")
    _expect(mask.any(1).all(), "Every input needs a state, even an empty or a very short one.")
    _expect(states.isfinite().all(), "A state is not finite. Those of padding must be too.")
    return [row[is_real] for row, is_real in zip(states, mask, strict=True)]


def _resolved(kind: str, plugin: Any, source: str | None) -> tuple[Any, str | None]:
    if not isinstance(plugin, str):
        return plugin, source
    name, named_source = registry.split_spec(plugin)
    return registry.find(kind, name), source or named_source


def _sound(seconds: float, rate: int) -> NDArray[np.float32]:
    times = np.arange(round(seconds * rate)) / rate
    tone = 0.3 * np.sin(2 * np.pi * (300 + 200 * seconds) * times) * (1.2 + np.sin(9 * times)) / 2
    return (tone + np.random.default_rng(len(times)).normal(0, 0.01, len(times))).astype(np.float32)


def _expect(holds: Any, complaint: str) -> None:
    if not holds:
        raise AssertionError(complaint)


def _expect_close(found: Tensor, wanted: Tensor, complaint: str) -> None:
    _expect(found.shape == wanted.shape, f"{complaint}: the shape is {tuple(found.shape)}, not {tuple(wanted.shape)}.")
    gap = float((found - wanted).abs().max())
    _expect(gap <= _TOLERANCE * float(wanted.abs().max()), f"{complaint}: they differ by {gap:.3g}.")


def _expect_alike(found: Any, wanted: Any, complaint: str) -> None:
    def is_alike(one: Any, other: Any) -> bool:
        if isinstance(one, dict) and isinstance(other, dict):
            return one.keys() == other.keys() and all(is_alike(one[key], other[key]) for key in one)
        if isinstance(one, list) and isinstance(other, list):
            return len(one) == len(other) and all(map(is_alike, one, other))
        return bool(abs(one - other) <= _TOLERANCE if isinstance(one, float) else one == other)

    for one, other in zip(found, wanted, strict=True):
        _expect(is_alike(one, other), f"{complaint}: {one}, not {other}.")
