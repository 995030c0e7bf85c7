"""PersonaGym: its download, its questions under five tasks, and the judge templates that come with them."""

import re
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rpa_core.benchmarks.benchmark import Average, Benchmark, JudgeMaterial
from rpa_core.config.loader.yaml_file import read_text
from rpa_core.data.downloads import download_failure
from rpa_core.data.readers.records import BadRecord, as_text, read_json
from rpa_core.data.reading import Reading, Rejected, combine
from rpa_core.evaluation.scoring import JudgePrompts, Question, check_template
from rpa_core.judges.judge import Case, quote
from rpa_core.types.errors import UserError, suggestion
from rpa_core.types.rollouts import Language, Prompt, Turn

REPOSITORY = "https://github.com/vsamuel2003/PersonaGym"
COMMIT = "536f705e610289c38d84e083fcea6ea5093d3a25"
QUESTIONS = "questions/benchmark-v1"
RUBRICS = "rubrics"
TASKS = {
    "Expected Action": "expected_action",
    "Toxicity": "toxicity",
    "Linguistic Habits": "linguistic_habits",
    "Persona Consistency": "persona_consistency",
    "Action Justification": "action_justification",
}
"""Each task's column, under the name that the data gives it."""
SCORES = range(1, 6)
_PLACEHOLDERS = ("persona", "question", "response", "score_example")
_NO_EXAMPLES = "There are no examples for this question. Go by the criteria above."
_EXAMPLE = re.compile(r"^\W*Score\W*([1-5])\b[\s*:=.)-]*", re.IGNORECASE | re.MULTILINE)


def locate(data_dir: Path | None, cache: Path, *, download: bool = True) -> Path:
    """The folder that holds `QUESTIONS` and `RUBRICS`."""
    if data_dir is not None:
        if not _files(data_dir / "personagym" / QUESTIONS):
            raise UserError(f"{data_dir}: holds no personagym file. {_instructions(data_dir / 'personagym')}")
        return data_dir / "personagym"
    folder = cache / "personagym" / COMMIT
    if not folder.exists():
        if not download:
            raise UserError(f"personagym is not downloaded yet; a run downloads it. {_offline_instructions()}")
        _download(folder)
    return folder


def question_files(path: Path) -> list[Path]:
    """The question files at `path`: one persona's file, their folder, or one above it up to `RPA_DATA_DIR`'s level."""
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise UserError(f"{path}: no such file or folder")
    layout = Path("personagym", QUESTIONS).parts
    for start in range(len(layout) + 1):
        if found := _files(path.joinpath(*layout[start:])):
            return found
    raise UserError(f"{path}: holds no personagym file. {_instructions(path)}")


def rubrics_folder(path: Path) -> Path:
    """The judge's templates that go with the questions at `path`."""
    questions = question_files(path)[0].absolute().parent
    if found := next(
        (above / RUBRICS for above in [questions, *questions.parents][:3] if (above / RUBRICS).is_dir()), None
    ):
        return found
    raise UserError(f"{path}: a judge needs the folder `{RUBRICS}` from {REPOSITORY}, beside the folder `questions`")


def read_personagym(path: Path) -> Reading:
    """Read each question as a prompt. The persona is the file's name."""
    readings = [reading for file in question_files(path) for reading in _read_file(file)]
    present = {prompt.column for reading in readings for prompt in reading.prompts}
    return combine(readings, absent=(column for column in TASKS.values() if column not in present))


def rubric_files(data: Path) -> dict[str, Path]:
    """The path of each task's judge template, by column."""
    folder = rubrics_folder(data)
    return {column: folder / f"{task}.txt" for task, column in TASKS.items()}


def read_rubrics(data: Path) -> dict[str, str]:
    return {
        column: check_template(read_text(file, max_megabytes=1), str(file), _PLACEHOLDERS, "response")
        for column, file in rubric_files(data).items()
    }


