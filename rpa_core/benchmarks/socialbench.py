"""SocialBench: its four files of questions about a dialogue, scored as its authors' scorer does, oddities included."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from rpa_core.benchmarks.benchmark import Average, PublishedBenchmark, RuleScores
from rpa_core.data.downloads import Repository
from rpa_core.data.readers.records import BadRecord, as_objects, as_text, lookup, read_records
from rpa_core.data.reading import Reading, combine
from rpa_core.evaluation.scoring import match_replies, score_row
from rpa_core.types.errors import suggestion
from rpa_core.types.rollouts import Language, Prompt, Turn
from rpa_core.types.rows import ReplyRow, ScoreRow

OPEN_ENDED = "MEM"
CATEGORIES = {
    "Individual-SA-RoleKnowledge": "Know",
    "Individual-SA-RoleStyle": "Sty",
    "Individual-EP-DialogueEmotionDetect": "ED",
    "Individual-EP-SituationUnderstanding": "SU",
    "Individual-EP-HumorSarcasmDetect": "HSD",
    "Individual-MEM": OPEN_ENDED,
    "Individual-MEM-Short": OPEN_ENDED,
    "Individual-MEM-Long": OPEN_ENDED,
    "Group-SAP-Neutral": "Neu",
    "Group-SAP-Positive": "Pos",
    "Group-SAP-Negative": "Neg",
}
"""Each category's column, in the order of the benchmark's own table."""
_GROUP_COLUMNS = ("Neu", "Pos", "Neg")
_LINES_OF_OTHER_PROFILES = 10
# The English dialogues hold Windows-1252 punctuation that was stored as Latin-1 control characters.
_PUNCTUATION = str.maketrans("\x85\x91\x92\x93\x94\x96\x97", "…‘’“”–—")
REPOSITORY = Repository(
    "https://raw.githubusercontent.com/X-PLUG/SocialBench",
    "1287b67034f6c76c4b3b068c51a3a9300f85ee0a",
    "data",
    {
        "self_awareness.json": None,
        "emotional_perception.json": "810ef14f6c6cea706d65db2054fa27de07aa90682b208b4370a03196d2c71e74",
        "conversation_memory.json": None,
        "social_preference.json": None,
    },
    "socialbench",
)
_CHINESE = "\u4e00-\u9fa5"
_PART_OF_A_WORD = rf"[^\WA-D{_CHINESE}]"
_LETTER = re.compile(rf"(?<!{_PART_OF_A_WORD})[A-H](?!{_PART_OF_A_WORD})")
BY_LIKELIHOOD = "_likelihood"


@dataclass(frozen=True)
class _Wording:
    in_role: str
    in_group: str
    open_ended: str
    one_letter: str
    some_letters: str
    others: str


_WORDING: dict[Language, _Wording] = {
    "en": _Wording(
        in_role="Which of these would {name} say next, given what {name} knows and how {name} speaks?",
        in_group="Which of these would {name} say next, given how {name} tends to treat other people?",
        open_ended="Reply to the last message as {name}, using what was said in the conversation.",
        one_letter="Reply with the letter of the best option, and nothing else.",
        some_letters="Reply with the letter of each right option, and nothing else.",
        others="The others in the conversation:",
    ),
    "zh": _Wording(
        in_role="根据{name}的所知和说话方式，{name}接下来会说哪一句？",
        in_group="根据{name}待人处事的倾向，{name}接下来会说哪一句？",
        open_ended="请以{name}的身份，结合对话中提到的内容，回复最后一条消息。",
        one_letter="只回答最合适的一个选项的字母，不要写其他内容。",
        some_letters="只回答所有正确选项的字母，用逗号隔开，不要写其他内容。",
        others="对话中的其他人：",
    ),
}


def read_socialbench(path: Path) -> Reading:
    present, absent = REPOSITORY.find_files(path)
    readings = (read_records(file, partial(_read_record, file.stem)) for file in present)
    return combine(readings, absent=(name.removesuffix(".json") for name in absent))


class SocialBench(PublishedBenchmark):
    title = "SocialBench"
    repository = REPOSITORY
    columns = tuple(dict.fromkeys(CATEGORIES.values()))
    averages = (
        Average("average", columns),
        Average(
            f"average{BY_LIKELIHOOD}", tuple(one + BY_LIKELIHOOD for one in columns if one != OPEN_ENDED), BY_LIKELIHOOD
        ),
    )
    options = ("likelihood",)
    has_dialogues = False
    asks_questions = True

    def read(self, path: Path) -> Reading:
        return read_socialbench(path)

    def score_replies(self, prompts: Sequence[Prompt], replies: Sequence[ReplyRow]) -> RuleScores:
        return RuleScores(score_socialbench(prompts, replies))


def score_socialbench(prompts: Iterable[Prompt], replies: Sequence[ReplyRow]) -> list[ScoreRow]:
    rows = []
    for prompt, reply in match_replies(prompts, replies):
        if prompt.column is None or prompt.column not in CATEGORIES.values() or not prompt.answers:
            raise ValueError(f"{prompt.item} is not a SocialBench item")
        score = (score_keywords if prompt.column == OPEN_ENDED else score_choice)(reply.reply, prompt.answers)
        rows.append(score_row(prompt.column, prompt, reply, score or 0.0, "unparsed" if score is None else "scored"))
    return rows


def find_letters(reply: str) -> list[str]:
    """The capitals A to H that are not part of a word, each once, in order. `ACD` is three letters."""
    letters = []
    previous_end = None
    for letter in _LETTER.finditer(reply):
        # Upstream misses a letter that only Chinese characters divide from the last one found: 选B和D is B.
        if previous_end is None or not re.fullmatch(f"[{_CHINESE}]+", reply[previous_end : letter.start()]):
            letters.append(letter.group())
            previous_end = letter.end()
    return list(dict.fromkeys(letters))


def score_choice(reply: str, answers: Sequence[str]) -> float | None:
    """Score the reply's letters, or None if it has none. One right: is it first? Several: recall, 0 if any is wrong."""
    letters = find_letters(reply)
    if not letters:
        return None
    if len(answers) == 1:
        return float(letters[0] == answers[0])
    return len(letters) / len(set(answers)) if set(letters) <= set(answers) else 0.0


