"""`arnlu.serve`: opens the port, warms the model, and runs uvicorn until it is told to stop."""

import asyncio
import gc
import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

import uvicorn

from arnlu.errors import SettingsError
from arnlu.models.model import Model, as_model
from arnlu.parallel.threads import thread_count
from arnlu.records.files import FilePath
from arnlu.serving.access import TOKEN_VARIABLE, Access, is_loopback
from arnlu.serving.app import make_app
from arnlu.serving.connections import Connection
from arnlu.serving.service import Service

_IDLE_SECONDS = 75  # longer than a load balancer's usual minute, so that it never reuses a closing connection
_MOST_WORKERS = 4  # by default; each holds a copy of the model, and a container may see cores that it cannot use

log = logging.getLogger(__name__)


def serve(
    model: Model | FilePath,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    workers: int | None = None,
) -> None:
    """Answer HTTP requests until SIGTERM or Ctrl-C, and then finish those that were accepted.

    Args:
        model: What `arnlu.load` gave, or a model folder or an export.
        host: The address to listen on. Any but loopback needs a token.
        port: With 0, a free one is chosen and logged.
        token: What clients must send as "Authorization: Bearer TOKEN". By default, the variable ARNLU_TOKEN.
        workers: How many processes run an export. By default one for each core, up to 4.

    Example:
        >>> arnlu.serve(arnlu.load("fast", settings={"snap": "cities.json"}), port=8080)
    """
    with closing(Server(host, port, token)) as server:
        server.run(as_model(model, None), workers)


class Server:
    """It takes its address at once, so that a mistake there is told before a model is loaded."""

    def __init__(self, host: str, port: int, token: str | None = None) -> None:
        self._access = Access(token or os.environ.get(TOKEN_VARIABLE))
        self._place = f"{host}, port {port}"
        with self._explained():
            choices = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
            family, _, _, _, address = min(choices, key=lambda choice: choice[0] != socket.AF_INET)
        if not is_loopback(str(address[0])) and not self._access.needs_token:
            raise SettingsError(
                f"Other machines can reach {host}, so the server needs a token.\n"
                f"Set the variable {TOKEN_VARIABLE} to a long random secret, and give that to your clients."
            )
        self._socket = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            with self._explained():
                self._socket.bind(address)
        except SettingsError:
            self.close()
            raise
        bound_host, self.port = self._socket.getsockname()[:2]
        self.url = f"http://[{bound_host}]:{self.port}" if ":" in bound_host else f"http://{bound_host}:{self.port}"
        self._uvicorn: uvicorn.Server | None = None

    def run(self, model: Model, workers: int | None = None) -> None:
        with closing(Service(model, _worker_count(model, workers))) as service:
            asyncio.run(service.warm_up())
            config = uvicorn.Config(
                make_app(service, self._access),
                http=Connection,
                ws="none",
                lifespan="off",
                log_config=None,
                log_level="error",
                access_log=False,  # a query may hold a token
                proxy_headers=False,
                server_header=False,
                timeout_keep_alive=_IDLE_SECONDS,
            )
            self._uvicorn = uvicorn.Server(config)
            with self._stopped_by_signals(), _frozen_heap():
                with self._explained():
                    self._socket.listen(config.backlog)
                log.info(f"Serving on {self.url}. Ctrl-C stops it.")
                self._uvicorn.run([self._socket])

    def stop(self, *_signal: object) -> None:
        if self._uvicorn:
            self._uvicorn.should_exit = True

    def close(self) -> None:
        self._socket.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, UnicodeError, OverflowError) as error:
            cause = getattr(error, "strerror", None) or error
            raise SettingsError(f"Cannot listen on {self._place}: {cause}.\nChoose another --host or --port.") from None

    @contextmanager
    def _stopped_by_signals(self) -> Iterator[None]:
        """uvicorn raises a signal again once it has stopped, which would make a clean end look like a failure."""
        is_main = threading.current_thread() is threading.main_thread()
        earlier = {number: signal.signal(number, self.stop) for number in (signal.SIGTERM, signal.SIGINT) if is_main}
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)


def _worker_count(model: Model, asked: int | None) -> int:
    if asked is not None and asked < 1:
        raise SettingsError(f"workers must be 1 or more, not {asked}.")
    if model.manifest.export is not None:
        return asked or min(thread_count(None), _MOST_WORKERS)
    if asked not in (None, 1):
        raise SettingsError("A torch model runs in one process, on all the cores.\nExport it, or leave out --workers.")
    return 1


@contextmanager
def _frozen_heap() -> Iterator[None]:
    """Otherwise every full collection would search the model's objects, while all requests wait."""
    gc.collect()
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
