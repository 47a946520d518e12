import itertools
import threading
import tracemalloc

import pytest
from click.testing import CliRunner
from helpers import read_rows, write_rows
from speech.sounds import WORDS, ToneRecogniser, ToneVoice, record

import arnlu
from arnlu.cli import main
from arnlu.records.hypotheses import Hypothesis, Word
from arnlu.speech import recogniser, windows

pytestmark = pytest.mark.usefixtures("tone_plugin")

TEXTS = [" ".join(words) for size in (1, 2) for words in itertools.product(WORDS[:6], repeat=size)]


@pytest.fixture
def recorded(tmp_path):
    rows = [{"id": f"r{n}", "text": text, "audio": record(tmp_path / f"{n}.wav", text)} for n, text in enumerate(TEXTS)]
    return write_rows(tmp_path / "rows.jsonl", rows)


def test_rows_keep_their_order_and_batches_hold_like_lengths(cli, recorded):
    cli("transcribe", recorded, "-o", recorded, "--asr", "tones", "--nbest", 2)
    assert [(row["asr"], row["nbest"]) for row in read_rows(recorded)] == [(text, [text.upper()]) for text in TEXTS]
    lengths = [length for batch in ToneRecogniser.calls for length in batch]
    assert lengths == sorted(lengths, reverse=True)
    assert len(ToneRecogniser.calls) == 3
    assert not list(recorded.parent.glob("*.unfinished"))


def test_segments_the_agent_and_silence(tmp_path):
    path = str(tmp_path / record(tmp_path / "a.wav", "one two three"))
    user, agent, pause = (
        {"path": path, "start": start, "end": end} for start, end in ((0, 0.6), (0.6, None), (0.35, 0.65))
    )
    stale = {"asr": "old", "nbest": ["old"], "asr_entities": [], "dropped": [], "asr_scores": [1, 0], "prediction": {}}
    rows = [
        {"audio": user, "agent_audio": agent},
        {"audio": user, "agent_audio": agent, "agent": "hi"},
        {"audio": pause, **stale},
    ]
    first, second, third = arnlu.transcribe(rows, asr="tones")
    assert (first["asr"], first["agent"], second["agent"]) == ("one", "two three", "hi")
    assert third == {"audio": pause, "asr": ""}
    assert sum(map(len, ToneRecogniser.calls)) == 2


