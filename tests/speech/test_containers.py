"""Recordings as phones, browsers and pipes write them: all of the sound, in the right place, or a clear error."""

import io
import struct
from types import SimpleNamespace

import av
import numpy as np
import pytest
import soundfile

from arnlu.audio import decoding
from arnlu.audio.reading import duration, read_samples
from arnlu.audio.segments import Segment
from arnlu.errors import AudioError

SECONDS = 20


def sweep(rate, seconds=SECONDS):
    """No stretch of it is like another, so a segment that is one sample off does not match."""
    time = np.arange(int(seconds * rate)) / rate
    return (0.4 * np.sin(2 * np.pi * (300 + 25 * time) * time)).astype(np.float32)


def encoded(container, codec, rate, *, piped=False, seconds=SECONDS, options=None, bit_rate=None):
    """A file's bytes. Into a pipe, the writer cannot go back to fill in lengths or an index."""
    file = io.BytesIO()
    with av.open(SimpleNamespace(write=file.write) if piped else file, "w", container, options or {}) as output:
        stream = output.add_stream(codec, rate, layout="mono")
        if bit_rate:
            stream.bit_rate = bit_rate
        frame = av.AudioFrame.from_ndarray(sweep(rate, seconds)[None], "flt", "mono")
        frame.sample_rate, frame.pts = rate, 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def written(container, subtype, rate, **options):
    file = io.BytesIO()
    soundfile.write(file, sweep(rate), rate, subtype, format=container, **options)
    return file.getvalue()


# Each kind's rate when decoded, and its maker. Those with a stated length come first.
STATED = {
    "wav": (16000, lambda: written("WAV", "PCM_16", 16000)),
    "wav 24": (8000, lambda: written("WAVEX", "PCM_24", 8000)),
    "wav gsm": (8000, lambda: written("WAV", "GSM610", 8000)),
    "wav adpcm": (8000, lambda: written("WAV", "IMA_ADPCM", 8000)),
    "rf64": (8000, lambda: written("RF64", "PCM_16", 8000)),
    "w64": (8000, lambda: written("W64", "PCM_16", 8000)),
    "aiff": (8000, lambda: written("AIFF", "PCM_16", 8000)),
    "au": (8000, lambda: written("AU", "ULAW", 8000)),
    "caf": (8000, lambda: written("CAF", "PCM_16", 8000)),
    "sphere": (8000, lambda: written("NIST", "PCM_16", 8000)),
    "flac": (16000, lambda: written("FLAC", "PCM_16", 16000)),
    "vorbis": (16000, lambda: written("OGG", "VORBIS", 16000)),
    "opus": (48000, lambda: encoded("ogg", "libopus", 16000, bit_rate=12000, options={"page_duration": "500000"})),
    "mp3": (16000, lambda: written("MP3", "MPEG_LAYER_III", 16000, bitrate_mode="VARIABLE", compression_level=0.5)),
    "m4a": (16000, lambda: encoded("ipod", "aac", 16000)),
    "webm": (48000, lambda: encoded("webm", "libopus", 16000)),
}
STREAMED = {
    "piped wav": (16000, lambda: encoded("wav", "pcm_s16le", 16000, piped=True)),
    "piped flac": (16000, lambda: encoded("flac", "flac", 16000, piped=True)),
    "piped mp3": (16000, lambda: encoded("mp3", "libmp3lame", 16000, piped=True)),
    "piped webm": (48000, lambda: encoded("webm", "libopus", 16000, piped=True)),
    "piped mp4": (
        16000,
        lambda: encoded(
            "mp4", "aac", 16000, piped=True, options={"movflags": "empty_moov", "frag_duration": "1000000"}
        ),
    ),
    "adts": (16000, lambda: encoded("adts", "aac", 16000)),
}
KINDS = STATED | STREAMED


@pytest.fixture
def saved(tmp_path):
    def save(content, name="recording"):
        (tmp_path / name).write_bytes(content)
        return str(tmp_path / name)

    return save


@pytest.fixture
def decoded_seconds(monkeypatch):
    """The length of each frame that is decoded."""
    lengths, frames = [], decoding.Decoder.frames

    def counted(self, first):
        for decoded in frames(self, first):
            lengths.append(decoded.size / decoded.frame.sample_rate)
            yield decoded

    monkeypatch.setattr(decoding.Decoder, "frames", counted)
    return lengths


@pytest.mark.parametrize("kind", KINDS)
def test_a_segment_is_its_slice_of_the_whole_and_is_reached_without_decoding_it(saved, decoded_seconds, kind):
    rate, make = KINDS[kind]
    path = saved(make())
    whole = read_samples(Segment(path), rate)
    assert SECONDS - 0.001 <= len(whole) / rate <= SECONDS + (0.15 if kind in STREAMED or "adpcm" in kind else 0.001)
    assert duration(Segment(path)) == len(whole) / rate
    for start, end in [(17.3, 18), (0.2, 1), (9.01, 9.5), (5, 5.1), (13.777, 15), (1.5, 2), (19, None), (16.5, 17)]:
        decoded_seconds.clear()
        part = read_samples(Segment(path, start, end), rate)
        expected = whole[round(start * rate) : end and round(end * rate)]
        assert len(part) == len(expected)
        assert np.abs(part - expected).mean() < 0.004, start  # one sample off is 0.02 or more
        assert start == 17.3 or sum(decoded_seconds) < 5, start
    with pytest.raises(AudioError, match=r"is 20\.\d\d s long"):
        duration(Segment(path, 25, 26))


