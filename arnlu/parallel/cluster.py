"""Work as Ray tasks. Ray places them, and runs one again if its worker dies; results come back in order."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from arnlu.errors import ArnluError, SettingsError, first_line
from arnlu.parallel.threads import ahead

Item = TypeVar("Item")
Result = TypeVar("Result")

_RETRIES = 3


class Cluster:
    def __init__(self, ray: Any) -> None:
        self._ray = ray
        self._task = ray.remote(max_retries=_RETRIES, max_calls=0)(_on_worker)  # 0: a GPU's worker keeps its model too

    def map(self, work: Callable[[Item], Result], items: Iterable[Item], *, wants_gpu: bool) -> Iterator[Result]:
        resources = self._ray.cluster_resources()
        folder = Path.cwd()
        task = self._task.options(num_gpus=1) if wants_gpu and resources.get("GPU") else self._task
        # More than can run at once, which keeps workers busy and lets an autoscaler see the demand.
        in_flight = 2 * int(resources.get("CPU", 0)) + 2
        for pending in ahead((task.remote(work, item, folder) for item in items), in_flight):
            try:
                result = self._ray.get(pending)
            except self._ray.exceptions.RayTaskError:
                raise  # a bug, with the worker's traceback
            except self._ray.exceptions.RayError as error:
                raise ArnluError(f"Ray gave up on a batch: {first_line(error)}\nCheck the workers' memory.") from None
            if isinstance(result, ArnluError):
                raise result
            yield result


def _on_worker(work: Callable[[Item], Result], item: Item, folder: Path) -> Result | ArnluError:
    with suppress(OSError):  # where the folder is not shared, a relative path's own error will say so
        os.chdir(folder)
    try:
        return work(item)
    except ArnluError as error:  # Ray would put a traceback into the message
        return error


def _check_reachable(address: str) -> None:
    """Ray would try a mistyped address for many minutes."""
    import socket
    from urllib.parse import urlsplit

    url = urlsplit(address if "://" in address else f"//{address}")
    if url.port:
        socket.create_connection((url.hostname, url.port), timeout=10).close()


@contextmanager
def connected(address: str | None) -> Iterator[Cluster | None]:
    """The cluster at `address`, or the one that this program has joined already."""
    if address is None:
        yield None
        return
    try:
        import ray
    except ImportError:
        raise SettingsError("--ray needs Ray.\nInstall it: pip install 'ray[data]'") from None
    if ray.is_initialized():
        yield Cluster(ray)
        return
    try:
        _check_reachable(address)
        ray.init(address, logging_level="ERROR", log_to_driver=False)  # workers' output would mix with rows in a pipe
    except (OSError, ValueError, RuntimeError) as error:
        raise SettingsError(
            f'Cannot join a Ray cluster at "{address}": {first_line(error)}\nCheck the address with `ray status`.'
        ) from None
    try:
        yield Cluster(ray)
    finally:
        ray.shutdown()
