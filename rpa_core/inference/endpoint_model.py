"""A `ChatModel` behind an OpenAI-compatible server."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rpa_core.config.endpoints import EndpointSettings
from rpa_core.config.evaluation import DecodingSettings
from rpa_core.config.prompts import PromptStyle
from rpa_core.datasets.messages import messages
from rpa_core.generation.completions import EndpointRequest, EndpointResponse, encodable
from rpa_core.inference.chat import UNSTYLED, ChatModel, ChatRequest, Completion, Facts, OnCompletion, without_thought
from rpa_core.judges.spending import PaidEndpoint
from rpa_core.progress import Progress
from rpa_core.roles import Message


class EndpointModel(ChatModel):
    """With `refusals_fail`, as for a teacher or a simulated user, a refusal is a failed call and not a reply."""

    def __init__(
        self,
        settings: EndpointSettings,
        cache: Path | None = None,
        decoding: DecodingSettings | None = None,
        style: PromptStyle = UNSTYLED,
        *,
        refusals_fail: bool = False,
    ) -> None:
        super().__init__(decoding)
        self._endpoint, self._style, self._refusals_fail = PaidEndpoint(settings, cache), style, refusals_fail
        self._failed = 0

    def stream(
        self, requests: Sequence[ChatRequest], decoding: DecodingSettings, progress: Progress, emit: OnCompletion
    ) -> None:
        def arrived(index: int, response: EndpointResponse) -> None:
            completion = self._completion(requests[index], response)
            self._failed += bool(completion.failure)
            emit(index, completion)

        self._endpoint.complete([self._request(request, decoding) for request in requests], progress, arrived=arrived)

    def facts(self) -> Facts:
        return {**vars(self._endpoint.usage), "failed": self._failed}

    def _request(self, request: ChatRequest, decoding: DecodingSettings) -> EndpointRequest:
        prompt, samples = request.prompt, decoding.temperature > 0
        later = (Message(role=message["role"], content=message["content"]) for message in request.messages)
        return EndpointRequest(
            [*(messages(prompt, self._style) if prompt else ()), *later],
            decoding.max_new_tokens,
            decoding.temperature,
            decoding.top_p if samples else 1.0,
            request.seeded(decoding) % 2**31 if samples else None,
            request.shape.schema if request.shape else None,
            self._style.form if prompt and prompt.question is None else "plain",
        )

    def _completion(self, request: ChatRequest, response: EndpointResponse) -> Completion:
        served_by, text = response.served_by or None, response.text
        if text is None or (response.declined and self._refusals_fail):
            return Completion("", failure=response.failure or "the model refused", served_by=served_by)
        if not request.prompt:
            text = without_thought(text)
        if request.shape and request.shape.schema:
            text = _lines(text, request.shape.schema)
        return Completion(text, response.output_tokens, response.finished, served_by=served_by)


def _lines(text: str, schema: Mapping[str, Any]) -> str:
    """A JSON answer's values as lines. A server may ignore the schema, and the model then writes the lines itself."""
    try:
        values = [json.loads(text)[name] for name in schema["properties"]]
        joined = "\n".join(line for value in values for line in ([value] if isinstance(value, str) else value))
    except (ValueError, KeyError, TypeError):
        return text
    return encodable(joined)
