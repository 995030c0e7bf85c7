"""Planning synthetic dialogues from a card. Each one's topic is fixed here, before any model writes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import yaml

from rpa_core.config.data import DataSettings
from rpa_core.data.card import Card
from rpa_core.data.vocabulary import content_words
from rpa_core.types.hashing import stable_seed
from rpa_core.types.rollouts import Language, Prompt, Split
from rpa_core.types.words import sentences

FOCUS: Mapping[str, tuple[str, ...]] = {"facts": ("Knowledge",), "chat": ()}
"""Each kind of dialogue, and its gold focus."""
FACT_WORDS = range(3, 40)
"""The content words of a sentence that can be asked about."""


@dataclass(frozen=True)
class Script:
    """The plan of one synthetic dialogue: its card, kind, topic and split."""

    card: Card
    kind: str
    number: int
    topic: str
    split: Split | None

    @property
    def id(self) -> str:
        return f"model-written/{self.card.name}/{self.kind}/{self.number}"

    def text(self, part: str) -> str:
        template = wording(self.card.language)["kinds"][self.kind][part]
        last_word = "".join(content_words(self.topic)[-1:])
        return template.format(topic=self.topic, last_word=last_word, name=self.card.called)


@cache
def wording(language: Language) -> dict[str, Any]:
    return yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())[language]


def kind_of(prompt: Prompt) -> str | None:
    return prompt.dialogue.split("/")[-2] if prompt.model_written else None


def scripts(cards: Sequence[Card], count: int, data: DataSettings) -> Iterator[Script]:
    """Plan `count` dialogues of each kind a card. Split by dialogue, a topic stays in one split, so none leaks."""
    for card in cards:
        for kind in FOCUS:
            topics = _shuffled(_topics(card, kind), data.seed)
            pools = _shared_out(topics, data) if data.split_by == "dialogue" else {card.split: topics}
            in_every_split = data.split_by == "dialogue" and not card.split
            numbers = _shared_out(range(count), data) if in_every_split else {card.split: range(count)}
            for split, own in numbers.items():
                pool = islice(cycle(_shuffled(pools[split], data.seed, card.name)), len(own))
                for number, topic in zip(own, pool, strict=False):
                    yield Script(card, kind, number, topic, split)


def _topics(card: Card, kind: str) -> list[str]:
    if kind == "facts":
        found = dict.fromkeys(sentences(card.profile))
        return [sentence for sentence in found if len(content_words(sentence)) in FACT_WORDS]
    return wording(card.language)["kinds"][kind]["topics"]


def _shuffled(topics: Sequence[str], *seed: object) -> list[str]:
    return sorted(topics, key=lambda topic: stable_seed(*seed, topic))


def _shared_out(things: Sequence[Any], data: DataSettings) -> dict[Split | None, Sequence[Any]]:
    """Divide things among the splits. With fewer than three, training gets them all."""
    if len(things) < 3:
        return {"heldout": (), "validation": (), "train": things}
    heldout = min(max(round(len(things) * data.heldout), 1), len(things) - 2)
    evaluated = min(heldout + max(round(len(things) * data.validation), 1), len(things) - 1)
    return {"heldout": things[:heldout], "validation": things[heldout:evaluated], "train": things[evaluated:]}
