"""What every request passes first: its credential, its size, and a log that says nothing about people."""

import logging
import traceback
from urllib.parse import parse_qs, unquote

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from traitveil.service import limits
from traitveil.service.credentials import Credentials

PAGE = "/me"
_OPEN_TO_A_LINK = ("", "inferences", "cloaks", "kept")
_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
]

_log = logging.getLogger("traitveil.service.requests")


class Guard:
    def __init__(self, app: ASGIApp, credentials: Credentials) -> None:
        self._app, self._credentials = app, credentials

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        # Routes match the path as it was sent, so an id may hold an escaped slash. `requests.Name` decodes it.
        scope["path"] = scope["raw_path"].partition(b"?")[0].decode(errors="replace")
        parts, headers, status = [*scope["path"].split("/"), "", "", "", ""], dict(scope["headers"]), 0
        most, received = limits.body_bytes(parts[2]), 0

        async def send_privately(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *_HEADERS]
            await send(message)

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > most:
                raise HTTPException(413, _too_large(most))
            return message

        refusal = None if scope["path"] == "/health" else self._refusal(scope, parts, headers)
        if refusal is None and int(headers.get(b"content-length", 0)) > most:
            refusal = JSONResponse({"detail": _too_large(most)}, 413)
        try:
            await (refusal or self._app)(scope, receive_within_limit, send_privately)
        except Exception as error:  # its message could quote a trait or an item
            frames = "".join(traceback.format_tb(error.__traceback__))
            _log.error("%s while answering a request\n%s", type(error).__name__, frames)
        if status >= 400 or scope["method"] != "GET":
            route = scope.get("route")
            _log.info("%s %s %d", scope["method"] if route else "-", route.path if route else "-", status)
        return None

    def _refusal(self, scope: Scope, parts: list[str], headers: dict[bytes, bytes]) -> Response | None:
        if scope["path"] == PAGE:
            link = parse_qs(scope["query_string"].decode(errors="replace")).get("link", [""])[0]
            scope["person"] = self._credentials.person_of(link.encode())
            if scope["person"] is None:
                return PlainTextResponse("This link has expired or is incomplete. Ask for a new one.", 401)
            return None
        scheme, _, presented = headers.get(b"authorization", b"").partition(b" ")
        presented = presented.strip() if scheme.lower() == b"bearer" else b""
        if self._credentials.is_platform(presented):
            return None
        if (person := self._credentials.person_of(presented)) is None:
            detail = "send the platform's token, or a link that has not expired, as `Authorization: Bearer …`"
            return JSONResponse({"detail": detail}, 401, {"www-authenticate": "Bearer"})
        if parts[:3] == ["", "v1", "people"] and unquote(parts[3]) == person and parts[4] in _OPEN_TO_A_LINK:
            return None
        return JSONResponse({"detail": "a link opens only its own person's inferences, cloaks and data"}, 403)


def _too_large(most: int) -> str:
    return f"the body is larger than the {most >> 20} MiB that this request may have"
