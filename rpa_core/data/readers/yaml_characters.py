"""Characters written in YAML, one a file: the starter data, and users' own."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, ValidationError, model_validator

from rpa_core.config.loader.validation import problems, validate
from rpa_core.config.loader.yaml_file import TextLoader, read_yaml
from rpa_core.config.settings import Settings
from rpa_core.data.reading import Reading, Rejected
from rpa_core.types.errors import suggestion
from rpa_core.types.output_format import BOX, END_THINK, FOCUS_LABELS, THINK
from rpa_core.types.rollouts import Language, Prompt, Split, Turn

MAX_MEGABYTES = 5


def _known_label(label: str) -> str:
    if label not in FOCUS_LABELS:
        raise ValueError(f"unknown label '{label}'. {suggestion(label, FOCUS_LABELS)}")
    return label


def _without_form(text: str) -> str:
    for tag in (THINK, END_THINK, BOX, "<focus>", "<focus_attr>"):
        if tag in text:
            raise ValueError(f"holds {tag}; write the plain text, and the form is put around it")
    return text


def _as_list(value: Any) -> Any:
    return [] if value is None else value if isinstance(value, list) else [value]


_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_Gold = Annotated[str, StringConstraints(strip_whitespace=True), AfterValidator(_without_form)]


class _Turn(Settings):
    user: _Text | None = None
    character: _Text | None = None

    @model_validator(mode="after")
    def _one_speaker(self) -> Self:
        if len(self.model_fields_set) != 1:
            raise ValueError("a turn is either `- user: text` or `- character: text`; start each with its own dash")
        if not (self.user or self.character):
            raise ValueError("the turn is empty. Put text that starts with # in quotes")
        return self

    def turn(self) -> Turn:
        return Turn("user", self.user) if self.user else Turn("character", self.character or "")


def _ends_with_user(turns: tuple[_Turn, ...]) -> tuple[_Turn, ...]:
    if not turns[-1].user:
        raise ValueError("the last turn must be the user's; the character's answer to it goes under `reply`")
    return turns


class _Dialogue(Settings):
    focus: Annotated[tuple[Annotated[_Text, AfterValidator(_known_label)], ...], BeforeValidator(_as_list)] = ()
    turns: Annotated[tuple[_Turn, ...], Field(min_length=1), AfterValidator(_ends_with_user)]
    attribute: _Gold | None = None
    reply: _Gold | None = None


class _Character(Settings):
    name: _Text
    split: Split | None = None
    language: Language = "en"
    profile: _Text
    dialogues: tuple[Any, ...] = Field(min_length=1)
    """Validated one by one, so that a bad one does not take the others with it."""


def read_character_file(path: Path, stem: str) -> Reading:
    """Read a YAML character's dialogues as prompts. `stem` starts each item's id."""
    file = read_yaml(path, MAX_MEGABYTES, TextLoader)
    character = validate(file, _Character)
    prompts, rejected = [], []
    for position, values in enumerate(character.dialogues):
        try:
            prompts.append(_prompt(f"{stem}:{position}", character, _Dialogue.model_validate(values)))
        except ValidationError as error:
            first, *rest = [
                (file.place("dialogues", position, *problem.keys), problem.cause)
                for problem in problems(error, _Dialogue)
            ]
            rejected.append(Rejected(first[0], "\n".join([first[1], *(": ".join(problem) for problem in rest)])))
    warnings = [
        f"{file.place(*keys)}: everything from # on is read as a comment; put the text in quotes to keep it"
        for keys in file.commented
        if keys[-1] in ("name", "profile", "user", "character", "attribute", "reply")
    ]
    if lacking := sum(prompt.reference is None for prompt in prompts):
        warnings.append(f"{path}: {lacking} of {len(prompts)} dialogues have no reply, so no style reward applies")
    return Reading(tuple(prompts), len(prompts), rejected=tuple(rejected), warnings=tuple(warnings))


def _prompt(item: str, character: _Character, dialogue: _Dialogue) -> Prompt:
    return Prompt(
        item=item,
        character=character.name,
        name=character.name,
        profile=character.profile,
        turns=tuple(turn.turn() for turn in dialogue.turns),
        language=character.language,
        focus=tuple(dict.fromkeys(dialogue.focus)),
        attribute=dialogue.attribute or None,
        reference=dialogue.reply or None,
        split=character.split,
    )
