"""Chooses the settings of the study that `rpa init` writes, from a user's data and machine."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from rpa_core.characters.probes import about_facts
from rpa_core.config.data import DataSettings
from rpa_core.data.ordering import preferences
from rpa_core.data.readers.folder import Cast
from rpa_core.data.splits import SPLITS, split_prompts, split_warnings
from rpa_core.types.errors import UserError
from rpa_core.types.rollouts import Language

SMOL, QWEN = "HuggingFaceTB/SmolLM2-{}-Instruct", "Qwen/Qwen2.5-{}-Instruct"
CPU_MODELS = {"en": (SMOL.format("135M"), SMOL.format("360M")), "zh": (QWEN.format("0.5B"), QWEN.format("0.5B"))}
"""The model to train, and its teacher. SmolLM2 has no Chinese."""
SMALL_GPU_MODELS = {"en": (SMOL.format("360M"), SMOL.format("1.7B")), "zh": (QWEN.format("0.5B"), QWEN.format("1.5B"))}
LARGE_GPU_MODELS = (QWEN.format("1.5B"), QWEN.format("7B"))
LARGE_GIGABYTES = 22
VALIDATION, HELDOUT = 0.15, 0.3
FEWEST_DIALOGUES, MOST_DIALOGUES, CPU_DIALOGUES = 3, 16, 48
"""Dialogues of each kind: the limits for one card, and the total for all the cards on a CPU."""
CHAT_TOKENS, BYTES_A_TOKEN = 512, 3
ENOUGH_HELD_OUT, ENOUGH_REPLIES, ENOUGH_PAIRS = 15, 100, 8
MOST_CARDS_ON_A_CPU = 30


@dataclass(frozen=True)
class Draft:
    """The values of `templates/study.yaml.j2`."""

    gpu: bool
    model: str
    teacher: str | None
    """None without a card, since there is then nothing to write dialogues or make probes from."""
    data: DataSettings
    dialogues: int
    long_data: bool
    """Whether a CPU needs limits on how much of it is used."""
    prompt_tokens: int
    """That limit on a prompt: the longest card, and some of its chat."""
    methods: list[str]
    warnings: list[str]


def draft_study(cast: Cast, gigabytes: float | None) -> Draft:
    """Choose a first study's settings for these cards and chats. `gigabytes` is the GPU's memory, or None on a CPU."""
    gpu = gigabytes is not None
    languages = Counter(own.language for own in cast.cards or cast.prompts)
    if not languages:
        causes = (f"{one.where}: {one.reason}" for one in cast.rejected[:1])
        raise UserError("\n".join(["no card or chat could be read, so no study is written", *causes]))
    language = languages.most_common(1)[0][0]
    data = DataSettings(source=".", language=language, split_by="dialogue", validation=VALIDATION, heldout=HELDOUT)
    cards = [card for card in cast.cards if card.language == language]
    is_used = any(prompt.language == language for prompt in cast.prompts)
    splits = split_prompts(cast.prompts, data, needed=()) if is_used else {split: [] for split in SPLITS}
    if not cards and not all(splits.values()):
        # Without cards no dialogues can be written, but characters of one chat each can be held out whole.
        data = data.model_copy(update={"split_by": "character"})
        splits = split_prompts(cast.prompts, data, needed=())
    replies = Counter(prompt.character for prompt in splits["train"] if prompt.reference)
    if not cards and not (replies and all(splits.values())):
        raise UserError(
            "this is too little to train on and to measure, so no study is written. Add a character's card, or have "
            "at least three chats with one character: one each for training, for validation and to hold out."
        )
    # A teacher adds little to plenty of real chats, as long as they leave no character out.
    has_plenty = replies.total() >= ENOUGH_REPLIES and len(splits["heldout"]) >= ENOUGH_HELD_OUT
    writes = bool(cards) and not (has_plenty and splits["validation"] and all(replies[card.name] for card in cards))
    pairs = len(preferences(splits["train"]))
    model, teacher = _models(language, gigabytes)
    warnings = [] if writes else split_warnings(splits)
    if writes and (own := sum(bool(prompt.reference) for prompt in splits["heldout"])) < ENOUGH_HELD_OUT:
        warnings.append(
            f"Few of the characters' own replies are held out ({own}), so their voice is hardly measured. "
            "The probes need none. Chats, or more example dialogues, would help."
        )
    if pairs < ENOUGH_PAIRS and preferences(cast.prompts):
        warnings.append(f"DPO is left out: it needs {ENOUGH_PAIRS} pairs in the training split, which has {pairs}.")
    if len(languages) > 1:
        warnings.append(f"A study has one language. This one uses what is in '{language}', and leaves out the rest.")
    return Draft(
        gpu,
        model,
        teacher if cards else None,
        data,
        _dialogues(len(cards), gpu) if writes else 0,
        long_data=not gpu and replies.total() >= ENOUGH_REPLIES,
        prompt_tokens=CHAT_TOKENS + max((len(card.profile.encode()) for card in cards), default=0) // BYTES_A_TOKEN,
        methods=["sft", *["dpo"] * (pairs >= ENOUGH_PAIRS), *["moa"] * bool(cards)],
        warnings=[
            *warnings,
            *_about_the_cards(len(cards), gpu),
            *about_facts({"train": [card.prompt("") for card in cards]}),
        ],
    )


def _models(language: Language, gigabytes: float | None) -> tuple[str, str]:
    if gigabytes is None:
        return CPU_MODELS[language]
    return LARGE_GPU_MODELS if gigabytes >= LARGE_GIGABYTES else SMALL_GPU_MODELS[language]


def _dialogues(cards: int, gpu: bool) -> int:
    """How many dialogues of each kind a card gets. Fewer cards get more each, so SFT has enough beside its probes."""
    return MOST_DIALOGUES if gpu else min(max(CPU_DIALOGUES // cards, FEWEST_DIALOGUES), MOST_DIALOGUES)


def _about_the_cards(cards: int, gpu: bool) -> Iterator[str]:
    if not cards:
        yield "With no card there are no probes, so the study has no RL, and measures overlap with held-out replies."
    if cards > MOST_CARDS_ON_A_CPU and not gpu:
        yield f"Models write for each card, which takes minutes on a CPU, and there are {cards}. Begin with a few."
