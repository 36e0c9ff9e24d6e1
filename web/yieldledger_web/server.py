"""The listener. It is on loopback, always: a proxy in front of the public site brings TLS."""

import logging
import re
import secrets
import socket
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from waitress.server import create_server

from yieldledger import InputError
from yieldledger_web.app import private_app, public_app

_HOST = "127.0.0.1"
_CONNECTIONS = 400
"""Windows can wait on 512 sockets at most."""
_SITE = re.compile(r"https?://[\w.-]+(:\d+)?(/[\w.~-]+)*/?", re.ASCII)


class Server:
    def __init__(
        self, folder: Path, port: int = 0, *, public: bool = False, site: str | None = None
    ) -> None:
        if site and not _SITE.fullmatch(site):
            raise InputError("web-not-a-site", site=site)
        try:
            listener = socket.create_server((_HOST, port))
        except OSError as error:
            raise InputError("web-port-taken", port=port, reason=error.strerror) from error
        port = listener.getsockname()[1]
        origins = [f"http://{_HOST}:{port}", f"http://localhost:{port}"]
        proxy: dict[str, Any] = {}
        if site:
            parts = urlsplit(site)
            origins.append(f"{parts.scheme}://{parts.netloc.lower()}")
            proxy = {
                "url_prefix": parts.path,
                "trusted_proxy": _HOST,
                "trusted_proxy_headers": "x-forwarded-for",
            }
        token = secrets.token_urlsafe(24)
        self.address = f"{origins[0]}/" if public else f"{origins[0]}/{token}/"
        self.app = public_app(folder, origins) if public else private_app(folder, origins, token)
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # A queue is no fault.
        self._waitress = create_server(
            self.app,
            sockets=[listener],
            threads=8,
            connection_limit=_CONNECTIONS,
            asyncore_use_poll=True,
            max_request_body_size=self.app.config["MAX_CONTENT_LENGTH"],
            ident="yieldledger",
            **proxy,
        )

    def run(self) -> None:
        """Answer requests until interrupted."""
        self._waitress.run()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._waitress.close()
