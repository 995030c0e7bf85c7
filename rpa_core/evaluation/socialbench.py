"""SocialBench's scoring. It gives the same numbers as the authors' scorer, oddities included."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from rpa_core.benchmarks.benchmark import Average, PublishedBenchmark, RuleScores
from rpa_core.datasets.reading import Reading
from rpa_core.datasets.socialbench import CATEGORIES, OPEN_ENDED, REPOSITORY, read_socialbench
from rpa_core.evaluation.matching import match_replies, score_row
from rpa_core.rollouts import Prompt
from rpa_core.rows import ReplyRow, ScoreRow

_CHINESE = "\u4e00-\u9fa5"
_PART_OF_A_WORD = rf"[^\WA-D{_CHINESE}]"
_LETTER = re.compile(rf"(?<!{_PART_OF_A_WORD})[A-H](?!{_PART_OF_A_WORD})")
BY_LIKELIHOOD = "_likelihood"


class SocialBench(PublishedBenchmark):
    title = "SocialBench"
    repository = REPOSITORY
    columns = tuple(dict.fromkeys(CATEGORIES.values()))
    averages = (
        Average("average", columns),
        Average(
            f"average{BY_LIKELIHOOD}", tuple(one + BY_LIKELIHOOD for one in columns if one != OPEN_ENDED), BY_LIKELIHOOD
        ),
    )
    options = ("likelihood",)
    has_dialogues = False
    asks_questions = True

    def read(self, path: Path) -> Reading:
        return read_socialbench(path)

    def score_replies(self, prompts: Sequence[Prompt], replies: Sequence[ReplyRow]) -> RuleScores:
        return RuleScores(score_socialbench(prompts, replies))


def score_socialbench(prompts: Iterable[Prompt], replies: Sequence[ReplyRow]) -> list[ScoreRow]:
    rows = []
    for prompt, reply in match_replies(prompts, replies):
        if prompt.column is None or prompt.column not in CATEGORIES.values() or not prompt.answers:
            raise ValueError(f"{prompt.item} is not a SocialBench item")
        score = (score_keywords if prompt.column == OPEN_ENDED else score_choice)(reply.reply, prompt.answers)
        rows.append(score_row(prompt.column, prompt, reply, score or 0.0, "unparsed" if score is None else "scored"))
    return rows


def find_letters(reply: str) -> list[str]:
    """The capitals A to H that are not part of a word, each once, in order. `ACD` is three letters."""
    letters = []
    previous_end = None
    for letter in _LETTER.finditer(reply):
        # Upstream misses a letter that only Chinese characters divide from the last one found: 选B和D is B.
        if previous_end is None or not re.fullmatch(f"[{_CHINESE}]+", reply[previous_end : letter.start()]):
            letters.append(letter.group())
            previous_end = letter.end()
    return list(dict.fromkeys(letters))


def score_choice(reply: str, answers: Sequence[str]) -> float | None:
    """One right option: whether it comes first. Several: the share found, or 0 with any wrong one. None: no letter."""
    letters = find_letters(reply)
    if not letters:
        return None
    if len(answers) == 1:
        return float(letters[0] == answers[0])
    return len(letters) / len(set(answers)) if set(letters) <= set(answers) else 0.0


def score_keywords(reply: str, keywords: Sequence[str]) -> float | None:
    """The share of the keywords that the reply holds, in any letter case. None: an empty reply."""
    return sum(keyword.lower() in reply.lower() for keyword in keywords) / len(keywords) if reply else None
