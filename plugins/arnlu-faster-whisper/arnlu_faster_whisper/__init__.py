import arnlu


@arnlu.hookimpl
def arnlu_asr_backends() -> dict[str, str]:
    return {"faster-whisper": "arnlu_faster_whisper.backend:FasterWhisper"}
