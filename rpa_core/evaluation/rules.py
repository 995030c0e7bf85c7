"""The metrics of each benchmark that need neither a judge nor a model."""

from collections.abc import Sequence
from dataclasses import dataclass

from rpa_core.evaluation.degeneracy import score_degeneracy
from rpa_core.evaluation.diversity import corpus_distinct, score_diversity
from rpa_core.evaluation.socialbench import score_socialbench
from rpa_core.rollouts import Prompt
from rpa_core.rows import ReplyRow, ScoreRow


@dataclass(frozen=True)
class RuleScores:
    rows: list[ScoreRow]
    corpus: dict[str, float]
    """Figures of all the replies together."""


def score_by_rules(benchmark: str, prompts: Sequence[Prompt], replies: Sequence[ReplyRow]) -> RuleScores:
    if benchmark == "socialbench":
        return RuleScores(score_socialbench(prompts, replies), {})
    rows = []
    if benchmark == "rolemrc":
        # nltk takes seconds to import.
        from rpa_core.evaluation.references import score_references

        rows = score_references(prompts, replies)
    rows += score_diversity(prompts, replies) + score_degeneracy(prompts, replies)
    return RuleScores(rows, corpus_distinct(replies))
