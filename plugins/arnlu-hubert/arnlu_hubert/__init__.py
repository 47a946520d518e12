import arnlu


@arnlu.hookimpl
def arnlu_encoders() -> dict[str, str]:
    return {"hubert": "arnlu_hubert.encoder:Hubert"}
