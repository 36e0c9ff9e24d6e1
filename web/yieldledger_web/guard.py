"""What every request must pass before a page sees it, and the headers of every answer."""

from collections.abc import Iterable, Sequence
from hmac import compare_digest
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment
from wsgiref.util import shift_path_info

from werkzeug import Request, Response

from yieldledger.problems import LANGUAGES, speaking, words

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self';"
        " connect-src 'self'; frame-src 'self'; form-action 'self'; base-uri 'none';"
        " frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    """Lets through requests that name one of `origins`, come from no other, and hold the `token`.

    The token is the first step of every path. A browser would send a cookie to every other
    program that listens on this machine, whatever its port. The public site has no token.
    """

    def __init__(self, app: WSGIApplication, origins: Sequence[str], token: str | None) -> None:
        self._app, self._origins, self._token = app, origins, token
        self._hosts = {urlsplit(origin).netloc for origin in origins}

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if self._is_local(Request(environ, shallow=True)) and self._takes_token(environ):
            return self._app(environ, start_response)
        return self._refusal()(environ, start_response)

    def _is_local(self, request: Request) -> bool:
        headers = request.headers
        may_be_linked = self._token is None and request.method in ("GET", "HEAD")
        return (
            headers.get("Host", "").lower() in self._hosts
            and headers.get("Origin") in (None, *self._origins)
            and (may_be_linked or headers.get("Sec-Fetch-Site") in (None, "none", "same-origin"))
        )

    def _takes_token(self, environ: WSGIEnvironment) -> bool:
        if self._token is None:
            return True
        return compare_digest((shift_path_info(environ) or "").encode(), self._token.encode())

    def _refusal(self) -> Response:
        paragraphs = []
        for language in LANGUAGES:
            with speaking(language):
                paragraphs.append(words("web-no-token" if self._token else "web-wrong-address"))
        return Response("\n\n".join(paragraphs), 403, HEADERS, mimetype="text/plain")
