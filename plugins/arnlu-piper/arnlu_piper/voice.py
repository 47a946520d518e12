import re

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from piper import PiperVoice

from arnlu import ArnluError

_REPOSITORY = "rhasspy/piper-voices"
_NAME = re.compile(r"(([a-z]+)_[A-Z]+)-([^-/]+)-([^-/]+)")
_PAUSE_SECONDS = 0.2


def _fetch(name: str) -> tuple[str, str]:
    """A voice's model and its configuration."""
    if name.endswith(".onnx"):
        return name, f"{name}.json"
    if not (parts := _NAME.fullmatch(name)):
        raise ValueError("that is not the name of a voice")
    locale, language, speaker, quality = parts.groups()
    model = f"{language}/{locale}/{speaker}/{quality}/{name}.onnx"
    return hf_hub_download(_REPOSITORY, model), hf_hub_download(_REPOSITORY, f"{model}.json")


class Piper:
    def __init__(self, source: str | None = None) -> None:
        name = source or "en_US-ljspeech-medium"
        try:
            self._voice = PiperVoice.load(*_fetch(name))
        except Exception as error:  # the hub client and ONNX Runtime share no base class
            cause = str(error).strip().partition("\n")[0]
            raise ArnluError(
                f'Cannot load the Piper voice "{name}": {cause}\nGive a name like en_US-john-medium, or an .onnx file.'
            ) from error
        self.sample_rate: int = self._voice.config.sample_rate

    def speak(self, text: str) -> NDArray[np.float32]:
        # Piper leaves no pause between sentences, and recognisers lose a word that starts on the first sample.
        pause = np.zeros(int(_PAUSE_SECONDS * self.sample_rate), np.float32)
        sentences = (chunk.audio_float_array for chunk in self._voice.synthesize(text))
        return np.concatenate([pause, *(part for sentence in sentences for part in (sentence, pause))])
