"""Piper voices for `arnlu speak`."""

import arnlu


@arnlu.hookimpl
def arnlu_tts_backends() -> dict[str, str]:
    return {"piper": "arnlu_piper.voice:Piper"}
