from hypothesis import given
from hypothesis import strategies as st

import arnlu
from arnlu.tasks.intent.ngrams import ngram_hashes


def plain_hashes(text):
    framed = "\2 " + " ".join(text.lower().split()) + " \3"
    for start in range(len(framed)):
        value = 0
        for size, char in enumerate(framed[start : start + 5], 1):
            value = (value + ord(char)) * 0x9E3779B97F4A7C15 % 2**64
            value ^= value >> 32
            if size > 1:
                yield value


@given(st.lists(st.text(max_size=12), min_size=1, max_size=4))
def test_hashes_are_those_of_the_model_format_whatever_the_batch(texts):
    hashes, counts = ngram_hashes(texts)
    assert hashes.tolist() == [value for text in texts for value in plain_hashes(text)]
    assert counts.tolist() == [len(list(plain_hashes(text))) for text in texts]


def test_spelling_decides_words_that_the_encoder_cannot_tell_apart(tiny_encoder, tmp_path, monkeypatch):
    # With no Cyrillic in its vocabulary, each word is [UNK], which `train` would refuse.
    monkeypatch.setattr("arnlu.training.run.check_script_coverage", lambda encoder, data: None)
    rows = [{"text": "погода", "intent": "weather"}, {"text": "музыка", "intent": "music"}] * 8
    arnlu.train(rows, tmp_path, encoder=tiny_encoder, epochs=10)
    predicted = arnlu.load(tmp_path).predict(["пагода", "музыку"])
    assert [row["prediction"]["intent"] for row in predicted] == ["weather", "music"]
