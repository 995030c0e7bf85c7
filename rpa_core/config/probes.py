"""What the benchmark `probes` and the reward `probes` share."""

from pydantic import Field

from rpa_core.config.rewards import DEFAULT_EMBEDDER
from rpa_core.config.settings import Settings, Whole
from rpa_core.rollouts import Language

ENGLISH_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"


class ProbeSettings(Settings):
    sft_pairs: Whole = 14
    """With the reward `probes`, SFT also learns answers to this many pairs of each kind, and to six times as many of
    `facts` and `memory`, so that RL samples the right behaviour."""
    entailment: str = Field("cross-encoder/nli-deberta-v3-small", min_length=1)
    """The English model that decides what a rule cannot: a hub name or a folder."""
    embedder: str | None = Field(None, min_length=1)
    """The sentence embedder of the guard on relevance. By default, a small one for the data's language."""

    def embedder_for(self, language: Language) -> str:
        return self.embedder or (ENGLISH_EMBEDDER if language == "en" else DEFAULT_EMBEDDER)
