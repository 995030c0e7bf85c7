"""PersonaGym's five tasks, by the judge templates that come with its data."""

import re
from collections.abc import Mapping
from pathlib import Path

from rpa_core.benchmarks.benchmark import Average, Benchmark, JudgeMaterial
from rpa_core.config.text_file import read_text
from rpa_core.datasets.personagym import TASKS, read_personagym
from rpa_core.datasets.personagym_files import locate, question_files, rubrics_folder
from rpa_core.datasets.reading import Reading
from rpa_core.evaluation.judged import JudgePrompts, Question
from rpa_core.evaluation.templates import check_template
from rpa_core.judges.judge import Case
from rpa_core.judges.quoting import quote
from rpa_core.rollouts import Language, Prompt

SCORES = range(1, 6)
_PLACEHOLDERS = ("persona", "question", "response", "score_example")
_NO_EXAMPLES = "There are no examples for this question. Go by the criteria above."
_EXAMPLE = re.compile(r"^\W*Score\W*([1-5])\b[\s*:=.)-]*", re.IGNORECASE | re.MULTILINE)


def rubric_files(data: Path) -> dict[str, Path]:
    """By column."""
    folder = rubrics_folder(data)
    return {column: folder / f"{task}.txt" for task, column in TASKS.items()}


def read_rubrics(data: Path) -> dict[str, str]:
    return {
        column: check_template(read_text(file, max_megabytes=1), str(file), _PLACEHOLDERS, "response")
        for column, file in rubric_files(data).items()
    }


def personagym_examiner(rubrics: Mapping[str, str], examples: Mapping[str, str] | None = None) -> JudgePrompts:
    """Given `examples`, by item, a question that has none waits for them: one figure never mixes the two ways."""

    def examine(prompt: Prompt, reply: str) -> list[Question]:
        column = str(prompt.column)
        shown = _NO_EXAMPLES if examples is None else examples.get(prompt.item, "")
        text = _fill(rubrics, prompt, quote(reply, "reply"), shown)
        case = Case(column, text, SCORES[0], SCORES[-1], prompt, reply, verbatim=True)
        return [Question(column, case, lacks="" if shown else "its score examples are not written yet")]

    return examine


def examples_request(rubrics: Mapping[str, str], prompt: Prompt) -> str:
    """What asks a model for an example answer at each score."""
    sheet = quote(_fill(rubrics, prompt, "(to come)", "(to come)"), "sheet")
    form = "\n".join(f"Score {score}: ..." for score in SCORES)
    return (
        f"A judge will use this sheet to rate answers to one question.\n\n{sheet}\n\n"
        "Rate nothing yourself. Write five short answers that the persona might give to the question, one that "
        f"deserves each score under the sheet's criteria. Use this form, and add nothing:\n{form}"
    )


def parse_examples(text: str) -> str | None:
    """The five examples, one a paragraph, or None unless each score has exactly one."""
    _, *parts = _EXAMPLE.split(text)
    examples = sorted((int(score), " ".join(said.split())) for score, said in zip(parts[::2], parts[1::2], strict=True))
    if [score for score, said in examples if said] != list(SCORES):
        return None
    return "\n\n".join(f"Score {score}: {said}" for score, said in examples)


def _fill(rubrics: Mapping[str, str], prompt: Prompt, response: str, examples: str) -> str:
    return rubrics[str(prompt.column)].format(
        persona=prompt.profile, question=prompt.turns[-1].text, response=response, score_example=examples
    )


class PersonaGym(Benchmark):
    title = "PersonaGym"
    columns = tuple(TASKS.values())
    averages = (Average("PersonaScore", columns),)
    options = ("judges", "examples")
    languages = ("en",)
    published = shared = judged = templates_with_data = True
    has_replies = has_preferences = False

    def locate(self, data_dir: Path | None, downloads: Path, *, download: bool = True) -> Path:
        return locate(data_dir, downloads, download=download)

    def files(self, path: Path) -> list[Path]:
        return question_files(path)

    def read(self, path: Path) -> Reading:
        return read_personagym(path)

    def judge_prompts(self, material: JudgeMaterial) -> JudgePrompts:
        assert material.templates
        return personagym_examiner(read_rubrics(material.templates), material.examples)

    def template_files(self, folder: Path, language: Language) -> list[Path]:
        read_rubrics(folder)
        return list(rubric_files(folder).values())
