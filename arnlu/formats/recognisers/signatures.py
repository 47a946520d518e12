"""Tells whose JSON a file is. The vendors' fields are so alike that a wrong reader could misread it silently."""

import re
from collections.abc import Sequence

from arnlu.errors import InputError

VENDORS = {
    "amazon": "Amazon Transcribe",
    "assemblyai": "AssemblyAI",
    "azure": "Azure",
    "deepgram": "Deepgram",
    "google": "Google",
    "revai": "Rev AI",
    "speechmatics": "Speechmatics",
    "vosk": "Vosk",
    "whisper": "Whisper",
    "openai": "OpenAI",
}

_WHISPER_KEYS = "avg_logprob no_speech_prob word_segments systeminfo chunks logprobs task usage"
_KEYS = {  # that only this vendor writes
    "amazon": "jobName transcripts BeginOffsetMillis IsPartial TranscriptionJobStatus",
    "assemblyai": "acoustic_model language_model audio_url audio_duration audio_start turn_order",
    "azure": "RecognitionStatus recognitionStatus combinedRecognizedPhrases combinedPhrases NBest",
    "deepgram": "transaction_key model_info punctuated_word channel_index turn_index err_code",
    "google": "resultEndTime resultEndOffset totalBilledTime totalBilledDuration speakerTag result_end_time",
    "revai": "end_ts elements",
    "speechmatics": "transcription_config language_pack_info attaches_to is_eos content",
    "vosk": "conf partial",
    "whisper": _WHISPER_KEYS,
    "openai": _WHISPER_KEYS,
}
_CHARACTERS_LOOKED_AT = 4000  # at each end of a file
_KEY = re.compile(r'"(\w+)"\s*:')


def likely_formats(json: str) -> list[str]:
    """The formats whose own keys the text has."""
    keys = set(_KEY.findall(json[:_CHARACTERS_LOOKED_AT] + json[_CHARACTERS_LOOKED_AT:][-_CHARACTERS_LOOKED_AT:]))
    likely = [name for name, telling in _KEYS.items() if not keys.isdisjoint(telling.split())]
    if "segments" in keys and "text" in keys and "whisper" not in likely:
        likely += ["whisper", "openai"]
    return likely


def not_written_by(name: str, file: str, likely: Sequence[str]) -> InputError:
    cause = f"{file}: not {VENDORS[name]}'s JSON"
    if likely:
        return InputError(f"{cause}: it looks like {VENDORS[likely[0]]}'s.\nGive --from {likely[0]}.")
    return InputError(
        f"{cause}: it has no field that holds a transcript there.\n"
        "Give the transcript that the job wrote. If another tool wrote the file, name that with --from."
    )
