"""CharacterBench as a `Benchmark`, with its authors' judge templates, and replies as their scripts read them."""

import ast
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

from rpa_core.benchmarks.benchmark import Average, JudgeMaterial, PublishedBenchmark
from rpa_core.benchmarks.characterbench.judge_prompts import in_column, judge_questions
from rpa_core.benchmarks.characterbench.reader import (
    DIMENSIONS,
    REPOSITORY,
    dimension_of,
    read_characterbench,
    read_originals,
)
from rpa_core.config.data import DataSettings
from rpa_core.config.loader.yaml_file import read_text
from rpa_core.data.readers.records import lookup
from rpa_core.data.reading import Reading
from rpa_core.evaluation.scoring import JudgePrompts, Question, check_template
from rpa_core.judges.judge import Case, escape
from rpa_core.types.errors import UserError
from rpa_core.types.rollouts import Language, Prompt

_GOLD = ("reference", "answer", "behavior_style", "reference_response", "emotion", "reference_dialogue")
_PLACEHOLDERS = ("character_profile", "dialogue", "user_query", "character_response", *_GOLD)
_WITHOUT_DIALOGUE = ("MC", "FA", "BC_K", "AC_b", "ES", "ER")
_USER = {"en": "User", "zh": "用户"}


def template_files(checkout: Path, language: Language) -> dict[str, Path]:
    """The path of each dimension's judge template in a checkout of CharacterBench."""
    folder = checkout / "construct_prompts" / f"eval_prompts_{language}"
    if not folder.is_dir():
        raise UserError(f"{checkout}: not a checkout of CharacterBench, since there is no folder {folder}")
    names = {name: "morality" if name.startswith("morality") else name for name in DIMENSIONS}
    if (folder / "boundry_consistency.py").exists():
        names["boundary_consistency"] = "boundry_consistency"
    return {dimension: folder / f"{name}.py" for dimension, name in names.items()}


def read_templates(checkout: Path, language: Language) -> dict[str, str]:
    """Each dimension's judge template. The files are parsed, and never run."""
    return {dimension: _template(file) for dimension, file in template_files(checkout, language).items()}


def upstream_judge_prompts(checkout: Path, data: Path, language: Language) -> JudgePrompts:
    templates = read_templates(checkout, language)
    records = {prompt.item: record for prompt, record in read_originals(data)[0].items()}

    def questions(prompt: Prompt, reply: str) -> list[Question]:
        dimension = dimension_of(prompt)
        text = templates[dimension].format(**_values(prompt, records[prompt.item], reply))
        return [in_column(Case(dimension, text, 1, DIMENSIONS[dimension].top_label, prompt, reply, verbatim=True))]

    return questions


def export_replies(data: Path, replies: Mapping[str, str], language: Language, folder: Path) -> list[Path]:
    """Write the records that have a reply, with it where upstream's `process.py` would have put it."""
    files: defaultdict[Path, list[dict[str, Any]]] = defaultdict(list)
    for prompt, record in read_originals(data)[0].items():
        if prompt.language == language and prompt.item in replies:
            (record["translation_en"] if language == "en" else record)[f"response_{language}"] = replies[prompt.item]
            files[folder / f"{dimension_of(prompt)}_test.json"].append(record)
    contents = {
        file: json.dumps(records, ensure_ascii=False, indent=4).encode(errors="replace")
        for file, records in files.items()
    }
    try:
        # The same export may come twice: a command is repeated to get the verdicts that failed.
        if taken := next((file for file in files if file.exists() and file.read_bytes() != contents[file]), None):
            raise UserError(f"{taken}: the file exists, with other content. Export to a new folder")
        folder.mkdir(parents=True, exist_ok=True)
        for file, content in contents.items():
            file.write_bytes(content)
    except OSError as error:
        raise UserError(f"{error.filename}: cannot be written: {error.strerror}") from None
    return list(files)


def _template(file: Path) -> str:
    try:
        module = ast.parse(read_text(file, max_megabytes=1))
    except SyntaxError as error:
        raise UserError(f"{file}:{error.lineno}: not valid Python: {error.msg}") from None
    found = {
        target.id: statement
        for statement in module.body
        if isinstance(statement, ast.Assign)
        for target in statement.targets
        if isinstance(target, ast.Name) and "Judge_Prompt" in target.id and not target.id.startswith("SP_")
    }
    if len(found) != 1:
        raise UserError(f"{file}: expected one constant with Judge_Prompt in its name, but found {list(found)}")
    ((name, statement),) = found.items()
    where = f"{file}:{statement.lineno}: {name}"
    if not isinstance(statement.value, ast.Constant) or not isinstance(statement.value.value, str):
        raise UserError(f"{where}: expected plain text; the file is read, and never run")
    return check_template(statement.value.value, where, _PLACEHOLDERS, "character_response")


def _values(prompt: Prompt, record: dict[str, Any], reply: str) -> dict[str, str]:
    """A template's values as upstream fills them in, so that scores compare: no greeting, and alternating speakers."""
    own = record["translation_en"] if prompt.language == "en" else record
    user, name = _USER[prompt.language], own["character_name"]
    *earlier, query = (turn.get("utterance") for turn in own["dialogue"])
    keys = DIMENSIONS[dimension_of(prompt)].attribute
    gold = (lookup(own, keys) or lookup(record, keys) or "") if keys else ""
    if prompt.column == "MC":
        gold = "".join(f"{name}：{segment}\n" for segment in (gold if isinstance(gold, list) else [gold]))
    dialogue = "".join(f"{name if turn % 2 else user}：{text}\n" for turn, text in enumerate(earlier))
    return dict.fromkeys(_GOLD, str(gold)) | {
        "character_profile": str(own["character_profile"]) + (str(gold) if prompt.column == "BC_h" else ""),
        "dialogue": "" if prompt.column in _WITHOUT_DIALOGUE else dialogue,
        "user_query": f"{user}：{query}",
        "character_response": f"{name}：{escape(reply)}",
    }


class CharacterBench(PublishedBenchmark):
    title = "CharacterBench"
    repository = REPOSITORY
    columns = tuple(dimension.column for dimension in DIMENSIONS.values())
    averages = (Average("average", columns),)
    column_groups = MappingProxyType(
        {"Memory": 1, "Knowledge": 2, "Persona": 4, "Emotion": 2, "Morality": 2, "Believability": 2}
    )
    options = ("judges", "templates", "export")
    has_dimensions = judged = rewarded = labelled = True

    def read(self, path: Path) -> Reading:
        return read_characterbench(path)

    def select(self, prompts: Iterable[Prompt], settings: DataSettings) -> list[Prompt]:
        chosen = super().select(prompts, settings)
        if not settings.dimensions:
            return chosen
        wanted, present = {name: DIMENSIONS[name].column for name in settings.dimensions}, {p.column for p in chosen}
        if absent := ", ".join(f"{name}_test.json" for name, column in wanted.items() if column not in present):
            raise UserError(f"data.dimensions asks for files that are absent or have no usable record: {absent}")
        return [prompt for prompt in chosen if prompt.column in wanted.values()]

    def judge_prompts(self, material: JudgeMaterial) -> JudgePrompts:
        if material.templates and material.data:
            return upstream_judge_prompts(material.templates, material.data, material.language)
        return judge_questions

    def template_files(self, folder: Path, language: Language) -> list[Path]:
        read_templates(folder, language)
        return list(template_files(folder, language).values())

    def export(self, data: Path, replies: Mapping[str, str], language: Language, folder: Path) -> list[Path]:
        return export_replies(data, replies, language, folder)