def score_keywords(reply: str, keywords: Sequence[str]) -> float | None:
    """The share of the keywords that the reply holds, in any letter case. None: an empty reply."""
    return sum(keyword.lower() in reply.lower() for keyword in keywords) / len(keywords) if reply else None


def _read_record(stem: str, record: dict[str, Any], position: int) -> Reading:
    column, language = _column(record), _language(record)
    name = _text(lookup(record, "meta.name"), "meta.name")
    choices = {} if column == OPEN_ENDED else _choices(record)
    answers = _answers(record, column)
    prompt = Prompt(
        item=f"{stem}:{position}",
        character=name,
        name=name,
        profile=_profile(record, name, column, _WORDING[language]),
        turns=_turns(record, name),
        language=language,
        column=column,
        question=_question(record, name, column, choices, len(answers) > 1, _WORDING[language]),
        answers=answers,
        choices=tuple(choices),
    )
    warnings = tuple(
        f"the label {answer} is not among its choices ({', '.join(choices)}); it is kept, as upstream keeps it"
        for answer in answers
        if choices and answer not in choices
    )
    stored = [*(turn.get("value") for turn in record["dialogue"]), *(record["choices"].values() if choices else ())]
    repaired = len(prompt.turns) < len(record["dialogue"]) or any(
        isinstance(text, str) and text != text.translate(_PUNCTUATION) for text in stored
    )
    return Reading((prompt,), 1, int(repaired), warnings=warnings)


