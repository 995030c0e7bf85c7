"""The probes' checks as rewards: the answer in the task stream, and its manner in the style stream."""

from collections.abc import Mapping, Sequence
from itertools import islice

from rpa_core.characters.checks import check_replies
from rpa_core.characters.consistency import asked_to_repeat, repetition
from rpa_core.characters.entailment import Entails
from rpa_core.characters.parsed_reply import FEWEST_WORDS, ParsedReply
from rpa_core.rubrics.classifiers import ends_a_sentence
from rpa_core.types.output_format import Output
from rpa_core.types.rollouts import Prompt, Reward, Stream

DIMENSIONS: Mapping[str, tuple[float, Stream]] = {
    "answer": (0.7, "task"),
    "in_role": (0.15, "style"),
    "fluent": (0.15, "style"),
}
"""Each one's share of the reward's weight, and its stream."""
IN_CONVERSATIONS: Mapping[str, tuple[float, Stream]] = {
    "answer": (0.6, "task"),
    "in_role": (0.1, "style"),
    "fluent": (0.1, "style"),
    "fresh": (0.2, "style"),
}


class ProbeRewards:
    def __init__(self, name: str, weight: float, entails: Entails, in_conversations: bool = False) -> None:
        self._entails, dimensions = entails, IN_CONVERSATIONS if in_conversations else DIMENSIONS
        self.rewards = tuple(
            Reward(f"{name}/{part}", weight * share, stream) for part, (share, stream) in dimensions.items()
        )

    def __call__(self, groups: Sequence[tuple[Prompt, Sequence[Output]]]) -> list[dict[Reward, list[float]]]:
        """Each group's values under each probe reward. A prompt that is no probe is checked as an ordinary chat."""
        replies = [(prompt, output.reply) for prompt, outputs in groups for output in outputs]
        passed = check_replies(replies, self._entails)
        rows = (
            _dimensions(ParsedReply(*reply), right)[: len(self.rewards)]
            for reply, right in zip(replies, passed, strict=True)
        )
        return [
            dict(zip(self.rewards, map(list, zip(*islice(rows, len(outputs)), strict=True)), strict=True))
            for prompt, outputs in groups
        ]


def _dimensions(reply: ParsedReply, right: bool) -> tuple[float, ...]:
    sound = not reply.is_degenerate
    return (
        float(right),
        float(sound and not (reply.breaks_role or reply.mixes_up)),
        float(sound and ends_a_sentence(reply.text)),
        _freshness(reply, right) if sound else 0.0,
    )


def _freshness(reply: ParsedReply, right: bool) -> float:
    """How little it repeats the character's earlier turns. A few words that answer nothing earn none."""
    if asked_to_repeat(reply.prompt) or len(reply.words) < FEWEST_WORDS:
        return float(right)
    earlier = [turn.text for turn in reply.prompt.turns if turn.role == "character"]
    return 1 - (repetition(reply.text, earlier) or 0.0)
