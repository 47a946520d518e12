"""What ships with arnlu, registered as any plugin would be."""

from arnlu.registry.hookspecs import hookimpl


@hookimpl
def arnlu_encoders() -> dict[str, str]:
    return {
        "bert": "arnlu.encoders.text:Bert",
        "distilbert": "arnlu.encoders.text:DistilBert",
        "hf": "arnlu.encoders.text:TextEncoder",
        "minilm": "arnlu.encoders.text:MiniLm",
        "multilingual": "arnlu.encoders.text:Multilingual",
        "roberta": "arnlu.encoders.text:Roberta",
        "t5": "arnlu.encoders.t5:T5",
        "wav2vec2": "arnlu.encoders.audio:Wav2Vec2",
        "wavlm": "arnlu.encoders.audio:WavLm",
        "whisper": "arnlu.encoders.audio:Whisper",
    }


@hookimpl
def arnlu_tasks() -> dict[str, str]:
    return {
        "ctc": "arnlu.tasks.ctc.task:CtcTask",
        "dst": "arnlu.tasks.dst.task:DstTask",
        "intent": "arnlu.tasks.intent.task:IntentTask",
        "joint": "arnlu.tasks.joint:JointTask",
        "ner": "arnlu.tasks.ner.task:NerTask",
    }


@hookimpl
def arnlu_predictors() -> dict[str, str]:
    return {
        "ctc": "arnlu.tasks.ctc.predictor:CtcPredictor",
        "intent": "arnlu.tasks.intent.predictor:IntentPredictor",
        "joint": "arnlu.tasks.ner.predictor:JointPredictor",
        "ner": "arnlu.tasks.ner.predictor:EntityPredictor",
    }


@hookimpl
def arnlu_asr_backends() -> dict[str, str]:
    return {"ctc": "arnlu.models.ctc_backend:CtcBackend", "whisper": "arnlu.speech.whisper:Whisper"}


@hookimpl
def arnlu_scorers() -> dict[str, str]:
    return {
        "intent": "arnlu.evaluation.metrics.intent:IntentScorer",
        "entities": "arnlu.evaluation.metrics.entities:EntityScorer",
        "state": "arnlu.evaluation.metrics.states:StateScorer",
        "transcript": "arnlu.evaluation.metrics.transcripts:TranscriptScorer",
    }


@hookimpl
def arnlu_formats() -> dict[str, str]:
    modules = {
        "annotations.doccano": "doccano",
        "annotations.label_studio.reader": "label-studio",
        "annotations.prodigy": "prodigy",
        "bots.clu": "clu",
        "bots.dialogflow": "dialogflow",
        "bots.lex": "lex",
        "bots.luis": "luis",
        "challenges": "dstc2 dstc11",
        "conll": "conll snips",
        "rasa": "rasa",
        "table": "csv tsv",
        "recognisers.subtitles": "srt vtt",
        "recognisers.whisper": "whisper openai",
        "transcripts": "jsonl kaldi",
        "utterances": "massive slue slurp",
        "woz": "multiwoz spokenwoz",
    }
    recognisers = "amazon assemblyai azure ctm deepgram google nemo revai speechmatics vosk"
    modules |= {f"recognisers.{name}": name for name in recognisers.split()}
    return {
        name: f"arnlu.formats.{module}:{name.upper().replace('-', '_')}"
        for module, names in modules.items()
        for name in names.split()
    }
