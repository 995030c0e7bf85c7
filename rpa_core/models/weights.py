"""`Weights`: where a model's files are, and saving them so that older libraries load them. It imports no torch.

transformers rewrites a configuration and a tokenizer in its own newest format. Older readers, and with them vLLM and
llama.cpp's converter, fail on that, or silently take defaults for keys that have moved.
"""

import json
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

TOKENIZER_FILES = (
    *("tokenizer*.json", "special_tokens_map.json", "added_tokens.json", "tekken.json", "chat_template.jinja"),
    *("vocab.json", "vocab.txt", "merges.txt", "*.model", "*.tiktoken"),
)
PROCESSOR_FILES = ("*processor_config.json",)
"""Without them, a server does not start a multimodal model."""


@dataclass(frozen=True)
class Weights:
    folder: Path
    """A local folder with the whole model and its tokenizer."""
    source: str | None = None
    """The hub name or user's folder that `folder` came from, which an adapter's configuration refers to."""
    revision: str | None = None
    adapter: Path | None = None
    trained_from: "Weights | None" = field(default=None, compare=False)
    """The pretrained model, where `folder` holds whole weights that a stage trained."""

    @property
    def pretrained(self) -> "Weights":
        return self.trained_from or replace(self, adapter=None)

    @property
    def own_folder(self) -> Path:
        """The folder that the last training wrote: the adapter's, or else the model's."""
        return self.adapter or self.folder

    def trained(self, artifact: Path) -> "Weights":
        """The model that training from this one saved in `artifact`: an adapter on the same base, or whole weights."""
        if (artifact / "adapter_config.json").exists():
            return replace(self, adapter=artifact)
        return Weights(artifact, trained_from=self.pretrained)


def save_weights(network: Any, base: Path, folder: Path, dtype: Any = None) -> None:
    """Save full weights, in `dtype` if one is given, with the `config.json` and processor of the model in `base`."""
    dtype = dtype or network.dtype
    # Tied weights are one parameter, and must stay one tensor to be saved once.
    cast = {weight: weight.detach().to("cpu", dtype) for weight in network.parameters()}
    state = {name: cast.get(value, value) for name, value in network.state_dict(keep_vars=True).items()}
    network.save_pretrained(folder, state_dict=state)
    config, own = (json.loads((place / "config.json").read_bytes()) for place in (folder, base))
    # Of a multimodal model only the text part may have been loaded, and a quantized one may have been unpacked.
    if config["model_type"] == own["model_type"]:
        _copy(PROCESSOR_FILES, base, folder)
        config = own if ("quantization_config" in config) == ("quantization_config" in own) else config
    for part in (config, *(value for value in config.values() if isinstance(value, dict))):
        part |= dict.fromkeys(part.keys() & {"dtype", "torch_dtype"}, str(dtype).removeprefix("torch."))
    (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n", encoding="utf-8")
    share_weights(folder)


def share_weights(folder: Path) -> None:
    """Give safetensors files the config's permissions, so that a server run by another user can read them."""
    for file in folder.glob("*.safetensors"):
        shutil.copymode(next(folder.glob("*config.json")), file)


def copy_tokenizer(base: Path, folder: Path) -> None:
    _copy(TOKENIZER_FILES, base, folder)


def _copy(patterns: tuple[str, ...], base: Path, folder: Path) -> None:
    for pattern in patterns:
        for file in base.glob(pattern):
            shutil.copyfile(file, folder / file.name)
