"""Each provider, as a loopback mock that takes keys, refuses parameters and answers as that provider does.

Addresses, headers and the shapes of answers follow the providers' docs, SDKs or source. The wording of
the hosted ones' errors follows their users' reports.
"""

import json
import threading
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from rpa_core.config.endpoints import EndpointSettings
from rpa_core.config.evaluation import DecodingSettings
from rpa_core.config.judges import EndpointJudgeSettings
from rpa_core.inference.chat import ChatRequest
from rpa_core.inference.endpoint.client import Endpoint
from rpa_core.inference.endpoint.model import EndpointModel
from rpa_core.inference.endpoint.responses import EndpointRequest
from rpa_core.judges.endpoint import EndpointJudge
from rpa_core.types.errors import UserError
from rpa_lab.tools.doctor import check_endpoints
from tests.core.judges.cases import case, scores
from tests.server import Answer, rating, serve

KEY, MODEL = "right-secret", "some-model"


def error(message, **fields):
    return {"error": {"message": message, **fields}}


def chat_completion(text, usage=None, **message):
    choice = {"index": 0, "message": {"role": "assistant", "content": text, **message}, "finish_reason": "stop"}
    return {"model": MODEL, "choices": [choice], "usage": usage or {"prompt_tokens": 20, "completion_tokens": 5}}


def openai_reasoning(body):
    if "max_tokens" in body:
        said = (
            "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
        )
        return error(said, param="max_tokens", code="unsupported_parameter")
    if body.get("temperature", 1) != 1:
        said = f"Unsupported value: 'temperature' does not support {body['temperature']} with this model."
        return error(f"{said} Only the default (1) value is supported.", param="temperature")
    if "top_p" in body:
        return error("Unsupported parameter: 'top_p' is not supported with this model.", param="top_p")
    if body["max_completion_tokens"] < 1000:
        return error("Could not finish the message because max_tokens or model output limit was reached.")
    return None


def azure_2024(body):
    said = "response_format value as json_schema is enabled only for api versions 2024-08-01-preview and later"
    return "response_format" in body and error(said, code="BadRequest")


def claude_4(body):
    said = "`temperature` and `top_p` cannot both be specified for this model. Please use only one."
    return {"temperature", "top_p"} <= body.keys() and error(said, type="invalid_request_error")


def claude_5(body):
    if name := next((name for name in ("temperature", "top_p") if name in body), None):
        return error(f"`{name}` is deprecated for this model.", type="invalid_request_error")
    return claude_schema(body)


def claude_schema(body):
    said = "output_config.format.schema: For 'number' type, properties maximum, minimum are not supported"
    return '"minimum"' in json.dumps(body.get("response_format")) and error(said, type="invalid_request_error")


def gemini(body):
    said = 'Invalid JSON payload received. Unknown name "seed": Cannot find field.'
    return "seed" in body and [error(said, code=400, status="INVALID_ARGUMENT")]


def claude_through_openrouter(body):
    raw = claude_schema(body)
    return raw and error("Provider returned error", code=400, metadata={"raw": json.dumps(raw)})


@dataclass(frozen=True)
class Provider:
    root: str = "/v1"
    query: str = ""
    key_header: tuple[str, str] | None = ("authorization", f"Bearer {KEY}")
    wrong_key: tuple[int, object] = (401, error("Incorrect API key provided: wrong-secret."))
    listing_headers: dict | None = None
    """What `/models` wants, if not the key's header."""
    listed: str | None = MODEL
    refusal: Callable = lambda body: None
    answer: Callable = chat_completion
    adapted: str | None = None
    judge_adapted: str | None = None
    bodies: list = field(default_factory=list)

    def respond(self, path, headers, body):
        route, _, query = path.removeprefix(self.root).partition("?")
        if route != ("/chat/completions" if body else self.listed and "/models") or query != self.query:
            return 404, error("Resource not found")
        wanted = dict(filter(None, [self.key_header])) if body or self.listing_headers is None else self.listing_headers
        if any(headers.get(name) != value for name, value in wanted.items()):
            return self.wrong_key
        if not body:
            return 200, {"object": "list", "data": [{"id": self.listed}]}
        self.bodies.append(body)
        if refusal := self.refusal(body):
            return 400, refusal
        return 200, self.answer(rating(4) if "Rate the style" in json.dumps(body) else "Ahoy.")


