import pytest
import torch
from speech.sounds import tones
from speech.tiny_models import DE, END, NO_TIMESTAMPS, START, TRANSCRIBE, make_ctc, make_whisper

from arnlu import ArnluError
from arnlu.ops import hardware
from arnlu.speech.beams import Beams, without_loop
from arnlu.speech.ctc import Ctc
from arnlu.speech.whisper import Whisper

CLIPS = [tones(text) for text in ("one two three", "seven", "zero five", "six six one four")]


@pytest.fixture(autouse=True)
def in_fp32(monkeypatch):
    monkeypatch.setattr(hardware, "has_fast_bf16", lambda device: False)


@pytest.fixture(scope="module")
def whisper_folder(tmp_path_factory):
    return str(make_whisper(tmp_path_factory.mktemp("whisper")))


@torch.inference_mode()
def test_each_hypothesis_has_the_chance_that_the_stock_model_gives_it(whisper_folder):
    whisper = Whisper(whisper_folder)
    whisper.configure(language="de-AT", nbest=4)
    searches = [beams for beams, _ in whisper._search(CLIPS)]
    assert len({len(beams.results()[0].tokens) for beams in searches}) > 1  # so clips left the batch at different steps
    for clip, beams in zip(CLIPS, searches, strict=True):
        mel = whisper._features(clip, sampling_rate=16000, return_tensors="pt").input_features
        for log_chance, tokens in [*beams.live, *((each.log_chance, (*each.tokens, END)) for each in beams._ended)]:
            inputs = torch.tensor([[START, DE, TRANSCRIBE, NO_TIMESTAMPS, *tokens[:-1]]])
            logits = whisper._model(mel, decoder_input_ids=inputs).logits[0, 3:, : END + 1]
            logits[:, 0] = logits[0, END] = -torch.inf
            assert log_chance == pytest.approx(
                logits.log_softmax(-1)[range(len(tokens)), tokens].sum().item(), abs=2e-3
            )


def test_a_clips_best_text_depends_on_neither_its_batch_nor_nbest(whisper_folder):
    whisper = Whisper(whisper_folder)
    alone = [whisper.transcribe([clip])[0][0] for clip in CLIPS]
    whisper.configure(language=None, nbest=5)
    together = whisper.transcribe(CLIPS)
    assert [hypotheses[0] for hypotheses in together] == alone
    assert max(map(len, together)) > 1
    with pytest.raises(ArnluError, match="Available: de, en"):
        whisper.configure(language="fr", nbest=1)


def test_a_clip_that_runs_away_is_tried_again_in_halves(whisper_folder, monkeypatch):
    whisper, lengths = Whisper(whisper_folder), []

    def search(clip):
        lengths.append(len(clip))
        beams = Beams(1, 1, END, 100)
        tokens = iter([1, 2] * 50 if len(clip) > 5 * 16000 else [3, END])
        while beams.advance([(-0.1, 0, next(tokens)), (-9, 0, 4)]):
            pass
        return beams, 0.0

    monkeypatch.setattr(whisper, "_search", lambda clips: list(map(search, clips)))
    assert whisper.transcribe([tones("one " * 10)]) == [["d d"]]
    assert lengths[0] == lengths[1] + lengths[2]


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
def test_ctc_in_a_batch_equals_the_stock_model_on_each_clip_alone(tmp_path, family, overrides):
    ctc = Ctc(str(make_ctc(tmp_path, family, **overrides)))
    clips = [clip + 0.03 * torch.randn(len(clip), generator=torch.manual_seed(0)).numpy() for clip in CLIPS]
    inputs = (ctc._features(clip, sampling_rate=16000, return_tensors="pt").input_values for clip in clips)
    expected = [ctc._tokenizer.decode(ctc._model(each).logits[0].argmax(-1).tolist()) for each in inputs]
    assert ctc.transcribe(clips) == [[" ".join(text.lower().split())] for text in expected]
    assert len(set(expected)) == len(clips)


def test_both_run_in_bf16(whisper_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "has_fast_bf16", lambda device: True)
    for backend in (Whisper(whisper_folder), Ctc(str(make_ctc(tmp_path, "wav2vec2")))):
        assert backend._model.dtype == torch.bfloat16
        assert all(hypotheses[0] for hypotheses in backend.transcribe(CLIPS[:2]))


def test_the_wrong_kind_of_model_is_refused(whisper_folder, tmp_path):
    with pytest.raises(ArnluError, match="Cannot load the model"):
        Ctc(whisper_folder)
    with pytest.raises(ArnluError, match="Cannot load the model"):
        Whisper(str(make_ctc(tmp_path, "wav2vec2")))
