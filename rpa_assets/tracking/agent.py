"""The code that MLflow runs to load a version. A copy lies in each version, beside a copy of `rpa_core`."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from uuid import uuid4

from mlflow.artifacts import download_artifacts
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModelContext, ResponsesAgent
from mlflow.types.responses import ResponsesAgentRequest, ResponsesAgentResponse
from pydantic import ValidationError

# MLflow puts the copy first on the path. It has no data files and may be old, so an installed `rpa_core` must win.
_copies = [entry for entry in sys.path if entry.endswith("rpa_core.zip")]
sys.path[:] = [entry for entry in sys.path if entry not in _copies]
sys.path += [] if find_spec("rpa_core") else _copies

from rpa_core.serving.packaged import PackagedModel  # noqa: E402
from rpa_core.types.errors import UserError  # noqa: E402
from rpa_core.types.messages import Message  # noqa: E402

ROLES: dict[str, Any] = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
DECODING = {"temperature": "temperature", "top_p": "top_p", "max_output_tokens": "max_new_tokens"}


class RolePlayingAgent(ResponsesAgent):
    def load_context(self, context: PythonModelContext) -> None:
        files = {name: Path(file) for name, file in context.artifacts.items()}
        self.model = PackagedModel(files["note"], files["cards"], download_artifacts, **context.model_config)

    def predict(self, request: ResponsesAgentRequest) -> ResponsesAgentResponse:
        given = request.model_dump(exclude_none=True)
        decoding = {ours: given[theirs] for theirs, ours in DECODING.items() if theirs in given}
        try:
            said = self.model.respond(list(map(_message, given["input"])), given.get("custom_inputs", {}), decoding)
        except (UserError, ValidationError) as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None
        reply = self.create_text_output_item(said.pop("reply"), uuid4().hex)
        return ResponsesAgentResponse(output=[reply], custom_outputs=said)


def _message(item: dict[str, Any]) -> Message:
    content = item.get("content", "")
    parts = [{"text": content}] if isinstance(content, str) else content
    if item.get("role") not in ROLES or not all("text" in part for part in parts):
        raise UserError("This model reads only messages of text.")
    return Message(role=ROLES[item["role"]], content="".join(part["text"] for part in parts))


set_model(RolePlayingAgent())
