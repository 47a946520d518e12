import copy

import numpy as np
import pytest
import torch
from speech.sounds import tones
from speech.tiny_models import DE, END, NO_TIMESTAMPS, START, TRANSCRIBE, make_whisper
from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration

from arnlu import _core
from arnlu.encoders.internals import whisper_decoder, whisper_padding
from arnlu.ops import hardware
from arnlu.speech.whisper_network import WhisperNetwork

CLIPS = [tones(text) for text in ("one two three", "seven", "zero five")]
PROMPT = [START, DE, TRANSCRIBE, NO_TIMESTAMPS]
FEATURES = WhisperFeatureExtractor()
WIDE_FEATURES = WhisperFeatureExtractor(feature_size=128)
needs_avx2 = pytest.mark.skipif(not _core.HAS_WHISPER_KERNELS, reason="8 bits need AVX2")
# The clips that go on and their beams' parents: beams split, swap and die, and the last clip fills a gap.
MOVES = [
    ([0, 1, 2], [[0, 0, 0], [0, 0, -1], [0, 0, 0]]),
    ([0, 1, 2], [[2, 0, 0], [1, -1, 0], [1, 2, -1]]),
    ([2, 1], [[1, 0, 0], [2, 2, 0]]),
    ([0], [[2, 1]]),
]


@pytest.fixture(autouse=True)
def in_fp32(monkeypatch):
    monkeypatch.setattr(hardware, "has_fast_bf16", lambda device: False)
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return WhisperForConditionalGeneration.from_pretrained(make_whisper(tmp_path_factory.mktemp("whisper")))


@pytest.fixture(scope="module")
def wide_model(model):
    """With heads of 64 dimensions, as 8 bits need; with large-v3's 128 mel bins; and uneven, as distilled ones are."""
    config = copy.deepcopy(model.config)
    config.update({"d_model": 128, "encoder_ffn_dim": 64, "decoder_ffn_dim": 192, "num_mel_bins": 128})
    config.update({"encoder_layers": 1, "decoder_layers": 2, "init_std": 0.1})
    torch.manual_seed(0)
    wide = WhisperForConditionalGeneration(config).eval()
    wide.generation_config = model.generation_config
    for name, values in wide.named_parameters():
        if name.endswith("bias") or "layer_norm" in name:
            values.data += 0.2 * torch.randn_like(values)
    return wide


def stock_states(model, clips, features=FEATURES):
    mel = features(clips, sampling_rate=16000, return_tensors="pt").input_features
    return model.get_encoder()(mel).last_hidden_state


def stock_log_probs(model, states, tokens):
    logits = model(encoder_outputs=(states[None],), decoder_input_ids=torch.tensor([PROMPT + tokens])).logits
    logits = logits[0, -1, : END + 1]
    logits[[0] if tokens else [0, END]] = -torch.inf
    return logits.log_softmax(-1).numpy()


def assert_follows_stock(network, model, tolerance, features=FEATURES):
    random, audio = np.random.default_rng(0), list(stock_states(model, CLIPS, features))
    decoding, beams = network.start(CLIPS, 3), [[[]] for _ in CLIPS]
    for token in PROMPT:
        decoding.feed([[token]] * len(CLIPS))
    for clips, parents in [*MOVES, (None, None)]:
        found = decoding.next_tokens(4, np.arange(END + 1))
        for clip, beam in np.ndindex(found.tokens.shape[:2]):
            log_probs = found.favoured_log_probs[clip, beam]
            np.testing.assert_array_equal(found.log_probs[clip, beam], np.sort(log_probs)[:-5:-1])
            np.testing.assert_array_equal(found.log_probs[clip, beam], log_probs[found.tokens[clip, beam]])
            expected = -np.inf if beams[clip][beam] is None else stock_log_probs(model, audio[clip], beams[clip][beam])
            np.testing.assert_allclose(log_probs, expected, atol=tolerance)
        if clips:
            tokens = random.integers(1, END, np.shape(parents))
            decoding.keep(clips, parents)
            decoding.feed(tokens)
            audio = [audio[clip] for clip in clips]
            beams = [
                [None if parent < 0 else [*beams[clip][parent], token] for parent, token in zip(*row, strict=True)]
                for clip, *row in zip(clips, parents, tokens.tolist(), strict=True)
            ]


@pytest.mark.parametrize("decoder", [whisper_decoder.SharedAudioDecoder, whisper_decoder.StockDecoder])
def test_each_beam_has_the_probabilities_that_the_stock_model_gives_it(model, monkeypatch, decoder):
    monkeypatch.setattr(whisper_decoder, "_FIRST_CAPACITY", 3)  # so that the cache must grow
    monkeypatch.setattr(whisper_padding, "_LONGEST_RUN", 1)
    network = WhisperNetwork(model, FEATURES)
    assert network._decoder_class is whisper_decoder.SharedAudioDecoder
    network._decoder_class, network._pools_padding = decoder, decoder is not whisper_decoder.StockDecoder
    assert_follows_stock(network, model, 5e-3)


@needs_avx2
@pytest.mark.parametrize("capability", ["AVX2", "AVX512"])
def test_in_8_bits_each_beam_is_near_the_stock_model(wide_model, monkeypatch, capability):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    alike = with_alike_padding(wide_model)
    network = WhisperNetwork(alike, WIDE_FEATURES)
    assert network._int8
    assert_follows_stock(network, alike, 0.15, WIDE_FEATURES)


