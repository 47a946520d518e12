"""The rules of `--out`: nothing is overwritten, one run at a time, and a resumed run is the same run."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout
from safetensors import SafetensorError

from arnlu.errors import ModelError, first_line
from arnlu.models.manifest import MANIFEST, read_manifest
from arnlu.records import Record
from arnlu.records.scratch import replacing

_WORK = "unfinished"
_IDENTITY = "run.json"


class RunFolder:
    """While a run lasts, its state is in `unfinished/`. The finished model takes its place."""

    def __init__(self, path: Path, *, resume: bool, rank: int = 0) -> None:
        """Of a team, only the process of rank 0 writes to the folder."""
        self.path = path
        self._rank = rank
        self._work = path / _WORK
        self.checkpoint = self._work / "checkpoint.safetensors"
        self.teacher = self._work / "teacher"  # the first model of a run that labels rows for itself
        # A cascade's transcripts are made before the folder is, so they lie beside it.
        self.transcripts = Path(f"{path.resolve()}.unfinished{rank or ''}")
        if path.exists() and not path.is_dir():
            raise ModelError(f"{path} is a file.\nGive --out a new or empty folder.")
        if self.finished:
            if not resume:
                raise ModelError(f"{path} already holds a model.\nChoose another --out, or delete that folder first.")
        elif self._has_progress:
            if not resume:
                raise ModelError(
                    f"{path} holds an unfinished run.\nContinue it with --resume, or choose another --out."
                )
        elif path.exists() and not (self._work / _IDENTITY).exists() and any(path.iterdir()):
            raise ModelError(f"{path} is not empty.\nGive --out a new or empty folder.")

    @property
    def finished(self) -> bool:
        return (self.path / MANIFEST).exists()

    @property
    def _has_progress(self) -> bool:
        saved = self.checkpoint, self.teacher / MANIFEST, self.teacher / self.checkpoint.relative_to(self.path)
        return any(path.exists() for path in saved)

    def check_same_run(self, identity: Record) -> None:
        """Refuse to continue, or to call finished, a run that had other settings or data."""
        if self.finished:
            earlier = read_manifest(self.path).training["run"]
        elif self._has_progress:
            earlier = msgspec.json.decode((self._work / _IDENTITY).read_bytes())
        else:
            return
        changes = [
            f"{key} was {earlier[key]} and is now {now}"
            for key, now in identity.items()
            if earlier.get(key, now) != now
        ]
        if changes:
            raise ModelError(
                f"Cannot resume the run in {self.path}: {'; '.join(changes)}.\n"
                "Repeat the first command with --resume added, or choose another --out."
            )

    @contextmanager
    def claimed(self, identity: Record) -> Iterator[None]:
        """Hold the folder while training. A failure keeps the checkpoint, if there is one."""
        if self._rank:
            yield
            self.transcripts.unlink(missing_ok=True)
            return
        try:
            self._work.mkdir(parents=True, exist_ok=True)
            with FileLock(self._work / "lock", blocking=False):
                if self.finished:  # by another run, while this one was loading
                    raise Timeout(str(self.path))
                with replacing(self._work / _IDENTITY) as temporary:
                    temporary.write_bytes(msgspec.json.encode(identity))
                yield
        except Timeout:
            raise ModelError(f"Another run is writing to {self.path}.\nWait for it, or choose another --out.") from None
        except (OSError, SafetensorError) as error:
            raise ModelError(f"Cannot write to {self.path}: {first_line(error)}") from error
        shutil.rmtree(self._work)
        self.transcripts.unlink(missing_ok=True)
