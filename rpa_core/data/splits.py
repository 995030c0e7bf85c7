"""Train, validation and held-out splits, by character or by dialogue, and the check that nothing crosses them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import get_args

from rpa_core.config.data import DataSettings
from rpa_core.data.leakage import (
    SHARED_TURNS,
    LeakKey,
    character_key,
    dialogue_of,
    leak_keys,
    with_leak_keys,
)
from rpa_core.data.ordering import balanced_order
from rpa_core.data.source import OWN_FILES, DataSource
from rpa_core.types.errors import UserError
from rpa_core.types.hashing import stable_seed
from rpa_core.types.rollouts import Prompt, Split

SPLITS: tuple[Split, ...] = get_args(Split)
_PUBLISHED_REMEDY = "Use more of the data, or change data.validation, data.heldout or data.seed"
FEW_ITEMS = 30
FEW_DIALOGUES = 10
SHOWN = 5


def split_prompts(
    prompts: Iterable[Prompt], settings: DataSettings, needed: Sequence[Split] = SPLITS, source: DataSource = OWN_FILES
) -> dict[Split, list[Prompt]]:
    """Split the prompts. Pass all of the source's, in all languages: characters are placed before any are left out."""
    everything = list(prompts)
    chosen = source.select(everything, settings)
    if by_dialogue := settings.split_by == "dialogue":
        splits = _split_by_dialogue(chosen, settings)
    else:
        placed, wanted = _split_by_character(everything, settings, source.published), set(map(id, chosen))
        splits = {split: [prompt for prompt in placed[split] if id(prompt) in wanted] for split in SPLITS}
    splits = {split: _without_repeats(members) for split, members in _with_whole_chats(splits).items()}
    if any(prompt.model_written for prompt in chosen):
        splits = _without_synthetic_leaks(splits, by_dialogue=by_dialogue)
    if empty := next((split for split in needed if not splits[split]), None):
        count = len({prompt.character for members in splits.values() for prompt in members})
        remedy = _PUBLISHED_REMEDY if source.published else _remedy(empty, chosen, settings)
        raise UserError(f"the {empty} split is empty (characters in '{settings.language}': {count}). {remedy}")
    return splits


def find_leaks(
    train: Iterable[Prompt], others: Iterable[Prompt], use: str = "training", *, by_dialogue: bool = False
) -> list[str]:
    """One message for each character, profile or dialogue of `others` that training also has."""
    trained: dict[LeakKey, Prompt] = {}
    for prompt, own in with_leak_keys(train, by_dialogue=by_dialogue):
        for trait in own:
            trained.setdefault(trait, prompt)
    leaks: dict[LeakKey, str] = {}
    for prompt, own in with_leak_keys(others, by_dialogue=by_dialogue):
        if shared := next((trait for trait in own if trait in trained), None):
            twin = trained[shared]
            leaks.setdefault(
                shared,
                f"{prompt.item} ({prompt.character or 'no character'}) has the same {shared[0]} "
                f"as the {use} item {twin.item} ({twin.character or 'no character'})",
            )
    return list(leaks.values())


def without_trained_characters(train: Iterable[Prompt], others: Iterable[Prompt]) -> list[Prompt]:
    """Those of `others` that share no leak key with `train`. Famous characters recur between benchmarks."""
    trained = {trait for _, own in with_leak_keys(train) for trait in own}
    return [prompt for prompt in others if trained.isdisjoint(leak_keys(prompt))]


def place_dialogues(prompts: Sequence[Prompt], settings: DataSettings) -> list[Split]:
    """Each prompt's split. Dialogues that share a passage, as a chat and its branch do, go together."""
    groups = _groups(prompts)
    places = {group: prompt.split for prompt, group in zip(prompts, groups, strict=True) if prompt.split}
    firsts: dict[int, Prompt] = {}
    for prompt, group in zip(prompts, groups, strict=True):
        if group not in places:
            firsts.setdefault(group, prompt)
    by_character: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for group, prompt in firsts.items():
        by_character[prompt.character and character_key(prompt)][prompt.item] = group
    for own in by_character.values():
        order = balanced_order((firsts[group] for group in own.values()), settings.seed)
        places.update(zip((own[prompt.item] for prompt in order), _shares(len(order), settings), strict=True))
    return [prompt.split or places[group] for prompt, group in zip(prompts, groups, strict=True)]


def split_warnings(splits: Mapping[Split, Sequence[Prompt]]) -> list[str]:
    heldout, found = splits["heldout"], []
    dialogues = len(set(map(dialogue_of, heldout)))
    if len(heldout) < FEW_ITEMS or dialogues < FEW_DIALOGUES:
        found.append(
            f"Too little is held out to measure any but a large difference (items: {len(heldout)}, dialogues: "
            f"{dialogues}). Aim for {FEW_ITEMS} items from {FEW_DIALOGUES} dialogues: add chats or examples, or raise "
            "data.heldout."
        )
    trained = {prompt.character for prompt in splits["train"]}
    if untrained := sorted({prompt.character for prompts in splits.values() for prompt in prompts} - trained - {""}):
        names = ", ".join(untrained[:SHOWN]) + (f" and {len(untrained) - SHOWN} more" if untrained[SHOWN:] else "")
        found.append(f"Not in training: {names}. `split_by: dialogue` trains each character whose file names no split.")
    return found


