"""The Dialog System Technology Challenges' corpora, as published: DSTC2, and DSTC11's spoken MultiWOZ."""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from arnlu.errors import InputError, SettingsError, first_line
from arnlu.formats.base import Format, Options, in_audio_folder, read_json, read_lines
from arnlu.formats.woz import turn_row, woz_state
from arnlu.records import Row
from arnlu.records.files import display_name

_PLACE = r"line_nr: \d+ dialog_id: ([\w.-]+) turn_id: (\d{1,9})"
_LINE = re.compile(rf"{_PLACE} text: (user|agent):(.*)")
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
    labels, log = (
        read_json(label_path, options, _Labels, "DSTC2's labels"),
        read_json(log_path, options, _Log, "DSTC2's log"),
    )
    if len(labels.turns) != len(log.turns):
        raise InputError(f"{label_path} has {len(labels.turns)} turns, and log.json has {len(log.turns)}.")
    for turn, (label, exchange) in enumerate(zip(labels.turns, log.turns, strict=True)):
        best, *others = [each.asr_hyp for each in exchange.input.live.asr_hyps] or [""]
        said = {"agent": exchange.output.transcript, "text": label.transcription, "asr": best, "nbest": others}
        yield turn_row(Row({}, label_path, 1), labels.session_id, turn, **said, state=label.goal_labels)


def _is_hd5(path: str, options: Options) -> bool:
    return path.lower().endswith((".hd5", ".h5", ".hdf5"))


def read_dstc11(path: str, options: Options) -> Iterator[Row]:
    if _is_hd5(path, options):
        yield from _read_hd5(path, options)
        return
    prompt = "", ""  # the latest dialogue in which the agent spoke, and what it said
    for number, line in read_lines(path, options):
        where = Row({}, display_name(path), number)
        if not line.strip():
            continue
        if not (found := _LINE.fullmatch(line.strip())):
            raise where.error(f"not a line of DSTC11: {line.strip()[:60]!r}.", 'They start "line_nr: 0 dialog_id: ".')
        dialogue, turn, speaker, rest = found.groups()
        text, has_state, written = rest.rpartition(" state:") if " state:" in rest else (rest, "", "")
        if speaker == "agent":
            prompt = dialogue, text.strip()
            continue
        entries = [entry.partition("=") for entry in re.split(r";(?= *[\w -]+=)", written) if entry.strip()]
        if not all(equals for _, equals, _ in entries):
            raise where.error(f"the state is not slot=value; ...: {written.strip()[:60]!r}.")
        state = woz_state((slot, value) for slot, _, value in entries) if has_state else None
        agent = prompt[1] if prompt[0] == dialogue else ""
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
            places = [(found, file[name]) for name in file if (found := re.search(_PLACE, name))]
            if len(places) != len(file):
                raise ValueError("a group's name does not give its dialogue and turn")
            for found, group in sorted(places, key=lambda place: int(place[0][2])):
                heard, turn = group.attrs["hyp"], int(found[2]) // 2
                if audio := in_audio_folder(f"{found[1].removesuffix('.json')}-{turn}.flac", options):
                    write_flac(Path(audio), group["audio"][:].reshape(-1) / 32768, _HD5_RATE)
                options.notes["turns whose audio was not written, for want of --audio-folder"] += not audio
                asr = heard.decode(options.encoding) if isinstance(heard, bytes) else str(heard)
                yield turn_row(Row({}, path, 1), found[1], turn, asr=asr, audio=audio)
    except (OSError, KeyError, ValueError) as error:
        raise InputError(f"{path} is not one of DSTC11's .hd5 files: {first_line(error)}.") from None


DSTC2 = Format(read_dstc2, ("label.json",))
DSTC11 = Format(read_dstc11, ("*.txt", "*.hd5"), _is_hd5)
