"""Splitting an update's groups into micro-batches by a token budget, which is halved when memory runs out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from rpa_core.inference.memory import PASS_TOKENS
from rpa_core.models.device import Result, retry_on_oom
from rpa_core.models.policy import Policy
from rpa_core.types.rollouts import Group, common_prefix

ADVICE = (
    "while training on one reply. Set `compute.gradient_checkpointing: true`, "
    "or lower `rl.max_new_tokens` or `prompt.max_tokens`."
)

MicroBatch = list[tuple[int, range]]
"""What goes through the model at once: groups by their index, each with some of its replies."""


@dataclass(frozen=True)
class Trunk:
    """Micro-batches whose prompts all begin with `prefix`, which is computed once for them all."""

    prefix: tuple[int, ...]
    micro_batches: list[MicroBatch]


def default_budget(policy: Policy) -> int:
    """The tokens of a micro-batch. On a GPU, their activations take about a quarter of it."""
    if policy.device.type == "cpu":
        return PASS_TOKENS
    config = policy.config
    widths = 8 * config.hidden_size + 4 * getattr(config, "intermediate_size", 4 * config.hidden_size)
    memory = torch.cuda.get_device_properties(policy.device).total_memory
    return memory // 4 // (config.num_hidden_layers * widths * policy.dtype.itemsize)


def shares_prefix(first: Sequence[int], second: Sequence[int]) -> bool:
    """Whether most of the second prompt is a prefix shared with the first, as where both have one character's card."""
    return 2 * len(_in_common([first, second])) > len(second)


def _in_common(prompts: Sequence[Sequence[int]]) -> tuple[int, ...]:
    """Their common prefix, short of each one's last token, whose state predicts a reply's first."""
    return common_prefix(prompt[:-1] for prompt in prompts)


class MicroBatches:
    """Splits groups into micro-batches of at most `tokens` after their trunk's prefix. A reply is never divided.

    Without `shared`, as on the plain path, there are no prefixes, and each reply counts its prompt.
    """

    def __init__(self, tokens: int, *, shared: bool) -> None:
        self.tokens, self._shared = tokens, shared

    def run(
        self, groups: Sequence[Group], among: Sequence[int], alone: int | None, work: Callable[[list[Trunk]], Result]
    ) -> Result:
        """Call `work` on the indices `among`, in trunks. Out of memory, it retries with smaller micro-batches.

        The group `alone` gets a trunk of its own, with all of its prompt.
        """

        def halve() -> str | None:
            several = [
                self._size(groups, batch, len(trunk.prefix))
                for trunk in self._trunks(groups, among, alone)
                for batch in trunk.micro_batches
                if sum(cut in rows for index, rows in batch for cut in groups[index].cuts) > 1
            ]
            if not several:
                return None
            self.tokens = max(several) // 2
            return f"`compute.training_tokens: {self.tokens}`"

        return retry_on_oom(lambda: work(self._trunks(groups, among, alone)), halve, ADVICE)

    def _trunks(self, groups: Sequence[Group], among: Sequence[int], alone: int | None) -> list[Trunk]:
        runs: list[MicroBatch] = []
        for index in among:
            whole = (index, range(len(groups[index].rollouts)))
            if runs and alone not in (index, runs[-1][0][0]) and self._belong_together(groups, [*runs[-1], whole]):
                runs[-1].append(whole)
            else:
                runs.append([whole])
        return [self._trunk(groups, run, alone) for run in runs]

    def _belong_together(self, groups: Sequence[Group], run: MicroBatch) -> bool:
        """Whether groups fit one micro-batch, or share most of their prompts and would not have to be divided."""
        prompts = [groups[index].prompt_tokens for index, _ in run]
        known = len(_in_common(prompts))
        alike = 2 * known > len(prompts[-1]) and all(self._size(groups, [one], known) <= self.tokens for one in run)
        return self._shared and (alike or self._size(groups, run, 0) <= self.tokens)

    def _trunk(self, groups: Sequence[Group], run: MicroBatch, alone: int | None) -> Trunk:
        if run[0][0] != alone and self._size(groups, run, 0) <= self.tokens:
            return Trunk((), [run])
        prefix = _in_common([groups[index].prompt_tokens for index, _ in run]) if self._shared else ()
        batches: list[MicroBatch] = []
        if len(run) > 1:
            for whole in run:
                if not batches or self._size(groups, [*batches[-1], whole], len(prefix)) > self.tokens:
                    batches.append([])
                batches[-1].append(whole)
            return Trunk(prefix, batches)
        # From the end, where the replies stand that others may be compared with.
        ((index, rows),) = run
        while rows:
            lots = [rows[start:] for start in groups[index].cuts if start in rows]
            fitting = (lot for lot in lots if self._size(groups, [(index, lot)], len(prefix)) <= self.tokens)
            lot = next(fitting, lots[-1])
            batches.append([(index, lot)])
            rows = range(lot.start)
        return Trunk(prefix, batches)

    def _size(self, groups: Sequence[Group], batch: MicroBatch, known: int) -> int:
        """The tokens that a micro-batch feeds after the first `known` of each prompt, at the most."""
        return sum(
            (len(groups[index].prompt_tokens) - known - 1) * (1 if self._shared else len(rows))
            + groups[index].tokens_in(rows)
            for index, rows in batch
        )
