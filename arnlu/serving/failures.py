"""Errors as answers. What a client wrote goes back to that client alone, and never to the log."""

import logging
import traceback
from http import HTTPStatus

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from arnlu import __version__
from arnlu.errors import InputError, SettingsError
from arnlu.serving.limits import Refusal

_CLIENT_HUNG_UP = 499  # as nginx counts it
_HEADERS = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.SERVICE_UNAVAILABLE: {"Retry-After": "1"},
}

log = logging.getLogger(__name__)


class Failure(msgspec.Struct):
    """Why a request was not answered. Rasa's errors have the same fields."""

    message: str
    code: int
    reason: str
    status: str = "failure"
    version: str = __version__


def failure(error: Exception) -> Response:
    response = _response_to(error)
    # An error that came through a future is in a cycle with its frames, which would keep the request's body alive.
    cause: BaseException | None = error
    while cause is not None:
        cause.__traceback__ = None
        cause = cause.__context__
    return response


def _response_to(error: Exception) -> Response:
    if isinstance(error, ClientDisconnect):
        return Response(status_code=_CLIENT_HUNG_UP)
    if isinstance(error, Refusal):
        return _response(error.status, str(error))
    if isinstance(error, InputError | SettingsError):
        return _response(HTTPStatus.BAD_REQUEST, str(error))
    if isinstance(error, HTTPException):
        response = _response(HTTPStatus(error.status_code), f"{error.detail}.\n/openapi.json lists what is served.")
        response.headers.update(error.headers or {})
        return response
    # An exception's message often quotes the input.
    frames = "".join(traceback.format_tb(error.__traceback__)).rstrip()
    log.error(f"A request failed with {type(error).__name__}, whose message is left out:\n{frames}")
    return _response(HTTPStatus.INTERNAL_SERVER_ERROR, "The server failed on this request.\nIts log says where.")


def _response(status: HTTPStatus, message: str) -> Response:
    body = msgspec.json.encode(Failure(message, status.value, status.phrase.replace(" ", "")))
    return Response(body, status.value, _HEADERS.get(status), "application/json")
