"""The characters of each split, from whose cards its probes are made."""

from collections.abc import Iterable, Mapping, Sequence

from rpa_core.characters.facts import facts_of
from rpa_core.config.data import DataSettings
from rpa_core.datasets.notices import some
from rpa_core.datasets.ordering import stable_seed
from rpa_core.datasets.reading import Reading
from rpa_core.datasets.splits import SPLITS, split_prompts
from rpa_core.errors import UserError
from rpa_core.rollouts import Prompt, Split


def characters_of(prompts: Iterable[Prompt]) -> list[Prompt]:
    """Each named character once, with no dialogue. Lore lengthens some of its profiles, so it has the shortest."""
    cast: dict[str, Prompt] = {}
    for prompt in sorted(prompts, key=lambda prompt: (prompt.character, len(prompt.profile), prompt.profile)):
        if prompt.character and prompt.name:
            cast.setdefault(
                prompt.character, Prompt("", prompt.character, prompt.name, prompt.profile, (), prompt.language)
            )
    return sorted(cast.values(), key=lambda character: stable_seed(character.character))


def split_cast(
    data: Reading, splits: Mapping[Split, Sequence[Prompt]], settings: DataSettings, *, trains: bool
) -> dict[Split, list[Prompt]]:
    """A character is where its dialogues are, or else where its name puts it. By dialogue, it is everywhere."""
    cards = [card.prompt(card.name) for card in data.cards if card.language == settings.language and card.profile]
    spoken = {prompt.character for prompt in data.prompts}
    silent = [card for card in cards if card.character not in spoken]
    if settings.split_by == "dialogue":
        everyone = [*silent, *(prompt for prompts in splits.values() for prompt in prompts)]
        members = {
            split: [one for one in everyone if one.split in (None, split) or one.model_written] for split in SPLITS
        }
    else:
        placed = split_prompts(silent, settings, needed=()) if silent else {}
        members = {split: [*splits[split], *placed.get(split, ())] for split in SPLITS}
    casts = {}
    for split, own in members.items():
        names = {prompt.character for prompt in own}
        casts[split] = characters_of([*own, *(card for card in cards if card.character in names)])
        if not casts[split] and (trains or split == "heldout"):
            remedy = "Add a card, or set `split_by: dialogue` to probe every character in every split"
            raise UserError(f"probes need a named character in the {split} split, which has none. {remedy}")
    return casts


def about_facts(casts: Mapping[Split, Sequence[Prompt]]) -> list[str]:
    """A warning, if some cards have no sentence that can be asked about."""
    everyone = (one for cast in casts.values() for one in cast)
    names = sorted({one.name for one in everyone if not facts_of(one.name, one.profile, one.language)})
    cause = "No sentence of these cards states a fact to ask about, so they get only the other probes"
    return [f"{cause}: {some(names)}."] if names else []
