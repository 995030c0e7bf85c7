"""The probes' checks as rewards: the answer in the task stream, and its manner in the style stream."""

from collections.abc import Mapping, Sequence
from itertools import islice

from rpa_core.characters.checks import Entails, ParsedReply, check_replies
from rpa_core.rubrics.classifiers import ends_a_sentence
from rpa_core.types.output_format import Output
from rpa_core.types.rollouts import Prompt, Reward, Stream

DIMENSIONS: Mapping[str, tuple[float, Stream]] = {
    "answer": (0.7, "task"),
    "in_role": (0.15, "style"),
    "fluent": (0.15, "style"),
}
"""Each one's share of the reward's weight, and its stream."""


class ProbeRewards:
    def __init__(self, name: str, weight: float, entails: Entails) -> None:
        self._entails = entails
        self.rewards = tuple(
            Reward(f"{name}/{part}", weight * share, stream) for part, (share, stream) in DIMENSIONS.items()
        )

    def __call__(self, groups: Sequence[tuple[Prompt, Sequence[Output]]]) -> list[dict[Reward, list[float]]]:
        """Each group's values under each probe reward. A prompt that is no probe is checked as an ordinary chat."""
        replies = [(prompt, output.reply) for prompt, outputs in groups for output in outputs]
        passed = check_replies(replies, self._entails)
        rows = (_dimensions(ParsedReply(*reply), right) for reply, right in zip(replies, passed, strict=True))
        return [
            dict(zip(self.rewards, map(list, zip(*islice(rows, len(outputs)), strict=True)), strict=True))
            for prompt, outputs in groups
        ]


def _dimensions(reply: ParsedReply, right: bool) -> tuple[float, float, float]:
    sound = not reply.is_degenerate
    return (
        float(right),
        float(sound and not (reply.breaks_role or reply.mixes_up)),
        float(sound and ends_a_sentence(reply.text)),
    )
