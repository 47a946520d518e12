"""The Dialog System Technology Challenges' corpora, as published: DSTC2, and DSTC11's spoken MultiWOZ."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from arnlu.errors import InputError, SettingsError, first_line
from arnlu.formats.base import RECORDING_OF, Format, Options, in_audio_folder, read_json, read_lines
from arnlu.formats.woz import turn_row, woz_state
from arnlu.records import Row, with_fields
from arnlu.records.files import display_name

_TURN_NAME = r"line_nr: \d+ dialog_id: ([\w.-]+) turn_id: (\d{1,9})"
_LINE = re.compile(rf"{_TURN_NAME} text: (user|agent):(.*)")
_HD5_RATE = 16000


class _Label(msgspec.Struct, rename="kebab"):
    transcription: str
    goal_labels: dict[str, str]


class _Labels(msgspec.Struct, rename="kebab"):
    session_id: str
    turns: list[_Label]


class _Hypothesis(msgspec.Struct, rename="kebab"):
    asr_hyp: str


class _Live(msgspec.Struct, rename="kebab"):
    asr_hyps: list[_Hypothesis]


class _Input(msgspec.Struct):
    live: _Live


class _Output(msgspec.Struct):
    transcript: str = ""


class _Exchange(msgspec.Struct):
    output: _Output
    input: _Input


class _Log(msgspec.Struct):
    turns: list[_Exchange]


def read_dstc2(path: str, options: Options) -> Iterator[Row]:
    """A call's `label.json` and `log.json`, given either."""
    label_path, log_path = (str(Path(path).with_name(name)) for name in ("label.json", "log.json"))
    labels = read_json(label_path, options, _Labels, "DSTC2's labels")
    log = read_json(log_path, options, _Log, "DSTC2's log")
    if len(labels.turns) != len(log.turns):
        raise InputError(f"{label_path} has {len(labels.turns)} turns, and log.json has {len(log.turns)}.")
    for turn, (label, exchange) in enumerate(zip(labels.turns, log.turns, strict=True)):
        best, *others = [hypothesis.asr_hyp for hypothesis in exchange.input.live.asr_hyps] or [""]
        texts = {"agent": exchange.output.transcript, "text": label.transcription, "asr": best, "nbest": others}
        yield turn_row(Row({}, label_path, 1), labels.session_id, turn, **texts, state=label.goal_labels)


def _is_hd5(path: str, options: Options) -> bool:
    return path.lower().endswith((".hd5", ".h5", ".hdf5"))


def read_dstc11(path: str, options: Options) -> Iterator[Row]:
    if _is_hd5(path, options):
        yield from _read_hd5(path, options)
        return
    prompts: dict[str, str] = {}  # what the agent said last, by dialogue
    for number, line in read_lines(path, options):
        where = Row({}, display_name(path), number)
        if not line.strip():
            continue
        if not (match := _LINE.fullmatch(line.strip().replace("\xa0", " "))):
            raise where.error(f"not a line of DSTC11: {line.strip()[:60]!r}.", 'They start "line_nr: 0 dialog_id: ".')
        dialogue, turn, speaker, rest = match.groups()
        text, has_state, written = rest.rpartition(" state:") if " state:" in rest else (rest, "", "")
        if speaker == "agent":
            prompts = {dialogue: text.strip()}
            continue
        entries = [entry.partition("=") for entry in re.split(r";(?= *[\w -]+=)", written) if entry.strip()]
        if not all(equals for _, equals, _ in entries):
            raise where.error(f"the state is not slot=value; ...: {written.strip()[:60]!r}.")
        state = woz_state((slot, value) for slot, _, value in entries) if has_state else None
        agent = prompts.get(dialogue, "")
        yield turn_row(where, dialogue, int(turn) // 2, agent=agent, text=text.strip(), state=state)


def _read_hd5(path: str, options: Options) -> Iterator[Row]:
    """Each turn's audio is written out as FLAC, if there is a folder for it."""
    try:
        import h5py  # only this format needs it
    except ImportError:
        raise SettingsError('Reading .hd5 files needs h5py.\nInstall it: pip install "arnlu[hd5]"') from None
    from arnlu.audio.writing import write_flac

    try:
        with h5py.File(path, "r") as file:
            matches = [match for name in file if (match := re.search(_TURN_NAME, name))]
            if len(matches) != len(file):
                raise ValueError("a group's name does not give its dialogue and turn")
            for match in sorted(matches, key=lambda match: int(match[2])):
                group = file[match.string]
                dialogue = match[1].removesuffix(".json")
                turn = int(match[2]) // 2
                speaker = re.sub(r"\W", "", match.string[: match.start()]).strip("_")  # as in "tpa_line_nr: 0 ..."
                audio_name = f"{dialogue}-{turn}-{speaker}.flac" if speaker else f"{dialogue}-{turn}.flac"
                if audio := in_audio_folder(audio_name, options):
                    write_flac(Path(audio), group["audio"][:].reshape(-1) / 32768, _HD5_RATE)
                options.notes["turns whose audio was not written, for want of --audio-folder"] += not audio
                hypothesis = group.attrs["hyp"]
                asr = hypothesis.decode(options.encoding) if isinstance(hypothesis, bytes) else str(hypothesis)
                yield turn_row(Row({}, path, 1), dialogue, turn, asr=asr, audio=audio, speaker=speaker)
    except (OSError, KeyError, ValueError) as error:
        raise InputError(f"{path} is not one of DSTC11's .hd5 files: {first_line(error)}.") from None


def _by_speaker(rows: Iterable[Row], options: Options) -> Iterator[Row]:
    """Where several speakers read the dialogues, each reading is a dialogue, and the readings of one are a group."""
    recordings = []
    for row in rows:
        if "speaker" in row.fields:
            recordings.append(row)
        else:
            yield row
    speakers = sorted({row.fields["speaker"] for row in recordings})
    if len(speakers) > 1:
        options.report_choice(f"Made a dialogue of each speaker's reading: {', '.join(speakers)}.")
    for row in recordings:
        changes: dict[str, str | None] = {"speaker": None}
        if len(speakers) > 1:
            reading = f"{row.fields['dialogue']}-{row.fields['speaker']}"
            changes = {
                "id": f"{reading}-{row.fields['turn']}",
                "dialogue": reading,
                "group": row.fields["dialogue"],
                RECORDING_OF: row.fields["id"],
            }
        yield row._replace(fields=with_fields(row.fields, changes))


DSTC2 = Format(read_dstc2, ("label.json",))
DSTC11 = Format(read_dstc11, ("*.txt", "*.hd5", "*.h5", "*.hdf5"), _is_hd5, _by_speaker)
