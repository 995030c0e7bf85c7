"""The files that make a folder of weights an MLflow model, which loads where rpa-lab is not installed.

They are written here, since `mlflow.pyfunc.save_model` would copy the weights, load them and generate a reply.
"""

import json
import platform
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import yaml

import rpa_core
from rpa_core.data.card import Card, write_cards

MLMODEL, AGENT, CODE, NOTE, CARDS = "MLmodel", "agent.py", "rpa_core.zip", "serving.json", "characters.jsonl"
REQUIREMENTS, PYTHON_ENV, CONDA_ENV = "requirements.txt", "python_env.yaml", "conda.yaml"
PACKAGE_FILES = {MLMODEL, AGENT, CODE, NOTE, CARDS, REQUIREMENTS, PYTHON_ENV, CONDA_ENV}
LEFT_BY_LOADING = {"registered_model_meta", "__pycache__"}
LIBRARIES = (
    *("mlflow", "torch", "transformers", "peft", "accelerate", "safetensors", "tokenizers", "huggingface-hub"),
    *("jinja2", "numpy", "pydantic", "pyyaml", "regex"),
)


def weights_only(files: Iterable[Path], folder: Path) -> list[Path]:
    """The files of a version's `folder` that are the model's own, and so make its identity."""
    return [file for file in files if file.relative_to(folder).parts[0] not in PACKAGE_FILES | LEFT_BY_LOADING]


def write_package(folder: Path, run_id: str, note: Mapping[str, Any], cards: Iterable[Card]) -> None:
    """Write all but the weights. The cards lose their example dialogues, which are training data."""
    from mlflow.models import Model, ModelSignature
    from mlflow.pyfunc import add_to_model
    from mlflow.types.responses import RESPONSES_AGENT_INPUT_SCHEMA, RESPONSES_AGENT_OUTPUT_SCHEMA

    (folder / NOTE).write_text(json.dumps(note, indent=2) + "\n", encoding="utf-8")
    write_cards(folder / CARDS, (replace(card, examples=(), split=None) for card in cards))
    shutil.copyfile(Path(__file__).with_name(AGENT), folder / AGENT)
    (folder / CODE).write_bytes(_zipped_code())
    _write_environment(folder)
    signature = ModelSignature(RESPONSES_AGENT_INPUT_SCHEMA, RESPONSES_AGENT_OUTPUT_SCHEMA)
    model = Model(artifact_path="model", run_id=run_id, signature=signature, metadata={"task": "agent/v1/responses"})
    add_to_model(
        model,
        "mlflow.pyfunc.loaders.responses_agent",
        code=CODE,
        conda_env=CONDA_ENV,
        python_env=PYTHON_ENV,
        model_config={"dtype": "auto", "base": ""},
        model_code_path=AGENT,
        artifacts={"note": {"path": NOTE}, "cards": {"path": CARDS}},
    )
    model.save(str(folder / MLMODEL))


def _write_environment(folder: Path) -> None:
    # PyPI has no local versions, such as PyTorch's `+cpu`.
    pins = [f"{name}=={version(name).partition('+')[0]}" for name in LIBRARIES]
    python = platform.python_version()
    (folder / REQUIREMENTS).write_text("".join(f"{pin}\n" for pin in pins))
    virtual = {"python": python, "build_dependencies": ["pip"], "dependencies": [f"-r {REQUIREMENTS}"]}
    conda = {"name": "rpa", "channels": ["conda-forge"], "dependencies": [f"python={python}", "pip", {"pip": pins}]}
    (folder / PYTHON_ENV).write_text(yaml.safe_dump(virtual))
    (folder / CONDA_ENV).write_text(yaml.safe_dump(conda))


@cache
def _zipped_code() -> bytes:
    """`rpa_core` as one file that Python imports from, since a server takes a request for each file."""
    package, zipped = Path(rpa_core.__file__).parent, BytesIO()
    with ZipFile(zipped, "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in sorted(package.rglob("*.py")):
            archive.write(file, file.relative_to(package.parent))
    return zipped.getvalue()
