"""Serving the workspace's reports to this machine, and none of its other files."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from html import escape
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from rpa_assets.storage.files import write_text
from rpa_assets.storage.workspace import Workspace

LOOPBACK, USUAL_PORT = "127.0.0.1", 3001
OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
"""A web page can reach loopback by pointing its own host's name there. Its requests then carry that name."""
INDEX = (
    '<!doctype html><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta name="color-scheme" content="light dark"><link rel="icon" href="data:,"><title>Reports · rpa-lab</title>'
    '<body style="font: 16px/2 system-ui, sans-serif; margin: 24px"><h1>Reports</h1>{}'
)


def reports_address(workspace: Workspace) -> str:
    """Where `rpa ui` last served the reports, or else where it will."""
    with suppress(OSError, ValueError):
        return f"http://{LOOPBACK}:{int(_port_file(workspace).read_text())}"
    return f"http://{LOOPBACK}:{USUAL_PORT}"


@contextmanager
def serving_reports(workspace: Workspace, port: int) -> Iterator[str]:
    """Serve them in a thread, and give the address. With port 0, any free one is taken."""
    with ThreadingHTTPServer((LOOPBACK, port), partial(_Handler, workspace.reports)) as server:
        write_text(_port_file(workspace), str(server.server_port))
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield reports_address(workspace)
        finally:
            server.shutdown()


def _port_file(workspace: Workspace) -> Path:
    return workspace.runs / "reports-port.txt"


class _Handler(BaseHTTPRequestHandler):
    """Looks a request's path up among the reports. No file's name is ever made from it."""

    def __init__(self, folder: Path, *arguments: Any) -> None:
        self._folder = folder
        super().__init__(*arguments)

    def do_GET(self) -> None:
        files = (file for file in sorted(self._folder.glob("[!.]*.html")) if file.is_file() and not file.is_symlink())
        reports, path = {f"/{file.name}": file for file in files}, self.path.partition("?")[0]
        if not OWN_HOST.fullmatch(self.headers.get("Host", "")):
            self.send_error(HTTPStatus.FORBIDDEN, explain="Reports are served only as 127.0.0.1 or localhost")
        elif path in reports:
            self._send(reports[path].read_bytes())
        elif path == "/":
            links = [f'<a href="{escape(link)}">{escape(file.stem)}</a>' for link, file in reports.items()]
            self._send(INDEX.format("<br>".join(links) or "None yet. <code>rpa run STUDY</code> writes one.").encode())
        else:
            self.send_error(HTTPStatus.NOT_FOUND, explain="There is no such report. `rpa run STUDY` writes one")

    def _send(self, page: bytes) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(page)))
        self.send_header("Cache-Control", "no-cache")
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(page)

    def log_message(self, format: str, *arguments: Any) -> None:
        pass