def test_a_long_recording_loses_no_word_and_is_never_held_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(recogniser, "_POOL_SECONDS", 30)
    text = " ".join(WORDS * 250)  # 90 MB as samples
    record(tmp_path / "long.flac", text)
    tracemalloc.start()
    (row,) = arnlu.transcribe([{"audio": str(tmp_path / "long.flac")}], asr="tones", nbest=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (row["asr"], row["nbest"]) == (text, [text.upper()])
    assert peak < 40e6


def test_an_interrupted_run_resumes_without_redoing_rows(cli, recorded, tmp_path, monkeypatch):
    out = tmp_path / "out.jsonl"
    out.write_text("old")
    with monkeypatch.context() as patch:
        patch.setattr(ToneRecogniser, "fail_after", 2)
        assert (
            CliRunner().invoke(main, ["transcribe", str(recorded), "-o", str(out), "--asr", "tones"]).exit_code == 130
        )
    assert out.read_text() == "old"
    with (tmp_path / "out.jsonl.unfinished").open("ab") as cache:
        cache.write(b'["cut sh')
    record(tmp_path / "10.wav", "seven seven")  # done already, but it is another recording now
    ToneRecogniser.calls.clear()
    assert "had done 31 of" in cli("transcribe", recorded, "-o", out, "--asr", "tones").stderr
    assert sum(map(len, ToneRecogniser.calls)) == len(TEXTS) - 31
    assert [row["asr"] for row in read_rows(out)] == [*TEXTS[:10], "seven seven", *TEXTS[11:]]


def test_an_unreadable_file_names_its_row_or_is_recorded_on_it(refused, cli, recorded, tmp_path):
    out = tmp_path / "out.jsonl"
    (tmp_path / "3.wav").write_text("not audio")
    assert 'line 4 (id "r3"): ' in refused("transcribe", recorded, "-o", out, "--asr", "tones")
    assert not out.exists()
    write_rows(recorded, [*read_rows(recorded), {"asr": "stale"}])
    assert "2 of the 43 rows could not be read" in refused(
        "transcribe", recorded, "-o", out, "--asr", "tones", "--keep-going"
    )
    rows = read_rows(out)
    assert [row.get("asr") for row in rows] == [*TEXTS[:3], None, *TEXTS[4:], None]
    assert "3.wav cannot be decoded" in rows[3]["asr_error"]
    assert 'no "audio" field' in rows[-1]["asr_error"]

    record(tmp_path / "3.wav", "seven")
    write_rows(recorded, rows[:-1])
    ToneRecogniser.calls.clear()
    cli("transcribe", recorded, "-o", out, "--asr", "tones")
    assert sum(map(len, ToneRecogniser.calls)) == 1
    assert read_rows(out)[3].keys() == {"id", "text", "audio", "asr"}


def test_another_model_does_not_take_up_an_unfinished_run(refused, cli, recorded, tmp_path):
    write_rows(tmp_path / "bad.jsonl", [*read_rows(recorded), {}])
    refused("transcribe", tmp_path / "bad.jsonl", "-o", tmp_path / "out", "--asr", "tones", "--keep-going")
    cli("transcribe", recorded, "-o", tmp_path / "out", "--asr", "tones:other")
    assert read_rows(tmp_path / "out")[0]["asr"] == "zero other"


def scored(self, clips):
    """Each text at 0.5, with its first word timed, and in capitals at 0.25."""
    texts = list(map(self._text, clips))
    self.calls.append(texts)
    return [
        [Hypothesis(f" {text}", 0.5, (Word(1, 1 + len(text.split()[0]), (0.0, 0.3)),)), Hypothesis(text.upper(), 0.25)]
        for text in texts
    ]


def test_probabilities_and_words_pass_through_windows_and_the_cache(refused, tmp_path, monkeypatch):
    monkeypatch.setattr(ToneRecogniser, "transcribe", scored)
    text = " ".join(WORDS + WORDS[:2])
    audio = {"path": record(tmp_path / "a.wav", f"six {text}"), "start": 0.7}
    rows = write_rows(tmp_path / "rows.jsonl", [{"audio": audio}, {"audio": "missing.wav"}])
    for _ in range(2):
        refused("transcribe", rows, "-o", tmp_path / "out", "--asr", "tones", "--nbest", 2, "--keep-going")
        row = read_rows(tmp_path / "out")[0]
        assert (row["asr"], row["nbest"], row["asr_scores"]) == (text, [text.upper()], [0.5**2, 0.25**2])
        first, second = row["asr_words"]
        assert first == {"start": 0, "end": 4, "time": [0.7, 1.0]}
        words_before = text[: second["start"]].count(" ")
        assert text[second["start"] : second["end"]] == text.split()[words_before]
        assert second["time"][0] == pytest.approx(0.7 + 0.7 * words_before, abs=0.3)
    assert len(ToneRecogniser.calls) == 1


@pytest.mark.parametrize(
    ("result", "complaint"),
    [("text", "a list of hypotheses"), ([7], "strings or"), ([Hypothesis("a", -3.2)], "from 0 to 1, not -3.2")],
)
def test_a_backends_wrong_result_is_explained(refused, recorded, monkeypatch, result, complaint):
    monkeypatch.setattr(ToneRecogniser, "transcribe", lambda self, clips: [result] * len(clips))
    assert complaint in refused("transcribe", recorded, "-o", "-", "--asr", "tones")


@pytest.mark.parametrize("pool_seconds", [8, 600])
def test_a_recordings_first_speech_settles_its_language(tmp_path, monkeypatch, pool_seconds):
    def transcribe_in(self, clips, languages):
        """A clip's language is its first word, and "zero" is not speech."""
        words = [self._text(clip).split()[0] for clip in clips]
        languages = [language or word for language, word in zip(languages, words, strict=True)]
        return [["" if word == "zero" else code] for word, code in zip(words, languages, strict=True)], languages

    monkeypatch.setattr(recogniser, "_POOL_SECONDS", pool_seconds)
    monkeypatch.setattr(ToneRecogniser, "transcribe_in", transcribe_in, raising=False)
    texts = "one " + "two " * 30, "zero " * 8 + "six " * 9 + "five " * 20
    rows = [{"audio": str(tmp_path / record(tmp_path / f"{text[:3]}.wav", text))} for text in texts]
    results = [row["asr"].split() for row in arnlu.transcribe(rows, asr="tones")]
    assert [set(languages) for languages in results] == [{"one"}, {"six"}]
    assert min(map(len, results)) > 2


def test_the_next_recordings_are_read_while_the_backend_works(recorded, monkeypatch):
    second_pool_is_read, read_pools, transcribe = threading.Event(), windows.read_pools, ToneRecogniser.transcribe

    def watched(*args):
        for index, pool in enumerate(read_pools(*args)):
            if index == 1:
                second_pool_is_read.set()
            yield pool

    def waiting(self, clips):
        assert second_pool_is_read.wait(20)
        return transcribe(self, clips)

    monkeypatch.setattr(recogniser, "_POOL_SECONDS", 20)
    monkeypatch.setattr(recogniser, "read_pools", watched)
    monkeypatch.setattr(ToneRecogniser, "transcribe", waiting)
    assert [row["asr"] for row in arnlu.transcribe(recorded, asr="tones")] == TEXTS


def test_a_backend_gets_its_device_and_the_batches_that_it_asks_for(refused, cli, recorded, monkeypatch):
    command = "transcribe", recorded, "-o", recorded, "--asr", "tones", "--device", "cuda:1"
    assert "no choice of device" in refused(*command)

    def use_device(self, name):
        self.suffix, self.batch_factor = f" {name}", 4

    monkeypatch.setattr(ToneRecogniser, "use_device", use_device, raising=False)
    cli(*command)
    assert read_rows(recorded)[0]["asr"] == "zero cuda:1"
    assert len(ToneRecogniser.calls) == 1


def test_an_unknown_key_in_audio_is_refused(tmp_path):
    path = str(tmp_path / record(tmp_path / "a.wav", "one two"))
    with pytest.raises(arnlu.ArnluError, match='"audio" has the unknown key "stop"'):
        arnlu.transcribe([{"audio": {"path": path, "stop": 0.6}}], asr="tones")
    from_a_table = {"path": path, "end": 0.6, "bytes": None, "speaker": None}
    assert arnlu.transcribe([{"audio": from_a_table}], asr="tones")[0]["asr"] == "one"


def test_speak_removes_the_transcript_of_audio_that_it_replaces(tmp_path):
    row = {"text": "one", "asr": "won", "prediction": {}}
    replaced, added = arnlu.speak([row | {"audio": "old.wav"}, row], tmp_path, tts="tones")
    assert replaced.keys() == {"text", "audio"}
    assert added == row | {"audio": replaced["audio"]}
    assert arnlu.speak([added], tmp_path, tts="tones") == [added]


def test_bad_options_are_explained(refused, recorded):
    assert "no choice of language" in refused("transcribe", recorded, "-o", "-", "--asr", "tones", "--language", "de")
    assert 'Did you mean "whisper"' in refused("transcribe", recorded, "-o", "-", "--asr", "wisper")
    assert "nbest must be" in refused("transcribe", recorded, "-o", "-", "--nbest", 0)
    backwards = write_rows(recorded, [{"audio": {"path": "0.wav", "start": 2, "end": 1}}])
    assert "not a duration" in refused("transcribe", backwards, "-o", "-", "--asr", "tones")


def test_speak_transcribe_and_align_chain_across_folders(cli, tmp_path):
    for name in "abcd":
        (tmp_path / name / name).mkdir(parents=True)
    entities = [{"start": 4, "end": 7, "label": "x"}]
    rows = [{"text": "one two", "agent": "six", "entities": entities, "group": group % 8} for group in range(16)]
    steps = [
        write_rows(tmp_path / "a/rows.jsonl", [*rows, {"text": " "}]),
        *(tmp_path / name for name in ("b/b/s.jsonl.gz", "c/t.jsonl", "d/d/a.jsonl")),
    ]
    speak = "speak", steps[0], "-o", steps[1], "--tts", "tones", "--tts", "tones:8000", "--agent"
    cli(*speak)
    cli(*speak)
    assert sorted(ToneVoice.spoken) == ["one two", "one two", "six", "six"]
    assert len(list((tmp_path / "b/b/s-audio").rglob("*.flac"))) == 5
    cli("transcribe", steps[1], "-o", steps[2], "--asr", "tones")
    cli("align", steps[2], "-o", steps[3])
    result = arnlu.transcribe(steps[3], asr="tones")
    assert [row["asr"] for row in result] == ["one two"] * 16 + [""]
    assert [row["audio"] for row in result[:8]] == [row["audio"] for row in result[8:16]]
    assert read_rows(steps[3])[0]["asr_entities"][0]["start"] == 4


def test_a_field_that_names_no_file_passes_through(cli, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    rows = [
        {"text": "a", "asr": "a", "audio": audio}
        for audio in ("https://example.org/a.wav", {"array": [1]}, 7, "x" * 5000)
    ]
    cli("align", write_rows(tmp_path / "in.jsonl", rows), "-o", tmp_path / "elsewhere/out.jsonl")
    assert [row["audio"] for row in read_rows(tmp_path / "elsewhere/out.jsonl")] == [row["audio"] for row in rows]


def test_a_cascade_transcribes_at_training_and_at_prediction(cli, recorded, tmp_path, tiny_encoder):
    rows = [{"audio": row["audio"], "intent": len(row["text"].split())} for row in read_rows(recorded)]
    write_rows(recorded, rows)
    cli(
        "train",
        "--train",
        recorded,
        "--out",
        tmp_path / "m",
        "--asr",
        "tones",
        "--encoder",
        tiny_encoder,
        "--epochs",
        1,
    )
    assert not list(tmp_path.glob("*.unfinished"))
    write_rows(recorded, [rows[1], {**rows[1], "asr": "given"}, {"text": "typed"}])
    cli("predict", tmp_path / "m", recorded, "-o", tmp_path / "same")
    cli("predict", tmp_path / "m", recorded, "-o", tmp_path / "other", "--asr", "tones:b")
    assert [row.get("asr") for row in read_rows(tmp_path / "same")] == ["one", "given", None]
    assert [row.get("asr") for row in read_rows(tmp_path / "other")] == ["one b", "one b", None]
    assert arnlu.evaluate(tmp_path / "m", write_rows(recorded, rows)).asr.rows == len(rows)
