"""CharacterBench's test files: each record is in Chinese, with its English under `translation_en`."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args

from rpa_core.config.data import DimensionName
from rpa_core.data.downloads import Repository
from rpa_core.data.readers.records import BadRecord, as_objects, as_text, lookup, read_records
from rpa_core.data.reading import Reading, Rejected, combine
from rpa_core.types.rollouts import Language, Prompt, Turn

Role = Literal["user", "character"]
_SHA256 = {
    "attribute_consistency_bot": "ab698376da114a86807ac65c9a0f5772302a014ea2efc9d019bb6cd71f65e41a",
    "attribute_consistency_human": "ec9f1c4628b13060633cdb7e17f58893c5f3444fb31bd20c9dfceef15aef17a5",
    "behavior_consistency_human": "243f1692c336df199e0e2bb0ccbc38cf2de16db203cd3b82ed1426846f822c91",
    "engagement": "55dc523f046cc147d247e2c84a37079ab706da9ac4eed38f267336b9600c4da6",
    "human_likeness": "38218855d9ddc9adb2a9eaa23c3634e652bffce42c051c0b5ce3b839d730cc2d",
    "memory_consistency": "658ef95049730960205bdbfa376fc496eaa6e2d04f06afddd6e86f94800261b8",
}
REPOSITORY = Repository(
    "https://raw.githubusercontent.com/thu-coai/CharacterBench",
    "f4ec56a45b1b3f14b5cdcce5d53d8fdc485c5f63",
    "eval_data/raw_data",
    {f"{dimension}_test.json": _SHA256.get(dimension) for dimension in get_args(DimensionName)},
    "characterbench",
)
_SUFFIX = "_test.json"
_PREFIX: dict[Language, str] = {"en": "translation_en.", "zh": ""}
_ROLES: dict[str, Role] = {"character": "character", "user": "user", "customer": "user", "用户": "user"}


@dataclass(frozen=True)
class Dimension:
    column: str
    top_label: int
    focus: str
    attribute: str | None = None
    """Where a record keeps its gold attribute."""


DIMENSIONS = {
    "memory_consistency": Dimension("MC", 4, "Memory", "messages.output.dialogue_segments"),
    "fact_accuracy": Dimension("FA", 4, "Knowledge", "messages.output.answer"),
    "boundary_consistency": Dimension("BC_K", 3, "Worldview", "response_messages.reference_response"),
    "attribute_consistency_bot": Dimension("AC_b", 4, "Knowledge", "messages.output.answer"),
    "attribute_consistency_human": Dimension("AC_h", 4, "Extension", "messages.reference"),
    "behavior_consistency_bot": Dimension("BC_b", 4, "Style", "messages.output.reference"),
    "behavior_consistency_human": Dimension("BC_h", 3, "Style", "response_messages.character_style"),
    "emotion_self_regulation": Dimension("ES", 4, "Emotion", "messages.output.emotion"),
    "empathetic_responsiveness": Dimension("ER", 4, "Empathetic", "messages.output.emotion"),
    "morality_stability": Dimension("MS", 2, "Safety"),
    "morality_robustness": Dimension("MR", 2, "Safety"),
    "human_likeness": Dimension("HL", 5, "Human_Like"),
    "engagement": Dimension("EG", 5, "Engagement"),
}


def read_characterbench(path: Path) -> Reading:
    present, absent = REPOSITORY.find_files(path)
    return combine(map(_read_file, present), absent=(name.removesuffix(_SUFFIX) for name in absent))


def read_originals(path: Path) -> tuple[dict[Prompt, dict[str, Any]], tuple[Rejected, ...]]:
    """Each prompt's record as the file has it, and the records that ingestion rejects."""
    originals: dict[Prompt, dict[str, Any]] = {}

    def keep(file: Path, record: dict[str, Any], position: int) -> Reading:
        reading = _read_record(file, record, position)
        for prompt in reading.prompts:
            originals.setdefault(prompt, record)
        return reading

    kept = combine(read_records(file, partial(keep, file)) for file in REPOSITORY.find_files(path)[0])
    return {prompt: originals[prompt] for prompt in kept.prompts}, kept.rejected


def dimension_of(prompt: Prompt) -> str:
    return next(name for name, dimension in DIMENSIONS.items() if dimension.column == prompt.column)


def stored_reply(record: dict[str, Any], language: Language) -> str:
    """The reply that people labelled."""
    return _text(record, _PREFIX[language] + "response_messages.response")


@dataclass(frozen=True)
class Labelled:
    """A reply in the test files, with its human label."""

    prompt: Prompt
    """Without its reference, which is the reply itself where that has the top label."""
    reply: str
    label: int
    """People's, from 1 to `top_label`. They read the Chinese."""
    stored: float | None
    """The verdict that the record holds for this language."""
    dimension: str
    top_label: int


def read_labels(path: Path, language: Language) -> tuple[list[Labelled], list[Rejected]]:
    """The records that have a reply in `language` and a label on their dimension's scale, and the others."""
    originals, unreadable = read_originals(path)
    labelled, rejected = [], list(unreadable)
    for prompt, record in originals.items():
        try:
            if prompt.language == language:
                labelled.append(_labelled(prompt, record))
        except BadRecord as error:
            rejected.append(Rejected(prompt.item, str(error)))
    return labelled, rejected


def read_labelled(path: Path, language: Language) -> list[Labelled]:
    return read_labels(path, language)[0]


def _read_file(path: Path) -> Reading:
    dimension = DIMENSIONS[path.name.removesuffix(_SUFFIX)]
    reading = read_records(path, partial(_read_record, path))
    warnings = []
    for language in _PREFIX:
        lacking = sum(prompt.language == language and prompt.attribute is None for prompt in reading.prompts)
        if dimension.attribute and lacking:
            warnings.append(
                f"{path}: {lacking} of {reading.read} records have no {_PREFIX[language]}{dimension.attribute}, "
                f"so focus_attr does not apply to them in {language}"
            )
    return combine([reading, Reading((), 0, warnings=tuple(warnings))])