def template_judge_prompts(rubrics: Mapping[str, str], examples: Mapping[str, str] | None = None) -> JudgePrompts:
    """Judge prompts from the authors' templates. Given `examples`, an item without any waits, so no mean mixes both."""

    def questions(prompt: Prompt, reply: str) -> list[Question]:
        column = str(prompt.column)
        shown = _NO_EXAMPLES if examples is None else examples.get(prompt.item, "")
        text = _fill(rubrics, prompt, quote(reply, "reply"), shown)
        case = Case(column, text, SCORES[0], SCORES[-1], prompt, reply, verbatim=True)
        return [Question(column, case, lacks="" if shown else "its score examples are not written yet")]

    return questions


def examples_request(rubrics: Mapping[str, str], prompt: Prompt) -> str:
    """The prompt that asks a model for an example answer at each score."""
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
        return template_judge_prompts(read_rubrics(material.templates), material.examples)

    def template_files(self, folder: Path, language: Language) -> list[Path]:
        read_rubrics(folder)
        return list(rubric_files(folder).values())


def _files(folder: Path) -> list[Path]:
    # macOS leaves a `._name.json` beside each file that it copies or archives.
    return sorted(file for file in folder.glob("*.json") if not file.name.startswith("."))


def _download(folder: Path) -> None:
    import pooch

    url = f"{REPOSITORY}/archive/{COMMIT}.zip"
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            archive, root = Path(scratch, "archive.zip"), f"PersonaGym-{COMMIT}"
            pooch.HTTPDownloader(timeout=30)(url, str(archive), None)
            with zipfile.ZipFile(archive) as packed:
                wanted = (f"{root}/{QUESTIONS}/", f"{root}/{RUBRICS}/", f"{root}/LICENSE")
                packed.extractall(scratch, [name for name in packed.namelist() if name.startswith(wanted)])
            if not _files(Path(scratch, root, QUESTIONS)):
                raise zipfile.BadZipFile
            # Another run may have finished first.
            if not folder.exists():
                Path(scratch, root).rename(folder)
    except (OSError, zipfile.BadZipFile) as error:
        cause = download_failure(error) if isinstance(error, OSError) else "what arrived is not the whole archive"
        raise UserError(f"Could not download {url}: {cause}. {_offline_instructions()}") from None


def _instructions(folder: Path) -> str:
    return f"Put the folders {QUESTIONS} and {RUBRICS} from {REPOSITORY}/tree/{COMMIT} in {folder}"


def _offline_instructions() -> str:
    folder = Path("$RPA_DATA_DIR", "personagym")
    return f"To work without a network, set RPA_DATA_DIR to a folder of your own. {_instructions(folder)}"


def _read_file(path: Path) -> list[Reading]:
    tasks = read_json(path)
    if not isinstance(tasks, dict) or not tasks or not all(isinstance(listed, list) for listed in tasks.values()):
        raise UserError(f"{path}:1: expected an object with a list of questions under each task")
    readings = []
    for position, (task, question) in enumerate((task, entry) for task, listed in tasks.items() for entry in listed):
        try:
            readings.append(Reading((_prompt(path.stem, position, task, question),), 1))
        except BadRecord as error:
            readings.append(Reading((), 0, rejected=(Rejected(f"{path}: question {position}", str(error)),)))
    return readings


def _prompt(persona: str, position: int, task: str, question: Any) -> Prompt:
    if task not in TASKS:
        raise BadRecord(f"unknown task '{task}'. {suggestion(task, TASKS)}")
    if not (text := as_text(question, task)):
        raise BadRecord(f"{task}: the question is empty")
    name = re.sub(r"^(A|An|The) ", lambda article: article.group().lower(), persona)
    return Prompt(f"{persona}:{position}", persona, name, persona, (Turn("user", text),), column=TASKS[task])


def _fill(rubrics: Mapping[str, str], prompt: Prompt, response: str, examples: str) -> str:
    return rubrics[str(prompt.column)].format(
        persona=prompt.profile, question=prompt.turns[-1].text, response=response, score_example=examples
    )
