"""Loading a sentence embedder, and embedding texts with it."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

Embed = Callable[[list[str]], "np.ndarray"]
"""Texts to unit vectors: [text, axis]."""
REMEMBERED = 50_000


def load_embedder(folder: Path, device: str | None = "cpu") -> Embed:
    """Load a sentence embedder. With no `device`, it takes a GPU where there is one."""
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(str(folder), device=device)
    return lambda texts: model.encode(texts, normalize_embeddings=True, show_progress_bar=False)


_loaded = cache(load_embedder)


def embed(folder: Path | None, texts: list[str]) -> "np.ndarray":
    return _loaded(folder)(texts)


class Embedder:
    """A sentence embedder with a cache, since several criteria compare every reply with the same examples."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._vectors: dict[str, np.ndarray] = {}

    def __call__(self, texts: list[str]) -> "np.ndarray":
        if len(self._vectors) > REMEMBERED:
            self._vectors.clear()
        if new := [text for text in dict.fromkeys(texts) if text not in self._vectors]:
            self._vectors.update(zip(new, embed(self._folder, new), strict=True))
        import numpy as np

        return np.array([self._vectors[text] for text in texts])
