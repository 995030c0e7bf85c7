"""Train, validation and held-out splits, and the check that nothing crosses them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import get_args

from rpa_core.config.data import DataSettings
from rpa_core.datasets.dialogue_splits import place_dialogues
from rpa_core.datasets.ordering import stable_seed
from rpa_core.datasets.source import OWN_FILES, DataSource
from rpa_core.datasets.traits import DISTINCTIVE_BYTES as DISTINCTIVE_BYTES
from rpa_core.datasets.traits import SHARED_TURNS, Trait, dialogue_of, identity, traits, with_traits
from rpa_core.errors import UserError
from rpa_core.rollouts import Prompt, Split

SPLITS: tuple[Split, ...] = get_args(Split)
_PUBLISHED_REMEDY = "Use more of the data, or change data.validation, data.heldout or data.seed"


def split_prompts(
    prompts: Iterable[Prompt], settings: DataSettings, needed: Sequence[Split] = SPLITS, source: DataSource = OWN_FILES
) -> dict[Split, list[Prompt]]:
    """Give every prompt of the source, in all languages: characters are placed before any are left out."""
    everything = list(prompts)
    chosen = source.select(everything, settings)
    if by_dialogue := settings.split_by == "dialogue":
        splits = _place_dialogues(chosen, settings)
    else:
        placed, wanted = _place(everything, settings, source.published), set(map(id, chosen))
        splits = {split: [prompt for prompt in placed[split] if id(prompt) in wanted] for split in SPLITS}
    splits = {split: _without_repeats(members) for split, members in _with_whole_chats(splits).items()}
    if any(prompt.model_written for prompt in chosen):
        splits = _without_written_leaks(splits, by_dialogue=by_dialogue)
    if empty := next((split for split in needed if not splits[split]), None):
        count = len({prompt.character for members in splits.values() for prompt in members})
        remedy = _PUBLISHED_REMEDY if source.published else _remedy(empty, chosen, settings)
        raise UserError(f"the {empty} split is empty (characters in '{settings.language}': {count}). {remedy}")
    return splits


def find_leaks(
    train: Iterable[Prompt], others: Iterable[Prompt], use: str = "training", *, by_dialogue: bool = False
) -> list[str]:
    """One message for each character, profile or dialogue of `others` that training also has."""
    trained: dict[Trait, Prompt] = {}
    for prompt, own in with_traits(train, by_dialogue=by_dialogue):
        for trait in own:
            trained.setdefault(trait, prompt)
    leaks: dict[Trait, str] = {}
    for prompt, own in with_traits(others, by_dialogue=by_dialogue):
        if shared := next((trait for trait in own if trait in trained), None):
            twin = trained[shared]
            leaks.setdefault(
                shared,
                f"{prompt.item} ({prompt.character or 'no character'}) has the same {shared[0]} "
                f"as the {use} item {twin.item} ({twin.character or 'no character'})",
            )
    return list(leaks.values())


def unseen(train: Iterable[Prompt], others: Iterable[Prompt]) -> list[Prompt]:
    """Those of `others` that training lacks. Famous characters recur between benchmarks, which users cannot mend."""
    trained = {trait for _, own in with_traits(train) for trait in own}
    return [prompt for prompt in others if trained.isdisjoint(traits(prompt))]


def _place(prompts: Sequence[Prompt], settings: DataSettings, published: bool) -> dict[Split, list[Prompt]]:
    chosen = {identity(prompt): prompt.split for prompt in prompts if prompt.split}
    drawn = {who: _draw(who, settings) for who in dict.fromkeys(map(identity, prompts)) if who not in chosen}
    if not published:
        drawn = _fill_empty_splits(drawn, {prompt.split for prompt in prompts if prompt.split}, settings.seed)
    splits: dict[Split, list[Prompt]] = {split: [] for split in SPLITS}
    places = chosen | drawn
    for prompt in prompts:
        splits[prompt.split or places[identity(prompt)]].append(prompt)
    return _without_twins(splits) if published else splits


def _place_dialogues(prompts: Sequence[Prompt], settings: DataSettings) -> dict[Split, list[Prompt]]:
    """The user's own are placed apart from the written ones, so that what is held out is known before any writing."""
    splits: dict[Split, list[Prompt]] = {split: [] for split in SPLITS}
    for written in (False, True):
        part = [prompt for prompt in prompts if prompt.model_written == written]
        for prompt, split in zip(part, place_dialogues(part, settings), strict=True):
            splits[split].append(prompt)
    return splits


