"""Who may ask: whoever has the token, or where there is none, programs on this machine."""

import hmac
import ipaddress
from functools import lru_cache
from http import HTTPStatus
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from arnlu.errors import SettingsError
from arnlu.serving.limits import Refusal

TOKEN_VARIABLE = "ARNLU_TOKEN"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Access:
    def __init__(self, token: str | None) -> None:
        token = (token or "").strip()  # one that was read from a file may end in a newline
        if not (token.isascii() and token.isprintable()):
            raise SettingsError("The token must fit in an HTTP header.\nUse only ASCII letters, digits and signs.")
        self._token = token.encode()
        self.needs_token = bool(token)

    def check(self, headers: Headers, *tokens: str | None) -> None:
        """`tokens` are any that came with the request, besides that of its Authorization header."""
        if not self.needs_token:
            _refuse_web_pages(headers)
            return
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        offered = [bearer.strip() if scheme.lower() == "bearer" else None, *tokens]
        if not any(hmac.compare_digest(token.encode(), self._token) for token in offered if token):
            raise Refusal(
                HTTPStatus.UNAUTHORIZED,
                'The token is missing or wrong.\nSend the header "Authorization: Bearer TOKEN".',
            )


def _refuse_web_pages(headers: Headers) -> None:
    """Any page in a browser on this machine can reach loopback.

    Its browser then sends an Origin. If the page's own name has been pointed at loopback, that name is the Host.
    """
    if "origin" in headers or not _names_loopback(headers.get("host", "localhost")):
        raise Refusal(
            HTTPStatus.FORBIDDEN,
            "Without a token, the server answers no web page, and only to the names localhost and 127.0.0.1.\n"
            f"Start it with a token in {TOKEN_VARIABLE}.",
        )


@lru_cache(maxsize=16)
def _names_loopback(host_and_port: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host_and_port}").hostname or "")
    except ValueError:
        return False
