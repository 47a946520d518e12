"""The routes. They read their own bodies, since pydantic would cost more than a small model does."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from arnlu import __version__
from arnlu.errors import InputError
from arnlu.records import Row
from arnlu.serving import description, limits, metrics, rasa
from arnlu.serving.access import Access
from arnlu.serving.answering import Query
from arnlu.serving.bodies import SMALL_BYTES, Bodies, decode
from arnlu.serving.failures import failure
from arnlu.serving.rows import body_of, rows_in
from arnlu.serving.service import Service

_JSON = "application/json"
_AUDIO_TYPES = "audio/", "video/", "application/octet-stream", "application/ogg"
_MESSAGE = msgspec.json.Decoder(rasa.Message)
_LISTS = msgspec.json.Decoder(list[object] | dict[str, object])


class _Route(APIRoute):
    """Gives its function the bare request, turns any error into an answer, and counts it."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return self._handle

    async def _handle(self, request: Request) -> Response:
        began = time.perf_counter()
        try:
            response: Response = await self.endpoint(request)
        except Exception as error:
            response = failure(error)
        request.app.state.service.metrics.count_request(self.path, response.status_code, time.perf_counter() - began)
        return response


def make_app(service: Service, access: Access) -> FastAPI:
    app = FastAPI(
        title="arnlu",
        version=__version__,
        openapi_url=None,  # and so no page of docs either, which would fetch its scripts from another host
        redirect_slashes=False,
        default_response_class=Response,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers={HTTPException: _no_such_route},
        generate_unique_id_function=lambda route: route.name,
    )
    app.router.route_class = _Route
    app.state.service = service
    bodies = Bodies()

    def checked_rows(body: bytes, content_type: str) -> tuple[list[Row], list[Query]]:
        is_audio = content_type.lower().startswith(_AUDIO_TYPES)
        rows = [Row({"audio": body}, None, 1, b'{"audio":null}')] if is_audio else rows_in(body)
        return rows, list(map(service.check, rows))

    @app.post("/predict", **description.PREDICT)
    async def predict(request: Request) -> Response:
        """Give each row a prediction. A body that is an audio file stands for one row."""
        access.check(request.headers)
        async with bodies.read(request, limits.BODY_BYTES) as body:
            content_type = request.headers.get("content-type", _JSON)
            if len(body) <= SMALL_BYTES:
                rows, queries = checked_rows(body, content_type)
            else:
                rows, queries = await asyncio.to_thread(checked_rows, body, content_type)
            with _while_connected(request):
                answers = await service.answer(queries)
        return Response(body_of(rows, answers), media_type=_JSON)

    @app.post("/model/parse", **description.PARSE)
    async def parse(request: Request) -> Response:
        """Answer one message as Rasa does. The token may also be sent as "token" in the query or in the body."""
        async with bodies.read(request, limits.MESSAGE_BYTES) as body:
            message = _authorised_message(request, body, access)
        if "emulation_mode" in request.query_params:
            raise InputError("The server answers in Rasa's own shape alone.\nLeave out emulation_mode.")
        if service.model.task.listens or {"intent", "entities"}.isdisjoint(service.model.task.predicts):
            raise InputError("/model/parse needs a model that reads text for intents or entities.\nUse /predict.")
        query = service.check(Row({"asr": message.text, "vocabulary": message.vocabulary}, None, 1))
        if (result := rasa.parsed_payload(message.text)) is None:
            with _while_connected(request):
                (answer,) = await service.answer([query])
            result = rasa.parsed(message.text, answer["prediction"])
        return Response(msgspec.json.encode(result), media_type=_JSON)

    @app.put("/lists", **description.LISTS)
    async def replace_lists(request: Request) -> Response:
        """Replace the lists of values, as --set snap=FILE gives them. They are in use when this answers."""
        access.check(request.headers)
        async with bodies.read(request, limits.BODY_BYTES) as body:
            await service.replace_lists(decode(body, _LISTS, 'Send JSON such as {"city": ["Leeds", "York"]}.'))
        return Response(status_code=HTTPStatus.NO_CONTENT)

    @app.get("/health", **description.HEALTH)
    async def health(request: Request) -> Response:
        """The server takes no connection until its model is warm, so any answer is a healthy one."""
        return Response(msgspec.json.encode(description.Health()), media_type=_JSON)

    @app.get("/metrics", **description.METRICS)
    async def prometheus_metrics(request: Request) -> Response:
        """Counts and timings, for Prometheus."""
        access.check(request.headers)
        return Response(service.metrics.text(), media_type=metrics.CONTENT_TYPE)

    @app.get("/openapi.json", include_in_schema=False)
    async def openapi(request: Request) -> Response:
        access.check(request.headers)
        document = description.completed(app.openapi(), needs_token=access.needs_token)
        return Response(msgspec.json.encode(document), media_type=_JSON)

    return app


async def _no_such_route(request: Request, error: Exception) -> Response:
    return failure(error)


def _authorised_message(request: Request, body: bytes, access: Access) -> rasa.Message:
    """Rasa's server takes the token in the query, and its client sends it in the body."""
    in_query = request.query_params.get("token")
    try:
        message = decode(body, _MESSAGE, 'Send JSON such as {"text": "play some jazz"}.')
    except InputError:
        access.check(request.headers, in_query)
        raise
    access.check(request.headers, in_query, message.token)
    return message


@contextmanager
def _while_connected(request: Request) -> Iterator[None]:
    """Raises ClientDisconnect within, as soon as the client hangs up. The body must have been read."""
    task = asyncio.current_task()
    assert task is not None

    async def watch() -> None:
        await request.receive()
        task.cancel()

    watcher = asyncio.create_task(watch())
    try:
        yield
    except asyncio.CancelledError:
        if not watcher.done():
            raise
        task.uncancel()
        raise ClientDisconnect from None
    finally:
        watcher.cancel()
