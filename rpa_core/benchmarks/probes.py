"""The benchmark `probes`: a pair counts only if both its twins are right, and guards watch ordinary conversation."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rpa_core.benchmarks.benchmark import Benchmark, StudyData
from rpa_core.characters.checks import check_replies
from rpa_core.characters.entailment import Entails
from rpa_core.characters.guards import measure_guards
from rpa_core.characters.probes import GUARDS, KINDS, sample_probes
from rpa_core.config.evaluation import BenchmarkSettings
from rpa_core.config.rewards import PROBES
from rpa_core.evaluation.scoring import match_replies, score_row
from rpa_core.models.embedder import Embed
from rpa_core.types.rollouts import Prompt, Split
from rpa_core.types.rows import ReplyRow, ScoreRow

DEFAULT_ITEMS, CHAT_SHARE = 504, 1 / 7


class Probes(Benchmark):
    columns = (PROBES, *KINDS, *GUARDS)
    of_study_data = of_cards = True

    def __init__(self, cast: Split = "heldout", title: str = "Probes") -> None:
        self.cast, self.title, self.against_base = cast, title, cast == "heldout"

    def items(self, chosen: BenchmarkSettings, study: StudyData, prompts: Sequence[Prompt]) -> tuple[list[Prompt], int]:
        chats, cast, count = study.splits[self.cast], study.casts[self.cast], chosen.max_items or DEFAULT_ITEMS
        shared_cast = study.settings.split_by == "dialogue"
        return sample_probes(chats, cast, self.cast, count, CHAT_SHARE, shared_cast=shared_cast), 0

    def is_headline(self, metric: str, judge: str | None) -> bool:
        return metric in self.columns


def score_probes(prompts: Sequence[Prompt], replies: Sequence[ReplyRow], entails: Entails) -> list[ScoreRow]:
    """Score the probes: a row for each twin, and two for each pair, under its kind and under `probes`."""
    answered = [(prompt, reply) for prompt, reply in match_replies(prompts, replies) if prompt.probe]
    passed = check_replies([(prompt, reply.reply) for prompt, reply in answered], entails)
    pairs: defaultdict[tuple[str, str], list[ScoreRow]] = defaultdict(list)
    for (prompt, reply), right in zip(answered, passed, strict=True):
        assert prompt.probe and prompt.column
        pairs[prompt.column, prompt.probe.pair].append(
            score_row(prompt.probe.twin, prompt, reply, float(right), "scored")
        )
    return [row for (kind, pair), twins in pairs.items() for row in (*twins, *_of_pair(kind, pair, twins))]


def score_guards(
    chats: Sequence[Prompt], replies: Sequence[ReplyRow], logprobs: Sequence[float | None], embed: Embed
) -> list[ScoreRow]:
    """Score the guard metrics on ordinary chats. `logprobs` are those of the chats' reference replies."""
    answered = match_replies(chats, replies)
    guards = measure_guards(chats, [reply.reply for _, reply in answered], logprobs, embed)
    return [
        score_row(guard, prompt, reply, score, "scored")
        for guard, scores in guards.items()
        for (prompt, reply), score in zip(answered, scores, strict=True)
        if score is not None
    ]


def _of_pair(kind: str, pair: str, twins: Sequence[ScoreRow]) -> Iterator[ScoreRow]:
    """A pair's two rows, with the worse twin's score. Nothing if a twin was left out."""
    if len(twins) == 2:
        worse = min(twins, key=lambda row: -1 if row.score is None else row.score)
        both = replace(
            worse, item=pair, reply="\n".join(row.reply for row in twins), trimmed=any(row.trimmed for row in twins)
        )
        yield from (replace(both, metric=metric) for metric in (kind, PROBES))
