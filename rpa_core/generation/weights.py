"""Where a model's files are. Importing this loads no machine-learning library."""

from dataclasses import dataclass, field, replace
from pathlib import Path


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
        """Where the last training wrote."""
        return self.adapter or self.folder

    def trained(self, artifact: Path) -> "Weights":
        """The model that training from this one saved in `artifact`: an adapter on the same base, or whole weights."""
        if (artifact / "adapter_config.json").exists():
            return replace(self, adapter=artifact)
        return Weights(artifact, trained_from=self.pretrained)
