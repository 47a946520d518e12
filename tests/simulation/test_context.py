"""Errors that suit the user's own text."""

from collections import Counter

import pytest

from arnlu.simulation.simulator import Run, Simulator

NAMES = "adam bella carlos diana edgar fiona george helen igor julia kevin laura".split()  # noqa: SIM905


def sentences(*frames):
    """Copies of a sentence count once, so each has another name."""
    return [frame.format(name) for frame in frames for name in NAMES]


def mishearings(text, sample, spans=(), count=4000, wer=0.25):
    heard = Run(Simulator(sample), wer, 0, [0]).hear([text] * count, [list(spans)] * count)
    return heard if spans else Counter(heard.texts)


def times(phrase, heard):
    return sum(count for text, count in heard.items() if f" {phrase} " in f" {text} ")


def test_of_two_words_that_sound_alike_the_one_that_suits_the_context_is_heard():
    by_bus = mishearings("catch the last bat", sentences("{} took the last bus", "{} wants a bet", "a bet on {}"))
    by_bet = mishearings("catch the last bat", sentences("{} took the last bet", "{} wants a bus", "a bus on {}"))
    assert times("last bus", by_bus) > 3 * times("last bus", by_bet)
    assert times("last bet", by_bet) > 2 * times("last bet", by_bus)


def test_a_guess_must_sound_roughly_right():
    heard = mishearings("open my plaything now", sentences("{} open my playlist now", "{} open my schedule now"))
    assert times("my playlist", heard) > 5 * times("my schedule", heard) + 20


@pytest.mark.parametrize(("said", "guessed"), [("someplace", "song playlist"), ("some place", "soundtrack")])
def test_several_words_stand_for_one_and_one_for_several(said, guessed):
    text = f"please start {said} again"
    here = mishearings(text, sentences(f"{{}} please start {guessed} again"))
    elsewhere = mishearings(text, sentences(f"{{0}} wants {guessed} for {{0}}"))
    assert times(f"start {guessed} again", here) > 5 * times(guessed, elsewhere) + 10


def test_a_guess_never_crosses_the_edge_of_an_entity():
    heard = mishearings("please start some place again", sentences("{} please start soundtrack again"), [(13, 17)])
    for text, ((start, end),) in zip(*heard, strict=True):
        assert not end or f" {text[start:end]} " in f" {text} "


def test_small_words_come_and_go_as_the_text_has_them():
    with_word, without = sentences("{} check my email today"), sentences("{} check email today", "my {}")
    added = [times("check my email", mishearings("check email today", text)) for text in (with_word, without)]
    lost = [times("check email", mishearings("check my email today", text)) for text in (with_word, without)]
    assert added[0] > 3 * added[1] + 10
    assert lost[1] > 1.2 * lost[0]


def test_a_word_is_safer_in_its_usual_context():
    sample = sentences("{} turn the kitchen light off", "{} paint a wall blue")
    heard = mishearings("the kitchen light a kitchen blue", sample)
    usual, unusual = (
        sum(count for text, count in heard.items() if "kitchen" not in text.split()[part])
        for part in (slice(2), slice(-2, None))
    )
    assert unusual > 1.5 * usual


def test_one_sentence_that_is_copied_teaches_no_more_than_it_does_once():
    sample = sentences("{} took the last bus")
    first = Counter(Simulator([*sample, "the last bet", "the last bet"]).mishear(["the last bat"] * 3000, 0))
    many = Counter(Simulator([*sample, *["the last bet"] * 20]).mishear(["the last bat"] * 3000, 0))
    assert times("last bet", many) < 1.5 * times("last bet", first)


@pytest.mark.parametrize(
    ("frame", "said", "guessed"),
    [("{} 打开卧室的灯", "打开卧室的门", "室的灯"), ("{} включи новую песню", "включи новую пенсию", "новую песню")],
)
def test_the_context_counts_in_any_script(frame, said, guessed):
    def count(sample):
        return sum(count for text, count in mishearings(said, [*sample, *[said] * 50]).items() if guessed in text)

    backwards = "".join(reversed(frame[3:])) if "灯" in frame else " ".join(reversed(frame.split()[1:]))
    assert count(sentences(frame)) > 2 * count(sentences("{} " + backwards)) + 10


def test_a_chinese_character_is_not_guessed_to_be_a_latin_word():
    heard = mishearings(
        "打开卧室的灯", ["打开卧室的灯" * 20, *(f"打开 {name} 的灯" for name in ("washer", "wish"))], wer=0.1
    )
    assert not any("wish的" in text and "卧室" not in text for text in heard)
