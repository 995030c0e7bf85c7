"""A stage's asset key. Dagster's graph shows only a key's last part, so that must say what the asset is."""

from dagster import AssetKey

from rpa_assets.engine.stage import Stage
from rpa_assets.stages.train.base import TrainingStage

NOUNS = {"eval": "scores"}


def asset_key(stage: Stage) -> AssetKey:
    """The stage's key, with a last part such as `crpo_heldout_scores`. Models, data and reports need none."""
    kind, *names = parts = stage.label.key.split("/")
    if isinstance(stage, TrainingStage) or kind in ("data", "report"):
        return AssetKey(parts)
    return AssetKey([*parts, "_".join([*names[bool(stage.label.study) :], NOUNS.get(kind, kind)])])