ANTHROPIC = Provider(
    wrong_key=(401, {"type": "error", **error("Invalid bearer token", type="authentication_error")}),
    listing_headers={"x-api-key": KEY, "anthropic-version": "2023-06-01"},
)
PROVIDERS = {
    "OpenAI": Provider(),
    "OpenAI, reasoning": Provider(
        refusal=openai_reasoning,
        adapted="max_completion_tokens for max_tokens, no top_p, no temperature",
        judge_adapted="max_completion_tokens for max_tokens, no temperature",
    ),
    "Azure, v1": Provider("/openai/v1"),
    "Azure, versioned": Provider(
        "/openai/deployments/mine",
        "api-version=2024-06-01",
        key_header=("api-key", KEY),
        listed=None,
        refusal=azure_2024,
        judge_adapted="no schema",
    ),
    "Anthropic, Claude 4": replace(ANTHROPIC, refusal=claude_4, adapted="no top_p"),
    "Anthropic, Claude 5": replace(
        ANTHROPIC,
        refusal=claude_5,
        adapted="no top_p, no temperature",
        judge_adapted="no temperature, no bounds in the schema",
    ),
    "Gemini": Provider(
        "/v1beta/openai",
        wrong_key=(400, [error("API key not valid. Please pass a valid API key.", code=400)]),
        listed=f"models/{MODEL}",
        refusal=gemini,
        answer=lambda text: chat_completion(text, {"prompt_tokens": 20, "completion_tokens": 5, "total_tokens": 90}),
        adapted="no seed",
    ),
    "OpenRouter": Provider(
        "/api/v1",
        listing_headers={},
        refusal=claude_through_openrouter,
        answer=lambda text: chat_completion(text, refusal=None, reasoning=None),
        judge_adapted="no bounds in the schema",
    ),
    "vLLM": Provider(
        wrong_key=(401, {"error": "Unauthorized"}), answer=lambda text: chat_completion(text, reasoning="Hm.")
    ),
    "llama.cpp": Provider(listing_headers={}, answer=lambda text: chat_completion(text, reasoning_content="Hm.")),
    "Ollama": Provider(key_header=None, listed=f"{MODEL}:latest"),
}