def first_log_probs(network, clips):
    decoding = network.start(clips, 5)
    decoding.feed([[START]] * len(clips))
    decoding.keep(range(len(clips)), [[0] * 5] * len(clips))
    decoding.feed([[1, 2, 3, 4, 5]] * len(clips))
    return decoding.next_tokens(1, np.arange(END + 1)).favoured_log_probs


@needs_avx2
def test_in_8_bits_a_clip_depends_on_neither_its_batch_nor_the_threads(wide_model, monkeypatch):
    network = WhisperNetwork(wide_model, WIDE_FEATURES)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    alone = np.concatenate([first_log_probs(network, [clip]) for clip in CLIPS])
    monkeypatch.setattr(torch, "get_num_threads", lambda: 4)
    np.testing.assert_array_equal(first_log_probs(network, CLIPS * 2), np.concatenate([alone, alone]))


@needs_avx2
def test_in_8_bits_the_likeliest_of_a_large_vocabulary_are_found(wide_model):
    large = copy.deepcopy(wide_model)
    large.resize_token_embeddings(3000, mean_resizing=False)
    large.config.eos_token_id = 2900
    large.proj_out.weight *= 8  # so that whole blocks of tokens are negligible
    network = WhisperNetwork(large, WIDE_FEATURES)
    decoding = network.start(CLIPS, 1)
    decoding.feed([[START], [1], [2]])
    logits = decoding.logits()[..., :2901] + network._suppressions[1]
    decoding.next_tokens(1)  # the first has its own suppressed tokens
    for count in (1, 10, 46, 47, 2000):
        found, expected = decoding.next_tokens(count), logits.log_softmax(-1).topk(count)
        np.testing.assert_allclose(found.log_probs, expected.values, atol=1e-3)
        np.testing.assert_array_equal(logits.gather(2, torch.from_numpy(found.tokens)), logits.topk(count).values)


@needs_avx2
def test_the_extension_refuses_what_it_could_not_read(wide_model):
    decoding = WhisperNetwork(wide_model, WIDE_FEATURES).start(CLIPS[:2], 2)
    decoding.feed([[START], [START]])
    for misuse in (
        lambda: decoding.feed([[START]]),
        lambda: decoding.next_tokens(1, np.array([END + 1])),
        lambda: decoding.keep([0, 2], [[0], [0]]),
        lambda: decoding.keep([0, 0], [[0], [0]]),
        lambda: decoding.keep([0, 1], [[0], [1]]),
        lambda: decoding.keep([0, 1], [[0]]),
    ):
        with pytest.raises((ValueError, IndexError)):
            misuse()


@needs_avx2
def test_a_model_that_8_bits_would_change_runs_in_torch(wide_model, caplog):
    changed = copy.deepcopy(wide_model)
    changed.get_encoder().layers[0].register_forward_hook(lambda layer, inputs, states: -states)
    assert WhisperNetwork(changed, WIDE_FEATURES)._int8 is None
    assert "slower stock form" in caplog.text


def with_alike_padding(model):
    alike = copy.deepcopy(model)
    alike.get_encoder().embed_positions.weight[:-8] = torch.linspace(-1, 1, model.config.d_model)
    return alike


def test_pooling_is_exact_where_the_frames_of_a_run_are_alike(model):
    alike = with_alike_padding(model)
    network = WhisperNetwork(alike, FEATURES)
    assert next(network._encode(CLIPS)).states.shape[1] < 300
    assert_follows_stock(network, alike, 5e-3)


@pytest.mark.parametrize("samples", [1, 16319, 477_000, 478_399, 480_000])
def test_a_run_is_the_mean_of_its_frames_in_the_padded_clip(model, samples):
    clip = np.random.default_rng(0).uniform(-0.5, 0.5, samples).astype(np.float32)
    encoder, inputs = model.get_encoder(), []
    hook = encoder.layers[0].register_forward_pre_hook(lambda layer, arguments: inputs.append(arguments[0][0]))
    stock_states(model, [clip])
    counts = next(WhisperNetwork(model, FEATURES)._encode([clip])).log_counts[0].exp().round().long()
    hook.remove()
    padded, pooled = inputs[0], inputs[-1][counts > 0]
    assert counts[: samples // 320].eq(1).all()
    means = torch.stack([run.mean(0) for run in padded.split(counts[counts > 0].tolist())])
    torch.testing.assert_close(pooled, means, atol=5e-3, rtol=0)


def test_a_decoder_that_is_not_as_expected_gets_the_stock_pass(model):
    with_extra_step, with_other_parts = copy.deepcopy(model), copy.deepcopy(model)
    with_extra_step.get_decoder().layers[0].register_forward_hook(lambda layer, inputs, states: -states)
    layer = with_other_parts.get_decoder().layers[0]
    layer.forward = lambda states, *_, **__: states
    del layer.fc1
    for changed in (with_extra_step, with_other_parts):
        assert whisper_decoder.decoder_class(changed) is whisper_decoder.StockDecoder


def test_the_mel_is_the_feature_extractors(model):
    clips = [CLIPS[0], CLIPS[1] / 100, np.resize(CLIPS[2], 30 * 16000)]
    expected = FEATURES(clips, sampling_rate=16000, return_tensors="pt").input_features
    torch.testing.assert_close(WhisperNetwork(model, FEATURES)._log_mel(clips, 480_000), expected, atol=1e-4, rtol=0)
