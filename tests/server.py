"""A fake OpenAI-compatible server on loopback, for every test that needs an endpoint."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS, OUTPUT_TOKENS = 100, 10
"""What every answer says that it used."""


@dataclass(frozen=True)
class Answer:
    text: str | None = ""
    """The completion, or with another status than 200 the error's message."""
    status: int = 200
    finished: bool = True
    delay: float = 0.0
    served_by: str | None = None
    raw: bytes | None = None
    """The whole body, in place of a completion."""
    hang_up: bool = False
    trickle: bool = False
    """Send spaces for ever, as some proxies do to keep a connection open."""
    headers: dict = field(default_factory=lambda: {"retry-after-ms": "1"})
    """By default, the client's retries do not wait."""


@dataclass(frozen=True)
class Call:
    body: dict
    key: str

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def text(self):
        return "\n".join(part["text"] for part in self._parts() if part["type"] == "text")

    @property
    def images(self):
        return [part["image_url"]["url"] for part in self._parts() if part["type"] == "image_url"]

    def _parts(self):
        for content in (message["content"] for message in self.messages):
            yield from [{"type": "text", "text": content}] if isinstance(content, str) else content


def completion(message, ending="stop", **usage):
    """An answer with a `message` of any fields."""
    counts = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS} | usage
    return Answer(
        raw=json.dumps({"choices": [{"message": message, "finish_reason": ending}], "usage": counts}).encode()
    )


def rating(score, reason="It fits."):
    return json.dumps({"reason": reason, "score": score})


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, answer, key, delay):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.key, self.delay = answer, key, delay
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.served_by = "fake-1"
        self.calls, self.headers = [], []
        self.listings = 0
        self.at_once = self.most_at_once = 0
        self.lock, self.closing = threading.Lock(), threading.Event()

    def settings(self, **changes):
        return {"url": self.url, "model": "fake", "retries": 0} | changes

    def respond(self, call):
        with self.lock:
            turn = len(self.calls)
            self.calls.append(call)
            self.at_once += 1
            self.most_at_once = max(self.most_at_once, self.at_once)
        try:
            if self.key not in (None, call.key):
                return Answer(f"Incorrect key: {call.key}", status=401)
            answer = self.answer[min(turn, len(self.answer) - 1)] if isinstance(self.answer, list) else self.answer
            answer = answer(call) if callable(answer) else answer
            answer = answer if isinstance(answer, Answer) else Answer(answer)
            self.closing.wait(self.delay + answer.delay)
            return answer
        finally:
            with self.lock:
                self.at_once -= 1


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        # A client that gives up closes its connection.
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        self.server.listings += 1
        self._send(Answer(status=200 if self.server.key in (None, self._key()) else 401, raw=b'{"data": []}'))

    def do_POST(self):
        length = int(self.headers["content-length"])
        body = self.rfile.read(length)
        if len(body) < length:
            raise ConnectionError
        if self.path.partition("?")[0] != "/v1/chat/completions":
            self._send(Answer("Not found", status=404))
        else:
            self._send(self.server.respond(Call(json.loads(body), self._key())))

    def _key(self):
        self.server.headers.append(self.headers)
        return self.headers.get("authorization", "").removeprefix("Bearer ")

    def _send(self, answer):
        if answer.hang_up:
            self.close_connection = True
            return
        if answer.trickle:
            self.close_connection = True
            self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: 1000000\r\n\r\n")
            while not self.server.closing.wait(0.01):
                self.wfile.write(b" ")
            return
        message = {"role": "assistant", "content": answer.text}
        whole = {
            "model": answer.served_by or self.server.served_by,
            "choices": [{"index": 0, "message": message, "finish_reason": "stop" if answer.finished else "length"}],
            "usage": {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS},
        }
        body = whole if answer.status == 200 else {"error": {"message": answer.text}}
        sent = json.dumps(body).encode() if answer.raw is None else answer.raw
        self.send_response(answer.status)
        for name, value in {"content-type": "application/json", "content-length": len(sent), **answer.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(sent)

    def log_message(self, *_):
        pass


@contextmanager
def serve(answer, *, key=None, delay=0.0):
    """`answer` is a text or an `Answer`, a function from a `Call` to one, or a list of those whose last repeats."""
    with Server(answer, key, delay) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
