"""`arnlu.transcribe`: gives rows the `asr` of their `audio`."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from arnlu.parallel.cluster import connected
from arnlu.parallel.filesets import FileSet, Sources
from arnlu.records import Record, Source, line_with, read_rows, with_fields
from arnlu.records.files import FilePath, is_stream
from arnlu.speech.cache import open_cache
from arnlu.speech.recogniser import Recogniser
from arnlu.speech.transcribe import DEFAULT_BACKEND, Transcription, TranscriptionSummary

if TYPE_CHECKING:
    from arnlu.models.biasing import BiasSource
    from arnlu.values.bias import Bias


def transcribe(
    rows: Source,
    *,
    asr: str = DEFAULT_BACKEND,
    language: str | None = None,
    nbest: int = 1,
    bias: "BiasSource | None" = None,
    words: bool = False,
    device: str | None = None,
    keep_going: bool = False,
) -> list[Record]:
    """Copies of the rows, each with the `asr` of its `audio`. Fields that were made from an earlier `asr` are removed.

    A row with `agent_audio` and no `agent` gets that too.

    Args:
        rows: The path of a JSON Lines file, or dictionaries.
        asr: The recogniser, as `NAME[:SOURCE]`. If it gives probabilities, they go in `asr_scores`.
        language: A code such as "de". By default it is the model's own, or is detected once for each recording.
        nbest: The most hypotheses for a row. The best goes in `asr`, and the rest in `nbest`.
        bias: What is likely to be said: a model or its folder, a file of phrases or names, or a list of them.
        words: Write `asr_words`, with each word's time and confidence.
        device: Such as "cpu" or "cuda:1". By default, a GPU if there is one.
        keep_going: Give a row whose audio cannot be read an `asr_error`, instead of raising.

    Example:
        rows = arnlu.transcribe([{"audio": "order.wav"}], asr="whisper:openai/whisper-small", nbest=5)
        print(rows[0]["asr"], rows[0]["asr_scores"])
        rows = arnlu.transcribe([{"audio": "order.wav"}], bias=["Moorpark", "Newark"], words=True)
    """
    recogniser = Recogniser(asr, language, nbest, device, words)
    job = Transcription(recogniser, bias=bias_for(recogniser, bias), keep_going=keep_going)
    return [with_fields(row.fields, new) for row, new in job.fields(read_rows(rows))]


def transcribe_file(
    source: Sources,
    output: FilePath,
    *,
    asr: str = DEFAULT_BACKEND,
    language: str | None = None,
    nbest: int = 1,
    bias: "BiasSource | None" = None,
    words: bool = False,
    device: str | None = None,
    keep_going: bool = False,
    progress: bool = False,
    ray: str | None = None,
) -> TranscriptionSummary:
    """`transcribe` from files to files. The arguments that are not listed here are as for `transcribe`.

    Until every row is done, `OUTPUT.unfinished` holds the work so far, and a repeated call goes on from there.

    Args:
        source: A JSON Lines file, several of them, or a folder of them.
        output: A file; or a folder, if there are several sources.
        progress: Draw a progress bar on the terminal.
        ray: The address of a Ray cluster to work on.

    Example:
        summary = arnlu.transcribe_file("calls.jsonl", "transcribed.jsonl", language="en", keep_going=True)
        print(summary.rows, summary.failed)
    """
    recogniser = Recogniser(asr, language, nbest, device, words)
    chosen_bias = bias_for(recogniser, bias)
    files = FileSet(source, output)
    cache_path = None if is_stream(output) and not Path(output).is_dir() else Path(f"{Path(output)}.unfinished")
    with (
        connected(ray) as cluster,
        files.writer() as write,
        open_cache(cache_path, recogniser.choices) if cache_path else nullcontext() as cache,
    ):
        job = Transcription(
            recogniser, cache, bias=chosen_bias, keep_going=keep_going, progress=progress, cluster=cluster
        )
        for row, new in job.fields(files.rows()):
            write(row.file, line_with(row.line, new))
    if cache_path and not job.summary.failed:
        cache_path.unlink(missing_ok=True)
    return job.summary


def bias_for(recogniser: Recogniser, source: "BiasSource | None") -> "Bias | None":
    if source is None:
        return None
    from arnlu.models.biasing import read_bias  # only a bias pays for importing what models are made of

    recogniser.require("use_bias", "cannot be biased", "Leave --bias out. `arnlu correct` mends names afterwards.")
    return read_bias(source, recogniser.language)
