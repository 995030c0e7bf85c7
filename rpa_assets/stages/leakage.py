"""The items that a registered model has trained on. A split's own check knows only its study's training data."""

from collections.abc import Sequence

from rpa_assets.sources.registered import RegisteredSource
from rpa_assets.stages.speakers import AnyModel
from rpa_assets.stages.stage import Resolution
from rpa_assets.storage.stages import StageFolder
from rpa_core.datasets.reading import read_prompts
from rpa_core.datasets.splits import unseen
from rpa_core.rollouts import Prompt


def without_trained(
    model: AnyModel, items: Sequence[Prompt], run: Resolution, *, by_dialogue: bool
) -> tuple[list[Prompt], list[str]]:
    """The items that the model has not seen, and what the user should know."""
    source = model.base
    origin = source.origin(run.sources[source]) if isinstance(source, RegisteredSource) else None
    if origin is None or "data" not in origin.manifest["inputs"]:
        return list(items), []
    split = StageFolder(run.workspace, "split", origin.manifest.get("parts", {}).get("data", {}).get("stage", "none"))
    if not split.manifest():
        return list(items), [
            f"The data that trained {source.name} is not in this workspace, so it may have seen the items."
        ]
    kept = unseen(read_prompts(split.path / "train.jsonl"), items, by_dialogue=by_dialogue)
    what = "dialogues" if by_dialogue else "characters"
    seen = (
        f"{len(items) - len(kept)} of {len(items)} items are left out, because {source.name} trained on their {what}."
    )
    return kept, [seen] * (len(kept) < len(items))