@contextmanager
def mocked(name):
    """The provider, and all that a user gives for it: the address as its docs print it, a model and a key."""
    provider = replace(PROVIDERS[name], bodies=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            status, answer = provider.respond(self.path, self.headers, body and json.loads(body))
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        def do_GET(self):
            self.do_POST()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        ending = f"/chat/completions?{provider.query}" if provider.query else "/"
        url = f"http://127.0.0.1:{server.server_port}{provider.root}{ending}"
        try:
            yield provider, {"url": url, "model": MODEL, "key_variable": "TEST_KEY" if provider.key_header else None}
        finally:
            server.shutdown()


@pytest.mark.parametrize("name", PROVIDERS)
def test_an_address_a_model_and_a_key_are_enough_and_what_was_adapted_is_recorded(name, tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY)
    hello = [ChatRequest(messages=({"role": "user", "content": f"Hello {n}."},)) for n in range(3)]
    with mocked(name) as (provider, given):
        (finding,) = check_endpoints([EndpointSettings(**given)])
        assert (finding.status, provider.bodies) == ("ok" if provider.listed else "note", [])

        model = EndpointModel(EndpointSettings(**given), decoding=DecodingSettings(temperature=0.7, top_p=0.9))
        assert [one.text for one in model.complete(hello)] == ["Ahoy."] * 3
        assert model.facts().get("adapted") == provider.adapted
        provider.bodies.clear()
        model.complete(hello)
        assert len(provider.bodies) == 3

        judge = EndpointJudge(EndpointJudgeSettings(kind="endpoint", **given), tmp_path)
        assert scores(judge.rate([case("Hello.", 0, 1, out_of=8)])) == [0.5]
        assert judge.usage.facts().get("judge_adapted") == provider.judge_adapted


@pytest.mark.parametrize("name", [name for name, provider in PROVIDERS.items() if provider.key_header])
def test_a_wrong_key_is_named_and_not_shown(name, monkeypatch):
    monkeypatch.setenv("TEST_KEY", "wrong-secret")
    with mocked(name) as (provider, given):
        settings = EndpointSettings(**given)
        with pytest.raises(UserError, match=r"refuses the key in TEST_KEY$"):
            Endpoint(settings).complete(chats())
        if provider.listed and provider.listing_headers != {}:
            assert check_endpoints([settings])[0].found.endswith("refuses the key in TEST_KEY.")


def chats(count=1, **options):
    return [EndpointRequest([{"role": "user", "content": f"question {n}"}], 16, **options) for n in range(count)]


def endpoint(server, **changes):
    return Endpoint(EndpointSettings(**server.settings(**changes)))


def raw(body, status=200):
    return Answer(raw=json.dumps(body).encode(), status=status)


@pytest.mark.parametrize("in_choice", [False, True])
def test_an_error_inside_status_200_is_retried_and_its_words_are_kept(in_choice, monkeypatch):
    monkeypatch.setattr("rpa_core.inference.endpoint.rate_limits.FIRST_PAUSE", 0.001)
    down = error("Provider returned error", code=502, metadata={"raw": "Overloaded"})
    broken = chat_completion("Ah")
    broken["choices"][0] |= {"finish_reason": "error", **down}
    failure = raw(broken if in_choice else down)
    with serve([failure, "fine", failure]) as server:
        client = endpoint(server, retries=1, concurrency=1)
        done = client.complete(chats(2))
    assert [(one.text, one.failure) for one in done] == [("fine", ""), (None, "status 502: Overloaded")]
    assert client.usage.output_tokens == 10 + 3 * 5 * in_choice


def test_adaptations_that_many_calls_find_at_once_use_up_none_of_the_planned_calls():
    def answer(call):
        return raw(refusal, 400) if (refusal := openai_reasoning(call.body)) else "fine"

    with serve(answer) as server:
        done = endpoint(server, concurrency=16).complete(chats(16, temperature=0.7, top_p=0.9))
    assert [one.text for one in done] == ["fine"] * 16


def test_a_parameter_that_the_user_set_is_not_adapted():
    with serve(lambda call: raw(gemini(call.body), 400)) as server, pytest.raises(UserError, match='name "seed"'):
        endpoint(server, parameters={"seed": 1}).complete(chats())
    assert [call.body["seed"] for call in server.calls] == [1, 1]


@pytest.mark.parametrize(
    "words",
    [
        "'max_tokens' or 'max_completion_tokens' is too large: 16. This model's maximum context length is 8 tokens",
        "Invalid 'temperature': decimal above maximum value.",
        "The word seed is not allowed here.",
    ],
)
def test_an_error_that_only_mentions_a_parameter_changes_no_later_request(words):
    with serve(lambda call: Answer(words, status=400) if call.text == "question 1" else "fine") as server:
        client = endpoint(server, concurrency=1)
        done = client.complete(chats(3, seed=0))
    assert [one.text for one in done] == ["fine", None, "fine"]
    assert server.calls[-1].body.keys() == server.calls[0].body.keys() and client.adapted == []


def test_a_schema_loses_its_bounds_and_keeps_a_property_of_that_name():
    lines = {"type": "array", "minItems": 2, "items": {"type": "string"}}
    schema = {"type": "object", "properties": {"minimum": lines}}
    with serve([Answer("'minItems' values other than 0 or 1 are not supported", status=400), "fine"]) as server:
        endpoint(server).complete(chats(schema=schema))
    sent = server.calls[-1].body["response_format"]["json_schema"]["schema"]
    assert sent["properties"] == {"minimum": {"type": "array", "items": {"type": "string"}}}


@pytest.mark.parametrize("query", ["api-version=1&key=secret", "key=secret&api-version=1", "api-version=1#secret"])
def test_an_address_takes_no_other_query_beside_the_version(query):
    with pytest.raises(ValueError, match="no password or query"):
        EndpointSettings(url=f"http://localhost/v1?{query}", model="m")
