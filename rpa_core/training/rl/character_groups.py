"""The groups of characters for which CRPO and Character-R1 keep their statistics."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rpa_core.models.embedder import Embed, load_embedder
from rpa_core.types.rollouts import Prompt


class CharacterGroups:
    """Clusters characters by k-means on profile embeddings. With no embedder or too few, each is its own group."""

    def __init__(self, prompts: Sequence[Prompt], count: int | None, embed: Embed | None) -> None:
        profiles = dict(sorted((prompt.character, prompt.profile) for prompt in prompts))
        self._embed = embed
        self._centres: np.ndarray | None = None
        labels: Sequence[int] = range(len(profiles))
        if embed is not None and count is not None and count < len(profiles):
            from sklearn.cluster import KMeans

            # One clustering for every seed, so that "group 3" means the same characters in all of a study's curves.
            clustering = KMeans(count, n_init=10, random_state=0).fit(embed(list(profiles.values())))
            labels, self._centres = clustering.labels_.tolist(), clustering.cluster_centers_
        self.members = dict(zip(profiles, labels, strict=True))

    def __call__(self, prompt: Prompt) -> str:
        """The name of a prompt's character group. A character that the clustering never saw joins the nearest."""
        if prompt.character not in self.members:
            if self._embed is None or self._centres is None:
                self.members[prompt.character] = len(self.members)
            else:
                distances = np.linalg.norm(self._centres - self._embed([prompt.profile]), axis=1)
                self.members[prompt.character] = int(distances.argmin())
        return f"group_{self.members[prompt.character]}"

    def write(self, folder: Path) -> None:
        listing = json.dumps(self.members, ensure_ascii=False, indent=1)
        (folder / "character_groups.json").write_text(listing, encoding="utf-8")


def group_characters(prompts: Sequence[Prompt], count: int | None, embedder: Path | None) -> CharacterGroups:
    """Cluster the characters. The embedder is loaded for each call, so that it takes no memory during training."""
    return CharacterGroups(prompts, count, (lambda profiles: load_embedder(embedder)(profiles)) if embedder else None)