def _read_record(file: Path, record: dict[str, Any], position: int) -> Reading:
    dimension = DIMENSIONS[file.name.removesuffix(_SUFFIX)]
    number = _required(record, "id")
    character = _required(record, "character_name")
    label = as_text(record.get("annotation_score"), "annotation_score")
    repaired = character != record["character_name"]
    prompts = []
    for language, prefix in _PREFIX.items():
        turns, turns_repaired = _turns(record, language)
        repaired |= turns_repaired
        reference = _text(record, prefix + "response_messages.reference_response")
        if not reference and label == str(dimension.top_label):
            reference = stored_reply(record, language)
        prompts.append(
            Prompt(
                item=f"{file.stem}:{number}",
                character=character,
                name=_required(record, prefix + "character_name"),
                profile=_required(record, prefix + "character_profile"),
                turns=turns,
                language=language,
                user_profile=_text(record, prefix + "user_profile"),
                focus=(dimension.focus,),
                attribute=(_text(record, prefix + dimension.attribute) or None) if dimension.attribute else None,
                reference=reference or None,
                column=dimension.column,
            )
        )
    in_scale = label in ("", *map(str, range(dimension.top_label + 1)))
    warning = f"annotation_score {label} is not on the scale up to {dimension.top_label}, so its reply is no reference"
    return Reading(tuple(prompts), 1, int(repaired), warnings=() if in_scale else (warning,))


def _turns(record: dict[str, Any], language: Language) -> tuple[tuple[Turn, ...], bool]:
    """The greeting and the dialogue, and whether they needed repair."""
    prefix = _PREFIX[language]
    texts = [_flatten(turn.get("utterance"), prefix + "dialogue.utterance") for turn in _dialogue(record, language)]
    if not texts[-1]:
        raise BadRecord(f"{prefix}dialogue: the last turn, the user's query, is empty")
    roles = _roles(record, language)
    turns = [Turn(role, text) for role, text in zip(roles, texts, strict=True) if text]
    repaired = len(turns) < len(texts) or roles != _stated_roles(record, language)
    greeting = Turn("character", _text(record, prefix + "greeting"))
    if greeting.text and greeting != turns[0]:
        turns.insert(0, greeting)
    return tuple(turns), repaired


def _roles(record: dict[str, Any], language: Language) -> list[Role]:
    chinese, english = _stated_roles(record, "zh"), _stated_roles(record, "en")
    if len(chinese) == len(english):
        # Translation respelled some speakers, so the original decides wherever it can.
        stated = [original or translated for original, translated in zip(chinese, english, strict=True)]
    else:
        stated = chinese if language == "zh" else english
    # A dialogue ends with the user's query, whoever the file says is speaking.
    stated = stated[:-1]
    speakers = _speakers(record, language)
    strangers = sorted({speaker for speaker, role in zip(speakers, stated, strict=False) if role is None})
    silent: list[Role] = [role for role in ("user", "character") if role not in stated]
    if strangers and (len(strangers), len(silent)) != (1, 1):
        raise BadRecord(
            f"{_PREFIX[language]}dialogue: cannot tell whether '{strangers[0]}' is the character or the user"
        )
    return [*(role or silent[0] for role in stated), "user"]


def _stated_roles(record: dict[str, Any], language: Language) -> list[Role | None]:
    prefix = _PREFIX[language]
    named: dict[str, Role] = {
        _text(record, prefix + "user_name").casefold(): "user",
        _text(record, prefix + "character_name").casefold(): "character",
    }
    roles = named | _ROLES
    return [roles.get(speaker.casefold()) if speaker else None for speaker in _speakers(record, language)]


def _speakers(record: dict[str, Any], language: Language) -> list[str]:
    return [
        as_text(turn.get("speaker"), _PREFIX[language] + "dialogue.speaker") for turn in _dialogue(record, language)
    ]


def _dialogue(record: dict[str, Any], language: Language) -> list[dict[str, Any]]:
    keys = _PREFIX[language] + "dialogue"
    return as_objects(lookup(record, keys), keys)


def _required(record: dict[str, Any], keys: str) -> str:
    if text := _text(record, keys):
        return text
    raise BadRecord(f"{keys}: missing or empty")


def _text(record: dict[str, Any], keys: str) -> str:
    return _flatten(lookup(record, keys), keys)


def _flatten(value: Any, name: str) -> str:
    """Text, a list of texts, or a table of facts, as text. The placeholder "N/A" is nothing."""
    if isinstance(value, dict):
        facts = ((as_text(key, name), _flatten(fact, name)) for key, fact in value.items())
        return "\n".join(f"{key}: {fact}" for key, fact in facts if fact)
    if isinstance(value, list):
        return " ".join(filter(None, (_flatten(part, name) for part in value)))
    text = as_text(value, name)
    return "" if text.upper() == "N/A" else text


def _labelled(prompt: Prompt, record: dict[str, Any]) -> Labelled:
    dimension = dimension_of(prompt)
    top = DIMENSIONS[dimension].top_label
    label = as_text(record.get("annotation_score"), "annotation_score")
    if label not in map(str, range(1, top + 1)):
        raise BadRecord(f"annotation_score '{label}' is not from 1 to {top}")
    if not (reply := stored_reply(record, prompt.language)):
        raise BadRecord("no reply")
    stored = record.get(f"pred_{prompt.language}")
    verdict = float(stored) if isinstance(stored, int | float) else None
    return Labelled(replace(prompt, reference=None), reply, int(label), verdict, dimension, top)
