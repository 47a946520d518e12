"""The most that the server takes, and how it refuses a request. docs/serving.md states these figures."""

from http import HTTPStatus

from arnlu.errors import ArnluError

BODY_BYTES = 16 << 20
MESSAGE_BYTES = 256 << 10  # of a body for /model/parse, which is read before its token is known
HEADER_BYTES = 64 << 10
JSON_VALUES = 1_000_000  # each takes many times its bytes once it is parsed
ROWS = 1024
ROW_CHARACTERS = 20_000  # all its hypotheses together
HYPOTHESES = 100
MEMORY_CHARACTERS = 5_000  # of a tracker's state and history; attention over them is quadratic
ROW_ENTRIES = 10_000  # values and synonyms
SERVER_ENTRIES = 500_000
AUDIO_SECONDS = 120  # all of a request's recordings together
SAMPLES_A_SECOND = 8 * 96_000  # over all channels

OPEN_REQUESTS = 256  # that have been accepted, and are not yet answered
OPEN_SLOW_REQUESTS = 32  # likewise, of those with audio or the server's lists
OPEN_BYTES = 256 << 20  # of all their bodies
TRANSFER_SECONDS = 30  # for a client to send its request, or to take its answer


class Refusal(ArnluError):
    """A request that is not answered for any reason but a mistake in its content."""

    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


def too_large(what: str, limit: str, remedy: str) -> Refusal:
    return Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"{what} is over the limit of {limit}.\n{remedy}")


def overloaded() -> Refusal:
    return Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "The server's queue is full.\nSend the request again in a second.")
