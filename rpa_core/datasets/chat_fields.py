"""The fields beside a message's or a row's text: those that say whether to learn from it, and those not known."""

from collections.abc import Collection, Mapping
from typing import Any

from rpa_core.datasets.records import BadRecord
from rpa_core.rollouts import Split

_TRAIN_IF = {
    **dict.fromkeys(("weight", "loss", "loss_weight", "loss_scale", "loss_mask", "step_loss_mask"), True),
    **dict.fromkeys(("train", "training", "trainable", "label", "kto_tag"), True),
    "masked": False,
}
"""Each trainer has its own word."""
_TRUTH = {**dict.fromkeys(("true", "yes", "1", "1.0"), True), **dict.fromkeys(("false", "no", "0", "0.0"), False)}
_PARTIAL = ("train_detail", "training_detail")
_SPLITS: dict[str, Split] = {
    "train": "train",
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("heldout", "test", "eval"), "heldout"),
}
_BOOKKEEPING = ("id", "uuid", "idx", "index", "timestamp", "created_at", "create_date", "date", "model", "source")


def marked_untrained(fields: Mapping[str, Any]) -> list[str]:
    """The fields that say not to train on it. A value that cannot be obeyed is refused."""
    if partial := next((key for key in _PARTIAL if fields.get(key)), None):
        raise BadRecord(f"{partial}: a reply is trained on whole or not at all")
    marks = []
    for key, value in fields.items():
        if key in _TRAIN_IF and value not in (None, ""):
            if (truth := _TRUTH.get(str(value).strip().lower())) is None:
                raise BadRecord(
                    f"{key}: expected true or false (1 or 0), not '{str(value)[:40]}'. "
                    "A reply is trained on in full or not at all; if the field means something else, rename it"
                )
            marks += [key] * (truth != _TRAIN_IF[key])
    return marks


def unknown_fields(fields: Mapping[str, Any], known: Collection[str]) -> list[str]:
    """Those with a value that nothing reads."""
    return [
        key
        for key, value in fields.items()
        if key not in known and key not in _TRAIN_IF and key not in _BOOKKEEPING and value not in (None, "", [], {})
    ]


def row_split(value: Any) -> Split | None:
    if value in (None, ""):
        return None
    if not (split := _SPLITS.get(str(value).strip().lower().partition("_")[0])):
        raise BadRecord(f"split: expected train, validation or heldout (test), not '{str(value)[:40]}'")
    return split
