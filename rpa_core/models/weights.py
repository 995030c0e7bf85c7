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


def save_weights(network: Any, base: Path, folder: Path) -> None:
    """Save full weights with the `config.json` of the model in `base`, updated to the weights' dtype."""
    network.save_pretrained(folder)
    saved, own = (json.loads((place / "config.json").read_bytes()) for place in (folder, base))
    # Of a multimodal model only the text part may have been loaded, and a quantized one may have been unpacked.
    if saved["model_type"] == own["model_type"] and ("quantization_config" in saved) == ("quantization_config" in own):
        for part in (own, *(value for value in own.values() if isinstance(value, dict))):
            part |= dict.fromkeys(part.keys() & {"dtype", "torch_dtype"}, saved["dtype"])
        (folder / "config.json").write_text(json.dumps(own, indent=2) + "\n", encoding="utf-8")
    share_weights(folder)


def share_weights(folder: Path) -> None:
    """Give safetensors files the config's permissions, so that a server run by another user can read them."""
    for file in folder.glob("*.safetensors"):
        shutil.copymode(next(folder.glob("*config.json")), file)


def copy_tokenizer(base: Path, folder: Path) -> None:
    for pattern in TOKENIZER_FILES:
        for file in base.glob(pattern):
            shutil.copyfile(file, folder / file.name)
