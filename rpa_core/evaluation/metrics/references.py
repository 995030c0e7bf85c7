"""BLEU, ROUGE and METEOR of each reply against its reference, as RoleMRC reports them."""

from collections.abc import Iterable, Sequence
from types import SimpleNamespace

from nltk.translate.meteor_score import single_meteor_score
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu.metrics import BLEU

from rpa_core.evaluation.scoring import match_replies, score_row
from rpa_core.types.rollouts import Prompt
from rpa_core.types.rows import ReplyRow, ScoreRow

_ROUGES = {"ROUGE-1": "rouge1", "ROUGE-2": "rouge2", "ROUGE-L": "rougeL", "ROUGE-Lsum": "rougeLsum"}
# WordNet is a download apart from nltk. A score must not depend on whether a machine happens to have it.
_NO_SYNONYMS = SimpleNamespace(synsets=lambda word: [])


def score_references(prompts: Iterable[Prompt], replies: Sequence[ReplyRow]) -> list[ScoreRow]:
    """Unlike the rewards of the same names, these keep punctuation (BLEU, METEOR) and stem words (ROUGE, METEOR)."""
    bleu, rouge = BLEU(smooth_method="none"), RougeScorer(list(_ROUGES.values()), use_stemmer=True)
    rows = []
    for prompt, reply in match_replies(prompts, replies):
        text, reference = reply.reply, prompt.reference or ""
        rouges = rouge.score(reference, text)
        scores = {
            "BLEU": min(bleu.corpus_score([text], [[reference]]).score / 100, 1.0),
            **{metric: rouges[kind].fmeasure for metric, kind in _ROUGES.items()},
            "METEOR": single_meteor_score(
                bleu.tokenizer(reference).split(), bleu.tokenizer(text).split(), wordnet=_NO_SYNONYMS
            ),
        }
        for metric, score in scores.items():
            rows.append(score_row(metric, prompt, reply, float(score), "scored" if text else "unparsed"))
    return rows
