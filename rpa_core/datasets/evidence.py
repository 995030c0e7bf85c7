"""Whether an item about memory can still be answered once its oldest turns are dropped."""

from collections.abc import Iterable

from rpa_core.datasets.vocabulary import content_words
from rpa_core.rollouts import Prompt, Turn

LOST = "lost_evidence"
"""The fact that counts the items which are left out for it."""


def asks_about_memory(prompt: Prompt) -> bool:
    return "Memory" in prompt.focus or prompt.column == "MEM" or bool(prompt.probe and prompt.probe.value)


def has_lost_evidence(prompt: Prompt, dropped_turns: int) -> bool:
    """It has, unless most of the answer's words that the whole prompt held are still shown."""
    if not (dropped_turns and asks_about_memory(prompt)):
        return False
    answer = prompt.probe.value if prompt.probe else prompt.attribute or " ".join(prompt.answers) or prompt.reference
    evidence = set(content_words(answer or ""))

    def found(turns: Iterable[Turn]) -> int:
        return len(evidence.intersection(content_words("\n".join([prompt.profile, *(turn.text for turn in turns)]))))

    return 2 * found(prompt.turns[dropped_turns:]) <= found(prompt.turns)


def evidence_warnings(lost: int) -> list[str]:
    cause = "the turns that they ask about do not fit in `prompt.max_tokens`, or in the model's window"
    return [f"{lost} items about memory are left out: {cause}."] if lost else []
