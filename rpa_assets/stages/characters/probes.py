"""Probes in a study: the prompts that they add to training, and the models behind their checks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rpa_assets.engine.sources.models import ModelSource
from rpa_assets.engine.stage import Resolution
from rpa_assets.stages.data.split import SplitStage
from rpa_core.characters.entailment import Entailment
from rpa_core.characters.probes import KINDS, make_chats, make_probes, make_seeds, sample_probes
from rpa_core.config.characters import ProbeSettings
from rpa_core.config.methods import MethodSettings
from rpa_core.models.embedder import Embed, load_embedder
from rpa_core.types.rollouts import Prompt

VALIDATION_CHATS = 1 / 3
"""Their share of RL's validation prompts. The guards have no others."""
FEWEST_CHATS = 36
"""Small talk made by rule fills RL's ordinary conversations up to this many."""


@dataclass(frozen=True, eq=False)
class Probing:
    """Makes a split's probe prompts for SFT, RL and validation, and opens the models that check the replies."""

    split: SplitStage
    chosen: ProbeSettings

    @property
    def entailment(self) -> ModelSource:
        return self._source("entailment", self.chosen.entailment)

    @property
    def embedder(self) -> ModelSource:
        return self._source("embedder", self.chosen.embedder_for(self.split.splitting.language))

    def entails(self, run: Resolution) -> Entailment:
        return Entailment(run.sources[self.entailment].path)

    def embed(self, run: Resolution) -> Embed:
        return load_embedder(run.sources[self.embedder].path)

    def seeds(self, run: Resolution) -> list[Prompt]:
        cast = self.split.read_cast(run, "train")
        return make_seeds(cast, self.chosen.sft_pairs, shared_cast=self.split.by_dialogue)

    def for_rl(self, run: Resolution, method: MethodSettings, seed: int) -> list[Prompt]:
        """RL's prompts: the split's own items, and enough probes that no step repeats one. More steps only add some."""
        cast, own = self.split.read_cast(run, "train"), self.split.read(run, "train")
        chats = make_chats(own, cast, "train", max(len(own), FEWEST_CHATS))
        if method.conversations:  # whose user brings the probes
            return chats
        pairs = len(cast) * math.ceil(method.groups_per_step / 2 / len(KINDS))
        # A character with no facts gets more of the other kinds, and the pairs of its next turn must not run out.
        rounds = dict.fromkeys(KINDS, 2 * math.ceil(method.steps / len(cast)))
        probes = make_probes(cast, "train", pairs, shared_cast=self.split.by_dialogue, seed=seed, times=rounds)
        return [*chats, *probes]

    def for_validation(self, run: Resolution, method: MethodSettings) -> list[Prompt]:
        cast, own = self.split.read_cast(run, "validation"), self.split.read(run, "validation")
        items = method.validation_items
        if method.conversations:
            return make_chats(own, cast, "validation", items)
        return sample_probes(own, cast, "validation", items, VALIDATION_CHATS, shared_cast=self.split.by_dialogue)

    def _source(self, key: str, name: str) -> ModelSource:
        file = self.split.study_file
        return ModelSource(name, file.parent, chat=False, named_at=(file, ("probes", key)))


def unanswered(prompts: Sequence[Prompt]) -> list[Prompt]:
    """Remove the probes' references. They may guide a method, but an overlap reward would teach their stock phrases."""
    return [replace(prompt, reference=None) if prompt.probe else prompt for prompt in prompts]
