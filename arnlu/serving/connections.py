"""uvicorn's HTTP protocol, with the deadlines and the limit on headers that it lacks."""

import asyncio
import re

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from arnlu.serving import limits

# Java offers HTTP/2 by default. httptools would then take the body for another protocol, and drop it.
_OFFER_OF_HTTP2 = re.compile(rb"\r\nupgrade: *h2c(?=\r\n)", re.IGNORECASE)


class Connection(HttpToolsProtocol):
    """It is cut if its client is too slow to send or to read, so that none can hold memory or delay a shutdown."""

    _receive_deadline: asyncio.TimerHandle | None = None
    _send_deadline: asyncio.TimerHandle | None = None
    _is_receiving = False
    _header_bytes = 0  # received since the last byte of a body

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        transport.set_write_buffer_limits(0)  # so that `pause_writing` tells of any bytes that wait
        self._receive_deadline = self._deadline()

    def connection_lost(self, exc: Exception | None) -> None:
        _cancel(self._receive_deadline)
        _cancel(self._send_deadline)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if not self._is_receiving:
            self._is_receiving = True
            _cancel(self._receive_deadline)
            self._receive_deadline = self._deadline()
            if offer := _OFFER_OF_HTTP2.search(data, 0, data.find(b"\r\n\r\n") + 2):
                data = data[: offer.start()] + data[offer.end() :]
        self._header_bytes += len(data)
        super().data_received(data)
        if self._header_bytes > limits.HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The headers are over the limit of {limits.HEADER_BYTES >> 10} KiB.")

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._is_receiving = False
        self._header_bytes = 0
        # After a request that was refused before it ended, uvicorn would keep an idle connection for ever.
        if not self.cycle.response_complete:
            _cancel(self._receive_deadline)
        super().on_message_complete()

    def pause_writing(self) -> None:
        self._send_deadline = self._deadline()
        super().pause_writing()

    def resume_writing(self) -> None:
        _cancel(self._send_deadline)
        super().resume_writing()

    def _deadline(self) -> asyncio.TimerHandle:
        return self.loop.call_later(limits.TRANSFER_SECONDS, self.transport.abort)


def _cancel(deadline: asyncio.TimerHandle | None) -> None:
    if deadline:
        deadline.cancel()
