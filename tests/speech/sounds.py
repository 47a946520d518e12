"""A language of tones, with a recogniser and a voice for it, so that tests can tell exactly what was heard."""

import numpy as np
import soundfile

import arnlu

WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven"]
WORD_SECONDS = 0.7  # with the pause after it


def pitch(word):
    return 400 + 200 * WORDS.index(word)


def tones(text, rate=16000):
    time = np.arange(int(0.3 * rate)) / rate
    pause = np.zeros(int(WORD_SECONDS * rate) - len(time))
    parts = [part for word in text.split() for part in (0.5 * np.sin(2 * np.pi * pitch(word) * time), pause)]
    return np.concatenate([[], *parts]).astype(np.float32)


def record(path, text, rate=16000, **options):
    soundfile.write(path, tones(text, rate), rate, **options)
    return path.name


class ToneRecogniser:
    sample_rate, max_seconds = 16000, 5.0
    calls = []  # the length of each clip, batch by batch
    fail_after = None

    def __init__(self, source):
        self.suffix = f" {source}" if source else ""

    def transcribe(self, clips):
        if self.fail_after is not None and len(self.calls) >= self.fail_after:
            raise KeyboardInterrupt
        self.calls.append([len(clip) for clip in clips])
        return [[text + self.suffix, text.upper()] for text in map(self._text, clips)]

    def _text(self, clip):
        frames = clip[: len(clip) // 160 * 160].reshape(-1, 160)
        edges = np.flatnonzero(np.diff(np.pad(frames.std(1) > 0.05, 1).astype(int))).reshape(-1, 2)
        bursts = (frames[start:end].ravel() for start, end in edges if end - start > 3)
        pitches = (np.abs(np.fft.rfft(burst)).argmax() * self.sample_rate / len(burst) for burst in bursts)
        return " ".join(WORDS[round((hertz - 400) / 200)] for hertz in pitches)


class ToneVoice:
    spoken = []

    def __init__(self, source):
        self.sample_rate = int(source or 22050)

    def speak(self, text):
        self.spoken.append(text)
        return tones(text, self.sample_rate)


@arnlu.hookimpl
def arnlu_asr_backends():
    return {"tones": "speech.sounds:ToneRecogniser"}


@arnlu.hookimpl
def arnlu_tts_backends():
    return {"tones": "speech.sounds:ToneVoice"}
