"""The items that a model from elsewhere has trained on. A split's own check knows only its study's training data."""

from collections.abc import Sequence

from rpa_assets.sources.registered import RegisteredSource
from rpa_assets.stages.speakers import AnyModel, ServedModel
from rpa_assets.stages.stage import Resolution
from rpa_assets.storage.stages import StageFolder
from rpa_core.datasets.reading import read_prompts
from rpa_core.datasets.traits import digests, read_digests, traits
from rpa_core.rollouts import Prompt


def without_trained(
    model: AnyModel, items: Sequence[Prompt], run: Resolution, *, by_dialogue: bool
) -> tuple[list[Prompt], list[str]]:
    """The items that the model has not seen, and what the user should know."""
    if isinstance(model, ServedModel):
        return list(items), []
    source = model.base
    trained = read_digests(source.weights(run.sources[source]).own_folder)
    origin = source.origin(run.sources[source]) if isinstance(source, RegisteredSource) else None
    # A version that was stored without digests is checked against its split.
    if not trained and origin and "data" in origin.manifest["inputs"]:
        stage = origin.manifest.get("parts", {}).get("data", {}).get("stage", "none")
        if not (split := StageFolder(run.workspace, "split", stage)).manifest():
            unknown = f"The data that trained {source.name} is not in this workspace, so it may have seen the items."
            return list(items), [unknown]
        trained = digests(read_prompts(split.path / "train.jsonl"))
    if not trained:
        return list(items), []
    kept = [one for one in items if not any(own.hex() in trained for _, own in traits(one, by_dialogue=by_dialogue))]
    what = "dialogues" if by_dialogue else "characters"
    seen = (
        f"{len(items) - len(kept)} of {len(items)} items are left out, because {source.name} trained on their {what}."
    )
    return kept, [seen] * (len(kept) < len(items))
