"""What a user's splits are too small for, said before any training."""

from collections.abc import Mapping, Sequence

from rpa_core.datasets.traits import dialogue_of
from rpa_core.rollouts import Prompt, Split

FEW_ITEMS = 30
FEW_DIALOGUES = 10
SHOWN = 5


def shortfalls(splits: Mapping[Split, Sequence[Prompt]]) -> list[str]:
    heldout, found = splits["heldout"], []
    dialogues = len(set(map(dialogue_of, heldout)))
    if len(heldout) < FEW_ITEMS or dialogues < FEW_DIALOGUES:
        found.append(
            f"Too little is held out to measure any but a large difference (items: {len(heldout)}, dialogues: "
            f"{dialogues}). Aim for {FEW_ITEMS} items from {FEW_DIALOGUES} dialogues: add chats or examples, or raise "
            "data.heldout."
        )
    trained = {prompt.character for prompt in splits["train"]}
    if untrained := sorted({prompt.character for prompts in splits.values() for prompt in prompts} - trained - {""}):
        names = ", ".join(untrained[:SHOWN]) + (f" and {len(untrained) - SHOWN} more" if untrained[SHOWN:] else "")
        found.append(f"Not in training: {names}. `split_by: dialogue` trains each character whose file names no split.")
    return found