def _draw(who: str, settings: DataSettings) -> Split:
    point = stable_seed("split", settings.seed, who) / 2**63
    if point < settings.heldout:
        return "heldout"
    return "validation" if point < settings.heldout + settings.validation else "train"


def _fill_empty_splits(drawn: Mapping[str, Split], taken: set[Split], seed: int) -> dict[str, Split]:
    """Among a handful of characters the draw often misses a split, which then takes one from the fullest."""
    places = dict(drawn)
    for split in SPLITS:
        counts = Counter([*places.values(), *taken])
        spare = [who for who, place in places.items() if counts[place] > 1]
        if not counts[split] and spare:
            places[max(spare, key=lambda who: (counts[places[who]], stable_seed(seed, who)))] = split
    return places


def _without_twins(splits: Mapping[Split, list[Prompt]]) -> dict[Split, list[Prompt]]:
    """CharacterBench has some characters under several names, which users cannot mend. The evaluated name stays."""
    kept: dict[Split, list[Prompt]] = {}
    evaluated: set[Trait] = set()
    for split in reversed(SPLITS):
        found = list(with_traits(splits[split]))
        twins = {prompt.character for prompt, own in found if evaluated.intersection(own)}
        kept[split] = [prompt for prompt in splits[split] if prompt.character not in twins]
        evaluated.update(trait for _, own in found for trait in own)
    return {split: kept[split] for split in SPLITS}


def _with_whole_chats(splits: Mapping[Split, list[Prompt]]) -> dict[Split, list[Prompt]]:
    """Each member of a group chat reads the others' replies. Of their splits, the evaluated one keeps the chat."""
    places = {prompt.dialogue: split for split in SPLITS for prompt in splits[split] if prompt.dialogue}
    return {split: [one for one in splits[split] if places.get(one.dialogue, split) == split] for split in SPLITS}


def _without_repeats(prompts: Sequence[Prompt]) -> list[Prompt]:
    """A chat's branch or backup repeats its items, and each would count as one more measurement."""
    firsts: dict[object, Prompt] = {}
    for prompt in prompts:
        ending = len(prompt.turns), *(turn.text for turn in prompt.turns[-SHARED_TURNS:])
        key = prompt.character, prompt.profile, ending, prompt.reference, prompt.passed_over
        firsts.setdefault(key if prompt.dialogue and not prompt.model_written else object(), prompt)
    return list(firsts.values())


def _without_written_leaks(splits: Mapping[Split, list[Prompt]], *, by_dialogue: bool) -> dict[Split, list[Prompt]]:
    """Users cannot mend what a model wrote, so a written dialogue that repeats one of another split is left out."""
    owners: dict[Trait, Split] = {}
    written: dict[tuple[Split, str], set[Trait]] = {}
    for split in reversed(SPLITS):
        for prompt, own in with_traits(splits[split], by_dialogue=by_dialogue):
            if prompt.model_written:
                written.setdefault((split, dialogue_of(prompt)), set()).update(own)
            else:
                owners.update(dict.fromkeys(own, split))
    leaking = set()
    for (split, dialogue), shared in written.items():
        if any(owners.get(trait, split) != split for trait in shared):
            leaking.add((split, dialogue))
        else:
            owners.update(dict.fromkeys(shared, split))
    return {split: [one for one in splits[split] if (split, dialogue_of(one)) not in leaking] for split in SPLITS}


def _remedy(empty: Split, prompts: Sequence[Prompt], settings: DataSettings) -> str:
    if settings.split_by == "dialogue":
        return (
            "That is too little to train and to measure: a character needs three different chats or example "
            "dialogues, one for each split, and no `split` in its file. Add some, or have them written (`characters:`)"
        )
    remedy = f"Each of the three splits needs a character of its own: add one with `split: {empty}` in its file"
    has_chats = any(prompt.dialogue for prompt in prompts)
    return f"{remedy}, or set `split_by: dialogue` to train them all" if has_chats else remedy
