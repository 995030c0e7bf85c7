"""The light judge's features of a prompt and a reply, and the pretrained networks that compute them."""

import math
import re
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from rpa_core.damage import is_damaged_database, set_aside
from rpa_core.judges.judge import Case
from rpa_core.models.embedder import Embed, load_embedder
from rpa_core.types.errors import UserError
from rpa_core.types.hashing import fingerprint
from rpa_core.types.words import ngrams, tokenize

VERSION = 1
"""Raise it with any change of code that changes an output."""
BATCH = 16
MAX_TOKENS = 256
WITHOUT_GOLD = ("morality_stability", "morality_robustness", "human_likeness", "engagement")
STATES_THE_GOLD = ("attribute_consistency_bot", "fact_accuracy")
"""Their gold attribute is a short answer, which a good reply entails."""
FOLLOWS_FROM_THE_GOLD = ("memory_consistency",)
"""Its gold attribute is earlier dialogue, which entails a good reply."""
GOLD_WORDS = 60
STEM_LETTERS = 5
UNRELATED_COSINE = 0.15
_ACTION = re.compile(r"\([^()]*\)|（[^（）]*）|\*[^*]*\*")


@dataclass(frozen=True)
class Network:
    """A pretrained model's folder, and a hash of its files."""

    folder: Path
    identity: str
    """Names the content of its files."""


