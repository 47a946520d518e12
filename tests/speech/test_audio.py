import numpy as np
import pytest
import soundfile
from speech.sounds import WORD_SECONDS, ToneRecogniser, record, tones

from arnlu.audio.pauses import cut_at_pauses, is_silent
from arnlu.audio.reading import duration, read_samples
from arnlu.audio.segments import Segment
from arnlu.errors import AudioError

TEXT = "one five two seven"


def words(segment):
    return ToneRecogniser(None)._text(read_samples(segment, 16000))


@pytest.mark.parametrize(
    ("name", "rate", "options"),
    [
        ("a.wav", 8000, {"subtype": "PCM_U8"}),
        ("a.wav", 8000, {"subtype": "ULAW"}),
        ("a b é.wav", 16000, {"subtype": "PCM_16"}),
        ("a.wav", 96000, {"subtype": "PCM_24"}),
        ("a.wav", 11025, {"subtype": "DOUBLE"}),
        ("a.flac", 44100, {}),
        ("a.ogg", 22050, {}),
        ("a.opus", 48000, {"format": "OGG", "subtype": "OPUS"}),
        ("a.mp3", 44100, {}),
        ("misnamed.wav", 16000, {"format": "FLAC"}),
    ],
)
def test_every_format_and_rate_reads_alike_whole_or_in_part(tmp_path, name, rate, options):
    record(tmp_path / name, TEXT, rate, **options)
    path = str(tmp_path / name)
    assert words(Segment(path)) == TEXT
    assert len(read_samples(Segment(path), 16000)) == pytest.approx(4 * WORD_SECONDS * 16000, abs=5)
    part = Segment(path, WORD_SECONDS - 0.1, 3 * WORD_SECONDS - 0.1)
    assert words(part) == "five two"
    assert duration(part) == pytest.approx(2 * WORD_SECONDS, abs=1e-3)


def test_a_channel_is_chosen_or_all_are_mixed(tmp_path):
    left, right = tones("one"), tones("six")
    silence = np.zeros_like(left)
    soundfile.write(tmp_path / "a.wav", np.block([[left, silence], [silence, right]]).T, 16000)
    assert [words(Segment(str(tmp_path / "a.wav"), channel=channel)) for channel in (0, 1, None)] == [
        "one",
        "six",
        "one six",
    ]


def test_unreadable_audio_says_why(tmp_path):
    path = str(tmp_path / record(tmp_path / "a.flac", TEXT))
    (tmp_path / "text.wav").write_text("not audio")
    (tmp_path / "cut.flac").write_bytes((tmp_path / "a.flac").read_bytes()[:9000])
    soundfile.write(tmp_path / "nan.wav", np.full(100, np.nan), 16000, "FLOAT")
    for segment, cause in [
        (Segment(str(tmp_path / "none.wav")), "No such file"),
        (Segment(str(tmp_path)), "directory"),
        (Segment("a\0b"), "null"),
        (Segment(str(tmp_path / "text.wav")), "cannot be decoded"),
        (Segment(str(tmp_path / "cut.flac")), "cut short"),
        (Segment(str(tmp_path / "nan.wav")), "not numbers"),
        (Segment(path, 0, 2800), "is 2.80 s long, and the segment reaches 2800 s"),
        (Segment(path, channel=1), "no channel 1"),
    ]:
        with pytest.raises(AudioError, match=cause):
            read_samples(segment, 16000)


def test_windows_hold_every_sample_once_and_end_in_pauses():
    samples = tones("one two three four five six seven " * 9)
    windows = list(cut_at_pauses(np.array_split(samples, 7), 16000, 5))
    assert np.array_equal(np.concatenate(windows), samples)
    assert max(map(len, windows)) <= 5 * 16000
    assert min(map(len, windows)) >= 16000
    assert not any(window[-800:].any() for window in windows)


def test_silence_hiss_and_hum_are_silent_and_faint_or_noisy_speech_is_not():
    hiss = np.random.default_rng(0).normal(0, 0.02, 44800).astype(np.float32)
    hum = 0.1 * np.sin(np.arange(44800, dtype=np.float32) * (2 * np.pi * 50 / 16000))
    assert all(
        is_silent(clip, 16000)
        for clip in (hiss[:0], hiss * 0, hiss * 0 + 0.3, hiss, hum, hum + hiss, hiss * np.linspace(0.3, 1, 44800))
    )
    assert not any(is_silent(clip, 16000) for clip in (tones(TEXT), tones(TEXT) / 1000, tones(TEXT) / 2 + hiss))
