"""Reads requests' bodies, within the limits on one body and on all of them together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TypeVar

import msgspec
from starlette.requests import Request

from arnlu.errors import InputError
from arnlu.serving import limits
from arnlu.serving.limits import overloaded, too_large

Shape = TypeVar("Shape")

SMALL_BYTES = 64 << 10
"""A body of this size is taken however many large ones are arriving."""
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class Bodies:
    def __init__(self) -> None:
        self._open_bytes = 0

    @asynccontextmanager
    async def read(self, request: Request, most_bytes: int) -> AsyncIterator[bytes]:
        """The body counts towards the limit on all of them until this ends."""
        _check_size(int(request.headers.get("content-length", 0)), most_bytes)
        chunks: list[bytes] = []
        size = 0
        try:
            async for chunk in request.stream():
                size += len(chunk)
                self._open_bytes += len(chunk)
                _check_size(size, most_bytes)  # a chunked body states no length
                if size > SMALL_BYTES and self._open_bytes > limits.OPEN_BYTES:
                    raise overloaded()
                chunks.append(chunk)
            chunks = [b"".join(chunks)]
            yield chunks[0]
        finally:
            self._open_bytes -= size


def _check_size(size: int, most_bytes: int) -> None:
    if size > most_bytes:
        limit = f"{most_bytes >> 20} MiB" if most_bytes >> 20 else f"{most_bytes >> 10} KiB"
        raise too_large("The body", limit, "Send less at a time.")


def decode(body: bytes, decoder: msgspec.json.Decoder[Shape], remedy: str) -> Shape:
    if len(body) > limits.JSON_VALUES and sum(map(body.count, b",[{")) > limits.JSON_VALUES:
        raise too_large("The body", f"{limits.JSON_VALUES:,} JSON values", "Send less at a time.")
    try:
        return decoder.decode(body.removeprefix(_BYTE_ORDER_MARK))
    except msgspec.DecodeError as error:
        cause = str(error).replace("`", '"')
    except UnicodeDecodeError:
        cause = "it is not UTF-8"
    except RecursionError:
        cause = "it is nested too deeply"
    raise InputError(f"The body cannot be read: {cause}.\n{remedy}")
