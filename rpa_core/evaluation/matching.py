"""Replies paired with their prompts by item id."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from rpa_core.errors import UserError
from rpa_core.rollouts import Prompt
from rpa_core.rows import ReplyRow, ScoreRow, Status


def match_replies(prompts: Iterable[Prompt], replies: Sequence[ReplyRow]) -> list[tuple[Prompt, ReplyRow]]:
    """Exactly one reply for each prompt, in the prompts' order. Anything else would quietly shift a mean."""
    ordered = list(prompts)
    asked, answered = Counter(prompt.item for prompt in ordered), Counter(reply.item for reply in replies)
    mismatches = {
        "items listed twice": [item for item, count in asked.items() if count > 1],
        "items with several replies": [item for item, count in answered.items() if count > 1],
        "replies to unknown items": [item for item in answered if item not in asked],
        "items without a reply": [item for item in asked if item not in answered],
    }
    if found := [f"{kind}: {len(items)}, such as {items[0]}" for kind, items in mismatches.items() if items]:
        raise UserError(f"the replies do not match the items ({'; '.join(found)})")
    by_item = {reply.item: reply for reply in replies}
    return [(prompt, by_item[prompt.item]) for prompt in ordered]


def score_row(
    metric: str, prompt: Prompt, reply: ReplyRow, score: float | None, status: Status, reason: str = ""
) -> ScoreRow:
    """Where the call to the model failed, there is nothing to score, whatever a scorer made of the empty text."""
    if reply.failure:
        score, status, reason = None, "model_failed", reply.failure
    item = (prompt.item, prompt.character, prompt.language)
    row = ScoreRow(metric, *item, reply.reply, score, status, reply.trimmed)
    return replace(row, reason=reason or None, dialogue=prompt.dialogue or None)