def _split_by_character(
    prompts: Sequence[Prompt], settings: DataSettings, published: bool
) -> dict[Split, list[Prompt]]:
    chosen = {character_key(prompt): prompt.split for prompt in prompts if prompt.split}
    drawn = {who: _draw(who, settings) for who in dict.fromkeys(map(character_key, prompts)) if who not in chosen}
    if not published:
        drawn = _fill_empty_splits(drawn, {prompt.split for prompt in prompts if prompt.split}, settings.seed)
    splits: dict[Split, list[Prompt]] = {split: [] for split in SPLITS}
    places = chosen | drawn
    for prompt in prompts:
        splits[prompt.split or places[character_key(prompt)]].append(prompt)
    return _without_duplicate_characters(splits) if published else splits


def _split_by_dialogue(prompts: Sequence[Prompt], settings: DataSettings) -> dict[Split, list[Prompt]]:
    """Split by dialogue. The user's own are placed apart from synthetic ones, so generation cannot move them."""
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
    """Move a character from the fullest split into each empty one, which a handful of characters often leaves."""
    places = dict(drawn)
    for split in SPLITS:
        counts = Counter([*places.values(), *taken])
        spare = [who for who, place in places.items() if counts[place] > 1]
        if not counts[split] and spare:
            places[max(spare, key=lambda who: (counts[places[who]], stable_seed(seed, who)))] = split
    return places


def _without_duplicate_characters(splits: Mapping[Split, list[Prompt]]) -> dict[Split, list[Prompt]]:
    """Drop characters that recur across splits under other names, as in CharacterBench. The evaluated one stays."""
    kept: dict[Split, list[Prompt]] = {}
    evaluated: set[LeakKey] = set()
    for split in reversed(SPLITS):
        found = list(with_leak_keys(splits[split]))
        twins = {prompt.character for prompt, own in found if evaluated.intersection(own)}
        kept[split] = [prompt for prompt in splits[split] if prompt.character not in twins]
        evaluated.update(trait for _, own in found for trait in own)
    return {split: kept[split] for split in SPLITS}


def _with_whole_chats(splits: Mapping[Split, list[Prompt]]) -> dict[Split, list[Prompt]]:
    """Keep each group chat in one split, the evaluated one, since each member reads the others' replies."""
    places = {prompt.dialogue: split for split in SPLITS for prompt in splits[split] if prompt.dialogue}
    return {split: [one for one in splits[split] if places.get(one.dialogue, split) == split] for split in SPLITS}


def _without_repeats(prompts: Sequence[Prompt]) -> list[Prompt]:
    """Drop the items that a chat's branch or backup repeats, which would each count as one more measurement."""
    firsts: dict[object, Prompt] = {}
    for prompt in prompts:
        ending = len(prompt.turns), *(turn.text for turn in prompt.turns[-SHARED_TURNS:])
        key = prompt.character, prompt.profile, ending, prompt.reference, prompt.passed_over
        firsts.setdefault(key if prompt.dialogue and not prompt.model_written else object(), prompt)
    return list(firsts.values())


def _without_synthetic_leaks(splits: Mapping[Split, list[Prompt]], *, by_dialogue: bool) -> dict[Split, list[Prompt]]:
    """Drop each synthetic dialogue that repeats one of another split, since users cannot mend it."""
    owners: dict[LeakKey, Split] = {}
    written: dict[tuple[Split, str], set[LeakKey]] = {}
    for split in reversed(SPLITS):
        for prompt, own in with_leak_keys(splits[split], by_dialogue=by_dialogue):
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


def _shares(count: int, settings: DataSettings) -> list[Split]:
    """A split for each of `count` dialogues. Of very few, training gets one first, then held-out, then validation."""
    heldout = min(max(round(count * settings.heldout), 1), count - 1 - (count > 2))
    validation = min(max(round(count * settings.validation), 1), count - 1 - heldout)
    shares: dict[Split, int] = {"heldout": heldout, "validation": validation, "train": count - heldout - validation}
    return [split for split, share in shares.items() for _ in range(share)]


def _groups(prompts: Sequence[Prompt]) -> list[int]:
    """A number for each prompt, equal for those that a chain of shared passages joins."""
    numbers: dict[str, int] = {}
    owners: dict[LeakKey, int] = {}
    parents: list[int] = []

    def root(number: int) -> int:
        while parents[number] != number:
            parents[number] = parents[parents[number]]
            number = parents[number]
        return number

    for prompt, own in with_leak_keys(prompts, by_dialogue=True):
        if (number := numbers.setdefault(dialogue_of(prompt), len(parents))) == len(parents):
            parents.append(number)
        for trait in own:
            if (owner := owners.setdefault(trait, number)) != number:
                parents[root(number)] = root(owner)
    return [root(numbers[dialogue_of(prompt)]) for prompt in prompts]