@pytest.mark.parametrize("kind", [*STATED, "piped flac"])
def test_a_file_that_is_cut_short_is_said_to_be(saved, kind):
    content = KINDS[kind][1]()
    path = saved(content[: len(content) * 6 // 10 + 1])
    with pytest.raises(AudioError, match="cut short"):
        duration(Segment(path))
    if kind != "m4a":  # whose index comes last
        assert duration(Segment(path, 2, 3)) == 1


@pytest.mark.parametrize("kind", KINDS)
def test_bytes_in_memory_are_read_as_their_file_is(saved, kind):
    rate, make = KINDS[kind]
    content = make()
    for part in [(0, None), (9.01, 9.5)]:
        in_memory = read_samples(Segment("upload", *part, content=content), rate)
        assert np.array_equal(in_memory, read_samples(Segment(saved(content, f"{part[0]}"), *part), rate))
    if kind in STATED:
        with pytest.raises(AudioError, match=r"upload .* cut short"):
            duration(Segment("upload", content=content[: len(content) * 6 // 10 + 1]))


@pytest.mark.parametrize("kind", ["flac", "vorbis", "mp3"])
def test_a_hole_in_the_middle_is_not_passed_over(saved, kind):
    content = bytearray(KINDS[kind][1]())
    middle, size = len(content) // 2, len(content) // 10
    content[middle : middle + size] = bytes(size)
    with pytest.raises(AudioError, match=r"damaged|cut short"):
        duration(Segment(saved(content)))


@pytest.mark.parametrize("stated_bytes", [0, 3200, 0x7FFFFFFF, 0x7FFFF000, 0xFFFFFFFF])
def test_a_wav_header_written_before_the_end_was_known_loses_nothing(saved, stated_bytes):
    content = bytearray(written("WAV", "PCM_16", 16000))
    expected = soundfile.read(io.BytesIO(content), dtype="float32")[0]
    struct.pack_into("<I", content, 4, min(stated_bytes + 36, 0xFFFFFFFF))
    struct.pack_into("<I", content, 40, stated_bytes)
    path = saved(content + b"\0")
    assert np.array_equal(read_samples(Segment(path), 16000), expected)
    assert np.array_equal(read_samples(Segment(path, 15, 16), 16000), expected[240_000:256_000])


@pytest.mark.parametrize("kind", ["wav", "flac", "mp3"])
def test_tags_after_the_sound_are_not_sound(saved, kind):
    content = KINDS[kind][1]()
    assert duration(Segment(saved(content + b"TAG" + b"caf\xe9".ljust(125)))) == SECONDS
    if kind == "wav":
        listed = b"LIST\x14\0\0\0INFOINAM\x08\0\0\0caf\xe9 12\0"
        assert duration(Segment(saved(content + listed, "listed"))) == SECONDS


@pytest.mark.parametrize(
    ("container", "codec", "rate"),
    [("mp3", "libmp3lame", 44100), ("ogg", "libopus", 16000), ("wav", "pcm_s16le", 16000)],
)
def test_files_joined_end_to_end_are_read_to_the_last(saved, container, codec, rate):
    path = saved(encoded(container, codec, 16000, seconds=6) + encoded(container, codec, rate, seconds=7))
    whole = read_samples(Segment(path), 16000)
    assert len(whole) / 16000 == pytest.approx(13, abs=0.15)
    for _ in range(2):
        assert np.abs(read_samples(Segment(path, 10, 11), 16000) - whole[160_000:176_000]).mean() < 0.05


def test_an_mp3_of_varying_rate_with_no_header_is_read_whole(saved):
    for opening in (np.zeros(32000), np.random.default_rng(0).uniform(-0.9, 0.9, 32000)):
        file = io.BytesIO()
        samples = np.concatenate([opening, sweep(16000, 6)])
        soundfile.write(file, samples, 16000, format="MP3", bitrate_mode="VARIABLE", compression_level=0.5)
        content = file.getvalue()
        headless = content[content.index(b"\xff\xf3", content.index(b"LAME")) :]
        assert duration(Segment(saved(headless, f"{opening.any()}.mp3"))) == pytest.approx(8, abs=0.15)


@pytest.mark.parametrize("gains", [(1, -1), (-0.7, 1), (1, -1, 1, -1), (1, 1), (0, 1), (1,) * 9])
def test_channels_never_cancel(tmp_path, gains):
    sound = sweep(16000, 1)
    soundfile.write(tmp_path / "a.wav", np.outer(sound, gains), 16000, "FLOAT")
    mixed = read_samples(Segment(str(tmp_path / "a.wav")), 16000)
    assert np.allclose(np.abs(mixed), np.abs(sound) * np.abs(gains).mean(), atol=1e-6)


def test_a_playlist_is_not_followed(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = saved(encoded("mp3", "libmp3lame", 16000, seconds=1), "named.mp3")
    playlists = {
        "list.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{path}\n#EXT-X-ENDLIST\n",
        "list.wav": "ffconcat version 1.0\nfile named.mp3\n",
    }
    for name, text in playlists.items():
        with pytest.raises(AudioError, match="cannot be decoded"):
            duration(Segment(saved(text.encode(), name)))
    for name in (f"file:{path}", f"concat:{path}|{path}"):
        with pytest.raises(AudioError, match="No such file"):
            duration(Segment(name))


def test_a_file_that_changes_is_read_anew(saved):
    path = saved(encoded("mp3", "libmp3lame", 16000))
    assert duration(Segment(path, 10)) == 10
    saved(encoded("mp3", "libmp3lame", 16000, seconds=12))
    assert duration(Segment(path, 10)) == 2
