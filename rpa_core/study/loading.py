"""`load_study`: from a YAML file to a validated study, or to one line for each mistake in it."""

from pathlib import Path

from pydantic import ValidationError

from rpa_core.config.loading import refusal_of, refuse_newer
from rpa_core.config.problems import Problem, problems
from rpa_core.config.yaml_file import YamlFile, read_yaml
from rpa_core.study.study import Study

FORMAT = 1


def load_study(path: Path) -> Study:
    file = read_yaml(path)
    refuse_newer(file, "study", FORMAT)
    try:
        return Study.model_validate({"name": path.stem} | file.values, context={"folder": path.absolute().parent})
    except ValidationError as error:
        raise refusal_of(file, (_explain_default_name(file, problem) for problem in problems(error, Study))) from None


def _explain_default_name(file: YamlFile, problem: Problem) -> Problem:
    if problem.keys != ("name",) or "name" in file.values:
        return problem
    return Problem(problem.keys, f"{problem.cause}. It comes from the file's name: rename the file, or add `name:`")
