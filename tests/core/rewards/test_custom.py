import sys

import pytest

from rpa_core.plugins import function_identity
from rpa_core.rewards.vector import load_function
from rpa_core.types.errors import UserError
from rpa_core.types.output_format import split_output
from rpa_core.types.rollouts import Prompt

ARGUMENTS = Prompt("ada:3", "Ada", "Ada", "", ()), split_output("hello")
USES_SIBLING = "def score(prompt, output):\n    from scale import VALUE\n    return VALUE\n"


def write(folder, **modules):
    for name, code in modules.items():
        path = folder / f"{name}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(code)
    return folder


def test_two_studies_may_use_the_same_module_names(tmp_path):
    path_before = list(sys.path)
    folders = [write(tmp_path / str(n), mine=USES_SIBLING, scale=f"VALUE = {n}") for n in (1, 2)]
    first, second = (load_function("mine:score", folder) for folder in folders)
    assert [function(*ARGUMENTS) for function in (first, second, first)] == [1, 2, 1]
    assert ({"mine", "scale"} & set(sys.modules), sys.path) == (set(), path_before)


def test_a_module_beside_the_study_wins_and_leaves_the_installed_one_alone(tmp_path):
    installed = sys.modules["yaml"]
    function = load_function("yaml:score", write(tmp_path, yaml="def score(prompt, output): return 5"))
    assert (function(*ARGUMENTS), sys.modules["yaml"]) == (5, installed)


def test_an_edit_takes_effect_at_once(tmp_path):
    for value in (1, 2):
        write(tmp_path, mine=f"def score(prompt, output): return {value}")
        assert load_function("mine:score", tmp_path)(*ARGUMENTS) == value


def test_packages_work_and_their_relative_imports_are_part_of_the_identity(tmp_path):
    code = "from . import scale\ndef score(prompt, output): return scale.VALUE"
    write(tmp_path, **{"lab/mine": code, "lab/scale": "VALUE = 1"})
    before = function_identity("lab.mine:score", tmp_path)
    assert load_function("lab.mine:score", tmp_path)(*ARGUMENTS) == 1
    assert function_identity("lab.mine:score", write(tmp_path, **{"lab/scale": "VALUE = 2"})) != before


def test_a_module_on_pythons_path_is_found_too(tmp_path, monkeypatch):
    code = "import elsewhere_scale\ndef score(prompt, output): return len(output.reply)"
    monkeypatch.syspath_prepend(write(tmp_path, elsewhere_reward=code, elsewhere_scale=""))
    before = function_identity("elsewhere_reward:score", None)
    assert load_function("elsewhere_reward:score", tmp_path / "study")(*ARGUMENTS) == 5
    write(tmp_path, elsewhere_scale="VALUE = 2")
    assert function_identity("elsewhere_reward:score", None) != before


def test_identity_follows_the_code_and_not_its_place(tmp_path):
    def identity(folder, spec="mine:score", **changes):
        return function_identity(
            spec, write(tmp_path / folder, **{"mine": USES_SIBLING, "scale": "VALUE = 1"} | changes)
        )

    assert identity("a") == identity("moved", unrelated="x = 1")
    changed = [
        identity("b", scale="VALUE = 2"),
        identity("c", mine=USES_SIBLING + "x = 1"),
        identity("d", "mine:other"),
    ]
    assert len({identity("a"), *changed}) == 4


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def scores(prompt, output): ...", r"mine\.py: has no function 'score'\. Did you mean 'scores'"),
        ("score = 1", "'score' is not a function"),
        ("\ndef score(reply): ...", r"mine\.py:2: the reward mine:score must take two arguments"),
        ("async def score(prompt, output): ...", "is async"),
        ("\ndef score(:", r"mine\.py:2: not valid Python"),
        (
            "\n\nimport not_installed_at_all",
            r"mine\.py:3: .*ModuleNotFoundError: No module named 'not_installed_at_all'",
        ),
        ("raise SystemExit", r"mine\.py:1: .*raised SystemExit"),
    ],
)
def test_a_function_that_cannot_be_loaded_is_explained(tmp_path, code, message):
    with pytest.raises(UserError, match=message):
        load_function("mine:score", write(tmp_path, mine=code))


@pytest.mark.parametrize("find", [load_function, function_identity])
@pytest.mark.parametrize("module", ["nowhere_at_all", "nowhere_at_all.inner"])
def test_a_missing_module_is_explained(tmp_path, find, module):
    with pytest.raises(UserError, match=f"cannot find the module '{module}': there is no {tmp_path}"):
        find(f"{module}:score", tmp_path)


@pytest.mark.parametrize(
    ("value", "line", "cause"),
    [
        ("1 / 0", 2, "raised ZeroDivisionError"),
        ("'0.5'", 1, "returned '0.5'; expected a finite number"),
        ("[1]", 1, "returned [1]"),
        ("float('inf')", 1, "returned inf"),
    ],
)
def test_a_failing_function_is_named_with_its_line_and_the_item(tmp_path, value, line, cause):
    function = load_function("mine:score", write(tmp_path, mine=f"def score(prompt, output):\n    return {value}"))
    with pytest.raises(UserError) as error:
        function(*ARGUMENTS)
    assert str(error.value).startswith(f"{tmp_path}/mine.py:{line}: on the item ada:3, the reward mine:score {cause}")


@pytest.mark.parametrize("value", ["True", "numpy.float32(1)", "numpy.bool_(True)"])
def test_truth_values_and_array_scalars_become_plain_numbers(tmp_path, value):
    function = load_function("mine:score", write(tmp_path, mine=f"import numpy\ndef score(p, o): return {value}"))
    assert repr(function(*ARGUMENTS)) == "1.0"