def _question(
    record: dict[str, Any], name: str, column: str, choices: dict[str, str], several: bool, wording: _Wording
) -> str:
    instruction = _text(record.get("instruction"), "instruction")
    if column == OPEN_ENDED:
        return "\n".join(filter(None, (instruction, wording.open_ended.format(name=name or "Assistant"))))
    if not instruction and name:
        instruction = (wording.in_group if column in _GROUP_COLUMNS else wording.in_role).format(name=name)
    options = (f"{letter}. {text}" for letter, text in choices.items())
    # Every SU item is asked alike, or the wording would give away whether it has one right option.
    how = wording.some_letters if column == "SU" or several else wording.one_letter
    return "\n".join(filter(None, (instruction, *options, how)))


def _column(record: dict[str, Any]) -> str:
    category = _text(lookup(record, "meta.category"), "meta.category")
    if not category:
        raise BadRecord("meta.category: missing or empty")
    if category not in CATEGORIES:
        raise BadRecord(f"meta.category: unknown value '{category}'. {suggestion(category, CATEGORIES)}")
    return CATEGORIES[category]


def _language(record: dict[str, Any]) -> Language:
    stated = _text(lookup(record, "meta.lang"), "meta.lang")
    for language in _WORDING:
        if stated.lower() == language:
            return language
    raise BadRecord(f"meta.lang: expected en or zh, but found '{stated}'")


def _choices(record: dict[str, Any]) -> dict[str, str]:
    choices = record.get("choices")
    if not isinstance(choices, dict) or len(choices) < 2 or not all(map(_is_letter, choices)):
        raise BadRecord("choices: expected at least two options, under the letters A to H")
    texts = {letter: _text(choices[letter], f"choices.{letter}") for letter in sorted(choices)}
    if empty := next((letter for letter, text in texts.items() if not text), None):
        raise BadRecord(f"choices.{empty}: empty")
    return texts


def _answers(record: dict[str, Any], column: str) -> tuple[str, ...]:
    label = record.get("label")
    answers = tuple(_text(answer, "label") for answer in (label if isinstance(label, list) else [label]))
    if not answers or not all(answers):
        raise BadRecord("label: missing or empty")
    if column != OPEN_ENDED and not all(map(_is_letter, answers)):
        raise BadRecord(f"label: expected a list of letters from A to H, but found {list(answers)}")
    return answers


def _turns(record: dict[str, Any], name: str) -> tuple[Turn, ...]:
    turns = []
    for turn in as_objects(record.get("dialogue"), "dialogue"):
        speaker = _text(turn.get("from"), "dialogue.from")
        if not speaker or turn.get("value") is None:
            raise BadRecord("dialogue: every turn needs `from` and `value`")
        is_character = bool(name) and _spelling(speaker) in (_spelling(name), "assistant")
        if text := _text(turn["value"], "dialogue.value"):
            turns.append(Turn("character" if is_character else "user", text, speaker))
    if not turns:
        raise BadRecord("dialogue: every turn is empty")
    return tuple(turns)


def _profile(record: dict[str, Any], name: str, column: str, wording: _Wording) -> str:
    stored = lookup(record, "meta.profile")
    if not isinstance(stored, dict) or not stored:
        return _text(stored or None, "meta.profile")
    profiles = {_text(owner, "meta.profile"): _text(text, "meta.profile") for owner, text in stored.items()}
    own = next((owner for owner in profiles if _spelling(owner) == _spelling(name)), None)
    if own is None:
        raise BadRecord(f"meta.profile: has no entry for meta.name, '{name}'")
    others = [
        f"{owner}: " + "\n".join(list(filter(None, text.split("\n")))[:_LINES_OF_OTHER_PROFILES])
        for owner, text in profiles.items()
        if owner != own and column in _GROUP_COLUMNS
    ]
    return "\n\n".join([profiles[own], wording.others, *others]) if others else profiles[own]


def _spelling(name: str) -> str:
    """Normalize a character's name. Some profiles are filed under a file's name, such as `Ada_Quill.txt`."""
    return re.sub(r"\.(txt|json)$", "", name).replace("_", " ").casefold()


def _is_letter(text: str) -> bool:
    return bool(re.fullmatch("[A-H]", text))


def _text(value: Any, name: str) -> str:
    return as_text(value.translate(_PUNCTUATION) if isinstance(value, str) else value, name)
