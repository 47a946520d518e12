import math

import numpy as np
import pytest
from speech.sounds import tones
from speech.tiny_models import make_ctc, make_whisper

from arnlu.models.biasing import read_bias
from arnlu.speech.biased_beams import BiasedSearch
from arnlu.speech.ctc_search import CtcRequest, CtcSearch
from arnlu.speech.whisper import Whisper
from arnlu.testing import check_asr_backend
from arnlu.values._native import Pieces

PIECES = [" fly", " Fly", " to", " more", " Moor", " park", "park", " Birmingham", " Moorpark", ".", " now", ","]
END = len(PIECES)
LETTERS = ["", " ", *"abcdefghijklmnopqrstuvwxyz"]


def searched(sentences, no_speech_prob=0.0):
    """The texts that a search finds, where a recogniser gives these sequences of pieces these probabilities."""
    probs = {(*map(PIECES.index, pieces.split("|")), END): prob for pieces, prob in sentences.items()}

    def log_prob(tokens):
        return math.log(sum(prob for whole, prob in probs.items() if whole[: len(tokens)] == tokens) or 1e-300)

    search = BiasedSearch(5, read_bias(["Moorpark"], None).start(), Pieces(PIECES), END, 50)
    while search.live:
        rows = [
            [log_prob((*beam.tokens, token)) - log_prob(beam.tokens) for token in range(END + 1)]
            for beam in search.live
        ]
        search.advance(np.tile(np.arange(END + 1), (len(rows), 1)), np.array(rows, np.float32))
    return {
        "".join(PIECES[token] for token in beam.tokens): math.exp(beam.log_prob)
        for beam in search.results(no_speech_prob)
    }


def test_a_listed_name_wins_over_words_that_sound_like_it_and_the_total_probability_stays():
    found = searched({" fly| to| more| park": 0.99, " fly| to| Moor|park": 0.01})
    assert next(iter(found)) == " fly to Moorpark"
    assert sum(found.values()) == pytest.approx(1, abs=1e-3)


def test_it_does_not_win_over_words_that_sound_otherwise():
    found = searched({" fly| to| Birmingham": 0.9999, " fly| to| Moor|park": 0.0001})
    assert next(iter(found)) == " fly to Birmingham"


def test_nor_where_the_recogniser_doubts_that_anything_was_said():
    found = searched({" fly| to| more| park": 0.99, " fly| to| Moor|park": 0.01}, no_speech_prob=0.5)
    assert list(found) == [" fly to more park"]


def test_a_bonus_buys_no_loop():
    found = searched({" fly| to| Birmingham": 0.9999, " fly| to" + "| Moorpark" * 8: 0.0001})
    assert next(iter(found)) == " fly to Birmingham"


def test_spellings_of_the_same_words_are_one_hypothesis():
    found = searched({" Fly| now|.": 0.3, " fly| now|.": 0.2, " Fly| now": 0.1, " to| now": 0.4})
    assert found.keys() == {" Fly now.", " to now"}


def test_a_text_that_earns_no_bonus_does_not_win_by_having_more_spellings():
    found = searched({" fly| now|.": 0.3, " fly| now|,": 0.3, " to| now|.": 0.4})
    assert list(found) == [" to now.", " fly now."]


def test_a_full_stop_does_not_take_the_place_of_a_comma_after_which_the_speech_goes_on():
    found = searched({" fly|.": 0.25, " fly|.| to": 0.2, " fly|,| to| Birmingham": 0.4, " to": 0.15})
    assert next(iter(found)) == " fly, to Birmingham"


def test_a_text_that_runs_away_is_cut_and_flagged():
    search = BiasedSearch(5, read_bias(["Moorpark"], None).start(), Pieces(PIECES), END, 100)
    while search.advance(np.array([[2, END]]), np.array([[-0.01, -30]], np.float32)):
        pass
    assert search.is_stuck
    assert search.results()[0].tokens == (2,)


def frames_of(*alternatives):
    """Each text's letters, a frame each and a blank after it, with the text's probability. "_" is no letter."""
    probs = np.full((2 * len(alternatives[0][0]), len(LETTERS)), 1e-12)
    probs[1::2, 0] = 1
    for text, prob in alternatives:
        for index, letter in enumerate(text):
            probs[2 * index, LETTERS.index(letter.strip("_"))] += prob
    return np.log(probs).astype(np.float32)


def ctc_hypotheses(frames, **request):
    search = CtcSearch(LETTERS, 0, lambda units: "".join(LETTERS[unit] for unit in units))
    return search.hypotheses(frames, CtcRequest(**request), lambda first, last: (first / 10, (last + 1) / 10))


def test_ctc_spells_a_listed_name_only_where_its_letters_are_possible():
    bias = read_bias(["Moorpark"], None)
    frames = frames_of(("to mo_re park", 0.98), ("to moor__park", 0.02))
    assert ctc_hypotheses(frames)[0].text == ctc_hypotheses(frames, nbest=5)[0].text == "to more park"
    assert ctc_hypotheses(frames, bias=bias)[0].text == "to moorpark"
    assert ctc_hypotheses(frames_of(("to the park", 1)), bias=bias)[0].text == "to the park"


def test_ctc_times_each_word_and_doubts_it_as_its_least_sure_letter():
    (best,) = ctc_hypotheses(frames_of(("_all__ in_", 0.7), ("_ill__ in_", 0.3)), words=True)
    assert [(best.text[word.start : word.end], word.time, word.confidence) for word in best.words] == [
        ("all", (0.2, 0.7), 0.7),
        ("in", (1.4, 1.7), 1.0),
    ]
    assert ctc_hypotheses(frames_of(("__", 1)), words=True)[0].words == ()


def test_the_built_in_backends_conform(tmp_path):
    check_asr_backend("whisper", str(make_whisper(tmp_path / "whisper")))
    check_asr_backend("ctc", str(make_ctc(tmp_path / "ctc", "wav2vec2")))


def test_whispers_biased_text_does_not_depend_on_its_batch_and_has_words_on_request(tmp_path):
    whisper = Whisper(str(make_whisper(tmp_path)))
    clips = [tones(text) for text in ("one two three", "seven", "zero five")]
    whisper.use_bias(read_bias(["bed", "face"], None))
    whisper.time_words()
    together = [hypotheses[0] for hypotheses in whisper.transcribe(clips)]
    assert [best.text for best in together] == [whisper.transcribe([clip])[0][0].text for clip in clips]
    assert all(best.words[-1].end == len(best.text) for best in together)


def test_under_a_narrow_bias_other_speech_gets_exactly_the_unbiased_hypotheses(tmp_path):
    whisper = Whisper(str(make_whisper(tmp_path)))
    whisper.configure(language="en", nbest=5)
    clips = [tones(text) for text in ("one two three", "seven")]
    unbiased = whisper.transcribe(clips)
    orders = [f"brew a {size} {drink} please" for size in ("grande", "venti") for drink in ("mocha", "macchiato")]
    bias = read_bias([f"{opening} {order}" for opening in ("barista", "kindly", "ok") for order in orders], None)
    assert bias.is_narrow
    whisper.use_bias(bias)
    assert whisper.transcribe(clips) == unbiased
