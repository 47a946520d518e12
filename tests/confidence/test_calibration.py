import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from arnlu.errors import SettingsError
from arnlu.records import Row
from arnlu.records.scope import is_out_of_scope
from arnlu.simulation.non_speech import is_non_speech
from arnlu.tasks.postprocessing.asking import AskAgain
from arnlu.tasks.postprocessing.calibration import Calibrator, asr_doubt, calibration_error, log_odds, sigmoid
from arnlu.tasks.postprocessing.negatives import NON_SPEECH, negative_texts


def overconfident(count, seed):
    random = np.random.default_rng(seed)
    logits = random.normal(1.5, 2, count)
    return sigmoid(3 * logits), random.random(count) < sigmoid(logits)


def test_an_overconfident_score_becomes_honest_on_other_rows():
    scores, right = overconfident(3000, 0)
    fitted = Calibrator({"score": 1.0}).fitted({"score": log_odds(scores)}, right)
    scores, right = overconfident(20_000, 1)
    assert calibration_error(scores, right) > 0.1
    assert calibration_error(Calibrator(**fitted._asdict())({"score": log_odds(scores)}), right) < 0.02


def test_with_no_prior_to_speak_of_it_is_a_weighted_logistic_regression():
    scores, right = overconfident(500, 0)
    counts = np.random.default_rng(0).uniform(0.1, 3, 500)
    fitted = Calibrator({"score": 40.0}).fitted({"score": scores}, right, row_weights=counts, strength=1e-6)
    peer = LogisticRegression(C=1e9, tol=1e-9).fit(scores[:, None], right, counts)
    assert (fitted.weights["score"], fitted.bias) == pytest.approx((peer.coef_[0, 0], peer.intercept_[0]), abs=1e-3)


def test_what_the_rows_cannot_tell_stays_as_the_prior_has_it():
    prior = Calibrator({"score": 1.0, "doubt": -2.0})
    assert prior.fitted({"score": [], "doubt": []}, []) == prior
    fitted = prior.fitted({"score": [1, 2, 3], "doubt": [0, 0, 0]}, [True] * 3)
    assert fitted.weights["doubt"] == -2
    assert 1 < fitted.weights["score"] < 2


def test_calibration_error_weighs_each_bin_by_its_rows():
    assert calibration_error([1, 1, 1, 0.2], [1, 1, 0, 0]) == pytest.approx((1 + 0.2) / 4)


def test_a_score_that_is_a_mean_over_words_keeps_its_doubt():
    words = [{"start": start, "end": start + 4, "confidence": 0.6} for start in range(0, 100, 5)]
    fields = [{"asr": "word " * 20, "asr_scores": [score], "asr_words": words} for score in (0.6, 0.5**20)]
    assert asr_doubt([Row(row, None, 1) for row in fields]) == pytest.approx([0.4, 0.5])


def test_the_recognisers_doubt_is_that_of_one_word():
    fields = [
        {"text": "hello"},
        {"asr": "hello", "asr_scores": [0.25]},
        {"asr": "hello dave", "asr_scores": [0.25]},
        {"asr": "hello dave", "asr_words": [{"start": 0, "end": 5, "confidence": 0.9}, {"start": 6, "end": 10}]},
        {"asr": "hello " * 200, "asr_scores": [0]},
    ]
    assert asr_doubt([Row(row, None, 1) for row in fields]) == pytest.approx([0, 0.75, 0.5, 0.1, 0])


@pytest.mark.parametrize("share", [0, 0.01, 0.1, 0.333, 0.9])
def test_at_most_the_chosen_share_is_asked_again(share):
    confidences = np.random.default_rng(0).uniform(0.01, 1, 2000).round(4)
    asking = AskAgain()
    asking.fit(confidences, None)
    asking.adjust(str(share))
    asked = np.mean([not AskAgain(asking.state()).understood(confidence) for confidence in confidences])
    assert share - 0.006 <= asked <= share
    assert not asking.understood(0.0)


@pytest.mark.parametrize(("lowest", "threshold"), [(0.99, 0.9), (0.6, 0.62), (0.0, 0.25)])
def test_the_default_threshold_has_bounds(lowest, threshold):
    asking = AskAgain()
    asking.fit(np.linspace(lowest, 1, 1001), None)
    assert asking.threshold == pytest.approx(threshold)
    assert AskAgain(asking.state(), enough=0.7).threshold == pytest.approx(min(threshold, 0.7))


def test_a_share_needs_confidences_to_count_among():
    with pytest.raises(SettingsError, match="no record"):
        AskAgain().adjust(0.1)
    with pytest.raises(SettingsError, match="cannot be '5'"):
        AskAgain().adjust("5")


@pytest.mark.parametrize("text", [*NON_SPEECH, "  ", "Uhh, ummm", "< unk >", "You.", "Thank you so much for watching."])
def test_non_speech_is_known(text):
    assert is_non_speech(text)


@pytest.mark.parametrize(
    "text", ["um yes", "uh huh", "uh-uh", "mm-hmm", "mhm", "no", "thank you", "[noise] agent", "7", "it is", "是"]
)
def test_a_short_answer_is_speech(text):
    assert not is_non_speech(text)


def test_no_negative_has_a_label_of_the_users():
    assert {"hmm", "tell me a joke"} <= {*negative_texts([])}
    assert not {"hmm", "tell me a joke"} & {*negative_texts(["Hmm...", "Tell me a joke!"])}


def test_a_row_is_out_of_scope_by_its_intent():
    rows = [Row({"intent": intent}, None, 1) for intent in ("oos", "Out_of_scope", "scope", 7, None)]
    assert list(map(is_out_of_scope, rows)) == [True, True, False, False, False]
