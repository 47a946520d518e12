from collections.abc import Sequence

import numpy as np
from faster_whisper import WhisperModel
from numpy.typing import NDArray

from arnlu import ArnluError


class FasterWhisper:
    def __init__(self, source: str | None = None) -> None:
        name = source or "base"
        try:
            self._model = WhisperModel(name, compute_type="auto")  # int8 on a CPU that has it
        except Exception as error:  # the hub client and CTranslate2 share no base class
            cause = str(error).strip().partition("\n")[0]
            raise ArnluError(
                f'Cannot load the faster-whisper model "{name}": {cause}\n'
                "Give a size such as small, or a hub id or folder of a model in CTranslate2's format."
            ) from error
        self.sample_rate: int = self._model.feature_extractor.sampling_rate
        self._language: str | None = None

    def configure(self, *, language: str | None, nbest: int) -> None:
        if language and language not in self._model.supported_languages:
            known = " ".join(sorted(self._model.supported_languages))
            raise ArnluError(f'This model has no language "{language}".\nIt has: {known}.')
        self._language = language

    def transcribe(self, clips: Sequence[NDArray[np.float32]]) -> list[list[str]]:
        return [[self._text(clip)] for clip in clips]

    def _text(self, clip: NDArray[np.float32]) -> str:
        # No sampling, so that a run can be repeated. arnlu has cut the clip to one window, and left out silence.
        segments, _ = self._model.transcribe(
            clip, self._language, beam_size=1, temperature=0, without_timestamps=True, no_speech_threshold=None
        )
        return "".join(segment.text for segment in segments).strip()
