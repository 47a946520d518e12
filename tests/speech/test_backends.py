import json
import shutil

import numpy as np
import pytest
import torch
from speech.sounds import tones
from speech.tiny_models import DE, EN, END, TRANSCRIBE, make_ctc, make_whisper

from arnlu import ArnluError
from arnlu.ops import hardware
from arnlu.speech.beams import BeamSearch, without_loop
from arnlu.speech.ctc import Ctc
from arnlu.speech.ctc_search import CtcRequest
from arnlu.speech.whisper import Whisper, _Result

CLIPS = [tones(text) for text in ("one two three", "seven", "zero five", "six six one four")]


@pytest.fixture(autouse=True)
def in_fp32(monkeypatch):
    monkeypatch.setattr(hardware, "has_fast_bf16", lambda device: False)


@pytest.fixture(scope="module")
def whisper_folder(tmp_path_factory):
    return str(make_whisper(tmp_path_factory.mktemp("whisper")))


def best_texts(results):
    return [hypotheses[0].text for hypotheses in results]


def test_a_clips_best_text_depends_on_neither_its_batch_nor_nbest(whisper_folder):
    whisper = Whisper(whisper_folder)
    alone = [whisper.transcribe([clip])[0][0].text for clip in CLIPS]
    whisper.configure(language=None, nbest=5)
    together = whisper.transcribe(CLIPS)
    assert best_texts(together) == alone
    assert max(map(len, together)) > 1
    with pytest.raises(ArnluError, match="Available: de, en"):
        whisper.configure(language="fr", nbest=1)


@pytest.mark.parametrize(
    ("saved", "language"),
    [
        ({"language": "german"}, "de"),
        ({"language": "<|en|>"}, "en"),
        ({"forced_decoder_ids": [[1, DE], [2, TRANSCRIBE]]}, "de"),
        ({"forced_decoder_ids": [[1, EN], [2, TRANSCRIBE]]}, "en"),
    ],
)
def test_a_fine_tuned_model_keeps_its_language_unless_told_another(whisper_folder, tmp_path, saved, language):
    config = shutil.copytree(whisper_folder, tmp_path / "tuned") / "generation_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | saved))
    whisper = Whisper(str(config.parent))
    for told in (None, "en", "de"):
        whisper.configure(language=told, nbest=1)
        assert whisper.transcribe_in(CLIPS[:1], [None])[1] == [told or language]


def test_each_clip_of_a_batch_is_decoded_in_its_own_language(whisper_folder):
    whisper = Whisper(whisper_folder)
    results, languages = whisper.transcribe_in([CLIPS[0]] * 3, ["de", "en", None])
    assert languages[:2] == ["de", "en"]
    german, english, detected = (hypotheses[0].prob for hypotheses in results)
    assert german != pytest.approx(english, rel=1e-3, abs=0)
    assert detected == pytest.approx(german if languages[2] == "de" else english, rel=1e-3, abs=0)


def test_a_clip_that_runs_away_is_tried_again_in_halves(whisper_folder, monkeypatch):
    whisper, requests = Whisper(whisper_folder), []

    def decode(request):
        requests.append(request)
        search = BeamSearch(1, 1, END, 100)
        tokens = iter([1, 2] * 50 if len(request.clip) > 5 * 16000 else [3, END])
        while search.advance(np.array([[next(tokens), 4]]), np.array([[-0.1, -9]])):
            pass
        return _Result(search, 0.0, "de")

    monkeypatch.setattr(whisper, "_decode", lambda batch, bias: list(map(decode, batch)))
    assert best_texts(whisper.transcribe([tones("one " * 10)])) == ["d d"]
    whole, first, second = requests
    assert len(whole.clip) == len(first.clip) + len(second.clip)
    assert first.language == second.language == "de"


def test_a_batch_that_runs_out_of_memory_is_done_in_parts(whisper_folder, tmp_path, monkeypatch):
    for backend in (Whisper(whisper_folder), Ctc(str(make_ctc(tmp_path, "wav2vec2")))):
        expected = best_texts(backend.transcribe(CLIPS))

        def one_at_most(batch, decode=backend._decode, **options):
            if len(batch) > 1:
                raise torch.OutOfMemoryError
            return decode(batch, **options)

        monkeypatch.setattr(backend, "_decode", one_at_most)
        assert best_texts(backend.transcribe(CLIPS)) == expected


def test_only_runaway_repetition_counts_as_a_loop():
    assert without_loop([9, *[1, 2, 3] * 8]) == [9, 1, 2, 3]
    assert without_loop([9, *[7] * 24]) == [9, 7]
    for speech in ([7] * 12, [1, 2] * 8, [*range(20)] * 3, [*[7] * 30, 1]):
        assert without_loop(speech) == speech


@pytest.mark.parametrize(
    ("family", "overrides"),
    [
        ("wav2vec2", {}),
        ("wav2vec2", {"feat_extract_norm": "layer", "do_stable_layer_norm": True}),
        ("hubert", {}),
        ("wavlm", {}),
    ],
)
@torch.inference_mode()
def test_ctc_in_a_batch_equals_the_stock_model_on_each_clip_alone(tmp_path, monkeypatch, family, overrides):
    monkeypatch.setattr("arnlu.speech.ctc.kept_samples", lambda clip, rate: np.ones(len(clip), bool))
    ctc = Ctc(str(make_ctc(tmp_path, family, **overrides)))
    clips = [clip + 0.03 * torch.randn(len(clip), generator=torch.manual_seed(0)).numpy() for clip in CLIPS]
    inputs = (ctc._features(clip, sampling_rate=16000, return_tensors="pt").input_values for clip in clips)
    expected = [ctc._tokenizer.decode(ctc._model(values).logits[0].argmax(-1).tolist()) for values in inputs]
    assert best_texts(ctc.transcribe(clips)) == [" ".join(text.lower().split()) for text in expected]
    assert len(set(expected)) == len(clips)


def test_a_ctc_texts_probability_sums_over_its_paths(tmp_path):
    ctc = Ctc(str(make_ctc(tmp_path, "wav2vec2")))
    blank, letter = ctc._tokenizer.convert_tokens_to_ids(["<pad>", "A"])
    probs = torch.zeros(2, len(ctc._tokenizer))
    probs[:, blank], probs[:, letter] = 0.4, 0.6
    frames = probs.log().numpy()
    assert ctc._search.hypotheses(frames, CtcRequest(), None)[0][:2] == ("a", pytest.approx(1 - 0.4 * 0.4))
    probs[:, blank], probs[:, letter] = 0.6, 0.4
    best, other = ctc._search.hypotheses(probs.log().numpy(), CtcRequest(nbest=3), None)
    assert (best[:2], other[:2]) == (("", pytest.approx(0.6 * 0.6)), ("a", pytest.approx(1 - 0.6 * 0.6)))


def test_both_run_in_bf16(whisper_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "has_fast_bf16", lambda device: True)
    for backend in (Whisper(whisper_folder), Ctc(str(make_ctc(tmp_path, "wav2vec2")))):
        assert getattr(backend, "_network", backend)._model.dtype == torch.bfloat16
        assert all(best_texts(backend.transcribe(CLIPS[:2])))


def test_the_wrong_kind_of_model_is_refused(whisper_folder, tmp_path):
    with pytest.raises(ArnluError, match="Cannot load the model"):
        Ctc(whisper_folder)
    with pytest.raises(ArnluError, match="Cannot load the model"):
        Whisper(str(make_ctc(tmp_path, "wav2vec2")))
