"""Whether an item about memory can still be answered once its oldest turns are dropped."""

from collections.abc import Iterable

from rpa_core.datasets.vocabulary import content_words
from rpa_core.rollouts import Prompt, Turn

LOST = "lost_evidence"
"""The fact that counts the items which are left out for it."""


def asks_about_memory(prompt: Prompt) -> bool:
    return "Memory" in prompt.focus or prompt.column == "MEM" or prompt.probe is not None


def has_lost_evidence(prompt: Prompt, dropped_turns: int, shown: str) -> bool:
    """It has, unless most of the answer's words that the whole prompt held are still shown.

    A probe needs all of its few turns, and the fact that it asks about in the part of the profile that is `shown`.
    """
    if prompt.probe:
        fact = set(content_words(prompt.probe.topic)) & set(content_words(prompt.profile))
        card = shown.rpartition(prompt.turns[-1].text)[0] if prompt.probe.twin == "fact" else prompt.profile
        return bool(dropped_turns) or not fact <= set(content_words(card))
    if not dropped_turns:
        return False
    evidence = set(content_words(prompt.attribute or " ".join(prompt.answers) or prompt.reference or ""))

    def found(turns: Iterable[Turn]) -> int:
        return len(evidence.intersection(content_words("\n".join([prompt.profile, *(turn.text for turn in turns)]))))

    return 2 * found(prompt.turns[dropped_turns:]) <= found(prompt.turns)


def evidence_warnings(lost: int) -> list[str]:
    cause = "the turns that they ask about do not fit in `prompt.max_tokens`, or in the model's window"
    return [f"{lost} items about memory are left out: {cause}."] if lost else []