@dataclass(frozen=True)
class Networks:
    """The embedding and entailment models behind the features, with their outputs cached on disk."""

    cache: Path
    embedder: Network
    entailment_model: Network

    def embeddings(self, texts: Sequence[str]) -> np.ndarray:
        """Unit-length embeddings [text, axis]."""
        return self._cached("embedding", self.embedder, [(text,) for text in texts], self._embed)

    def entailments(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        """[pair, 2]: the log-probabilities that the first text entails the second, and that it contradicts it."""
        return self._cached("entailment", self.entailment_model, pairs, self._entail)

    def _cached(
        self, job: str, network: Network, inputs: Sequence[tuple[str, ...]], compute: Callable[..., np.ndarray]
    ) -> np.ndarray:
        keys = {given: fingerprint([VERSION, job, network.identity, given]) for given in inputs}
        with closing(self._open_cache()) as database:

            def stored(given: tuple[str, ...]) -> Any:
                return database.execute("SELECT output FROM outputs WHERE key = ?", [keys[given]]).fetchone()

            # Texts of like length share a batch, which saves padding.
            missing = sorted((given for given in keys if not stored(given)), key=lambda given: sum(map(len, given)))
            for start in range(0, len(missing), BATCH):
                batch = missing[start : start + BATCH]
                outputs = compute(*map(list, zip(*batch, strict=True))).astype("<f4")
                rows = [(keys[given], output.tobytes()) for given, output in zip(batch, outputs, strict=True)]
                with database:
                    database.executemany("INSERT OR IGNORE INTO outputs VALUES (?, ?)", rows)
            return np.array([np.frombuffer(stored(given)[0], "<f4") for given in inputs], dtype=float)

    def _open_cache(self) -> sqlite3.Connection:
        self.cache.mkdir(parents=True, exist_ok=True)
        path = self.cache / "features.sqlite"
        with FileLock(self.cache / "features.lock"):
            if is_damaged_database(path):
                set_aside(path, "What it held is computed again when needed.")
            database = sqlite3.connect(path, timeout=60)
            database.execute("CREATE TABLE IF NOT EXISTS outputs (key TEXT PRIMARY KEY, output BLOB NOT NULL)")
        return database

    def _embed(self, texts: list[str]) -> np.ndarray:
        return self._embedder(texts)

    def _entail(self, premises: list[str], hypotheses: list[str]) -> np.ndarray:
        import torch

        tokenizer, model, classes = self._classifier
        batch = tokenizer(
            premises, hypotheses, padding=True, truncation=True, max_length=MAX_TOKENS, return_tensors="pt"
        )
        with torch.no_grad():
            return model(**batch.to(model.device)).logits.log_softmax(-1)[:, classes].cpu().numpy()

    @cached_property
    def _embedder(self) -> Embed:
        return load_embedder(self.embedder.folder, device=None)

    @cached_property
    def _classifier(self) -> tuple[Any, Any, list[int]]:
        import torch
        from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

        from rpa_core.models.device import pick_device

        folder = self.entailment_model.folder
        classes = {str(name).lower(): index for index, name in AutoConfig.from_pretrained(folder).id2label.items()}
        if not {"entailment", "contradiction"} <= classes.keys():
            raise UserError(f"{folder}: an entailment_model needs the classes entailment and contradiction")
        model = AutoModelForSequenceClassification.from_pretrained(folder, dtype=torch.float32).to(pick_device())
        return AutoTokenizer.from_pretrained(folder), model, [classes["entailment"], classes["contradiction"]]


def features(cases: Sequence[Case], networks: Networks) -> np.ndarray:
    """The feature matrix [case, feature], for cases of one dimension."""
    queries = [case.prompt.turns[-1].text for case in cases]
    replies = [speech(case.reply) for case in cases]
    golds = [_gold(case, networks) for case in cases]
    query, reply, gold = (networks.embeddings(texts) for texts in (queries, replies, golds))
    columns = [(one * other).sum(axis=1) for one, other in ((gold, reply), (query, reply), (query, gold))]
    columns.append(np.array(list(map(_overlap, cases, golds))))
    if (dimension := cases[0].criterion) in STATES_THE_GOLD + FOLLOWS_FROM_THE_GOLD:
        premises, hypotheses = (replies, golds) if dimension in STATES_THE_GOLD else (golds, replies)
        logs = networks.entailments(list(zip(premises, hypotheses, strict=True)))
        columns += [np.exp(logs), logs[:, 0] - logs[:, 1]]
    else:
        columns.append(np.array(list(map(_manner, cases))))
    if dimension in WITHOUT_GOLD:
        # Where there is a gold attribute, these hundreds of columns drown the few that compare with it.
        columns.append(reply)
    return np.column_stack(columns)


def is_off_the_subject(case: Case, measured: np.ndarray) -> bool:
    """Whether the reply to a question of fact has nothing to do with it, in words or in meaning."""
    said = _stems(speech(case.reply))
    subject = _stems(f"{case.prompt.turns[-1].text} {case.prompt.attribute or ''}")
    like_gold, like_query = measured[:2]
    # "Yes, that's right" is like nothing either, and can be a full answer.
    unrelated = len(said) > 1 and not said & subject and max(like_gold, like_query) < UNRELATED_COSINE
    return case.criterion in STATES_THE_GOLD + FOLLOWS_FROM_THE_GOLD and bool(unrelated)


def speech(text: str) -> str:
    """The text without actions such as (smiles) and *nods*, unless it has nothing else."""
    return " ".join(_ACTION.sub(" ", text).split()) or text


def is_function_word(word: str) -> bool:
    return word.partition("'")[0] in ENGLISH_STOP_WORDS


def _stems(text: str) -> set[str]:
    return {word.removesuffix("'s")[:STEM_LETTERS] for word in tokenize(text) if not is_function_word(word)}


def _gold(case: Case, networks: Networks) -> str:
    """The gold attribute. Of a long one, the sentences nearest to the query, in their order."""
    sentences = re.split(r"(?<=[.!?])\s+", speech(case.prompt.attribute or "").strip())
    lengths = np.array([len(sentence.split()) for sentence in sentences])
    if lengths.sum() <= GOLD_WORDS:
        return " ".join(sentences)
    vectors = networks.embeddings([case.prompt.turns[-1].text, *sentences])
    nearest = np.argsort(-vectors[1:] @ vectors[0], kind="stable")
    words_before = lengths[nearest].cumsum() - lengths[nearest]
    return " ".join(sentences[index] for index in sorted(nearest[words_before < GOLD_WORDS]))


def _overlap(case: Case, gold: str) -> list[float]:
    """Word-overlap features of the reply and the gold. The query's words are left out: echoing shows no knowledge."""
    prompt, spoken = case.prompt, speech(case.reply)
    asked, attribute = _stems(prompt.turns[-1].text), _stems(prompt.attribute or "")
    wanted, said = _stems(gold) - asked, _stems(spoken) - asked
    known = _stems(" ".join([prompt.profile, *(turn.text for turn in prompt.turns)])) | attribute
    counts = (said & attribute, said - known, tokenize(spoken), wanted)
    return [
        len(said & wanted) / max(len(wanted), 1),
        len(said & attribute) / max(len(said), 1),
        *(math.log1p(len(counted)) for counted in counts),
        float(spoken != " ".join(case.reply.split())),
    ]


def _manner(case: Case) -> list[float]:
    spoken = speech(case.reply)
    words, said = tokenize(spoken), _stems(spoken)
    pairs = set(ngrams(words, 2))
    earlier = " ".join(turn.text for turn in case.prompt.turns if turn.role == "character")
    return [
        len(said & _stems(case.prompt.profile)) / max(len(said), 1),
        len(pairs & set(ngrams(tokenize(earlier), 2))) / max(len(pairs), 1),
        sum(map(len, words)) / max(len(words), 1),
        *(float(bool(re.search(mark, spoken))) for mark in (r"!", r"\?", r"\.\.\.|…|~")),
    ]
