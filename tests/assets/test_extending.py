"""The manual's four examples, run through Dagster, and what is said when such a file is wrong."""

import re
from pathlib import Path

import pytest
import yaml

from rpa_assets.plan.plan import load_plan
from rpa_assets.results.store import query
from rpa_core.types.errors import UserError
from tests.assets.test_staleness import run_in_dagster

MANUAL = (Path(__file__).parents[2] / "docs" / "extending.md").read_text()
FILES = {name: text for text, name in re.findall(r"```\w+\n(# (\w+\.\w+)\n.*?)```", MANUAL, re.DOTALL)}


@pytest.fixture
def harbour(team, tiny_model):
    for name, text in FILES.items():
        if name.endswith(".py"):
            team.write(name, text)
    study = yaml.safe_load(FILES["harbour.yaml"]) | {"model": str(tiny_model)}
    study["evaluate"]["max_new_tokens"] = 8
    team.write("s.yaml", study)
    return team


def test_a_source_a_benchmark_a_judge_and_an_environment_each_come_from_one_file(harbour):
    assert run_in_dagster() == (True, "")
    rows = query(harbour.workspace, "FROM leaderboard WHERE model = 'grpo'")
    board = {(row["benchmark"], row["metric"]): row for row in rows}
    assert (board["Quiz", "hit"]["mean"], board["Quiz", "hit"]["items"]) == (0, 3)
    assert board["Quiz", "words"]["better"] == "lower"
    judged = board["heldout", "unseen_rating"]
    assert (judged["judge"], judged["mean"]) == ("terse", 1)
    episodes = query(harbour.workspace, "SELECT character, text FROM rollouts")
    assert len(episodes) == 16 and {row["character"] for row in episodes} <= {"Ada", "Bo", "Cy", "Di", "Ed"}
    assert all(re.search("I offer five.*Seven, and no more", row["text"], re.DOTALL) for row in episodes)


@pytest.mark.parametrize(
    ("file", "outdated"),
    [
        ("quiz.py", {"replies/s/base/Quiz", "eval/s/base/Quiz"}),
        ("terse.py", {"verdicts/s/base/heldout/terse"}),
        ("haggling.py", {"policy/s/grpo", "eval/s/base/heldout"}),
    ],
)
def test_an_edit_outdates_what_rests_on_it(harbour, file, outdated):
    def fingerprints():
        stages, run = harbour.resolve(harbour.studies / "s.yaml")
        return {key: run.fingerprint(stage) for key, stage in stages.items() if "/base/" in key or "policy" in key}

    before = fingerprints()
    harbour.write(file, FILES[file] + "\nEDITED = True\n")
    assert {key for key, now in fingerprints().items() if now != before[key]} == outdated


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("quiz.py", "class Quiz(Benchmark)", "class Quiz", r"s.yaml:\d+: .*not a subclass of rpa_core.Benchmark"),
        ("sailors.py", "class Sailors", "class Sailor", r"s.yaml:\d+: .*has no class 'Sailors'"),
        ("terse.py", "def rate", "def judge", r"s.yaml:\d+: .*must define rate"),
        ("terse.py", "words=20", "most=20", "must take"),
    ],
)
def test_a_wrong_class_is_refused_when_the_study_loads(harbour, file, old, new, message):
    harbour.write(file, FILES[file].replace(old, new))
    with pytest.raises(UserError, match=message):
        load_plan(harbour.studies / "s.yaml")


def test_a_reward_that_compares_a_groups_replies_is_refused_beside_an_environment(harbour):
    study = yaml.safe_load((harbour.studies / "s.yaml").read_text())
    study["rewards"]["diversity"] = 1
    with pytest.raises(UserError, match=r"s.yaml:\d+: .*`diversity` compares a group's replies"):
        load_plan(harbour.write("s.yaml", study))


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("quiz.py", "answers[0]", "answers[1]", r"quiz.py:\d+: on the item Flo, score raised IndexError"),
        ("quiz.py", "len(reply.split())", "reply", "expected a finite number"),
        ("sailors.py", "{name}:{number}", "{name}", "two prompts have the item 'Ada'"),
        ("terse.py", "case.high if ok", "99 if ok", "outside the scale"),
        ("haggling.py", "turns = 3", "turns = 4", r"haggling.py:\d+: on the item \w+:\d, respond raised IndexError"),
        ("haggling.py", "turns = 3", "pass", "must set `turns`"),
    ],
)
def test_a_mistake_in_the_code_is_named(harbour, file, old, new, message):
    harbour.write(file, FILES[file].replace(old, new))
    study = yaml.safe_load((harbour.studies / "s.yaml").read_text())
    with pytest.raises(UserError, match=message):
        harbour.build(study if file == "haggling.py" else _without_rl(study))


def _without_rl(study):
    return {key: value for key, value in study.items() if key != "rl"}
