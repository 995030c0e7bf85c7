from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

import rpa_core
from rpa_assets.storage.study_files import SHIPPED
from rpa_core.config.loader.yaml_file import SettingsLoader
from rpa_core.rubrics.files import parse_rubric
from rpa_core.study.schema import rubric_schema, study_schema
from rpa_core.study.study import load_study
from rpa_core.types.errors import UserError

STUDY, RUBRIC = Draft202012Validator(study_schema()), Draft202012Validator(rubric_schema())
RUBRICS = Path(rpa_core.__file__).parent / "rubrics" / "shipped"


def mistakes(validator, text):
    return [error.message for error in validator.iter_errors(yaml.load(text, SettingsLoader))]


def loads(read):
    try:
        return bool(read())
    except UserError:
        return False


@pytest.mark.parametrize("validator", [STUDY, RUBRIC], ids=["study", "rubric"])
def test_the_schemas_are_valid_and_describe_every_key(validator):
    Draft202012Validator.check_schema(validator.schema)
    models = {"top": validator.schema, **validator.schema["$defs"]}
    keys = {f"{name}.{key}": one for name, model in models.items() for key, one in model.get("properties", {}).items()}
    assert len(keys) > 20
    assert [key for key, one in keys.items() if not one.get("description")] == [], "give the field a docstring"


@pytest.mark.parametrize(("validator", "folder"), [(STUDY, SHIPPED), (RUBRIC, RUBRICS)], ids=["study", "rubric"])
def test_every_shipped_file_is_valid(validator, folder):
    found = {file.name: mistakes(validator, file.read_text()) for file in folder.glob("*.yaml")}
    assert len(found) >= 4 and found == {name: [] for name in found}


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ("seeds: 3", True),
        ("data:\nsft:\nrewards:\njudges:", True),
        ("rl: {methods: crpo}", True),
        ("rl: {methods: [grpo, {method: crpo, anchors: 0}]}", True),
        ("rl: {methods: ['mine:Own', {method: 'a.b:Other', options: {x: [1]}}]}", True),
        ("sft: {methods: [sft, dpo]}", True),
        ("rewards: {focus: 0, role_style: {weight: 1}, own: {weight: 1, function: 'm:f'}}", True),
        ("evaluate: {benchmarks: socialbench, models: {name: other, source: a/b}, conversations: {user: a/b}}", True),
        ("characters: {teacher: a/b}", True),
        ("judges: {j: {kind: endpoint, url: 'http://127.0.0.1:1/v1', model: m}}", True),
        ("seed: 3", False),
        ("seeds: []", False),
        ("seeds:", False),
        ("seeds: [-1]", False),
        ("format: 2", False),
        ("data: {language: fr}", False),
        ("lora: {rank: 0}", False),
        ("lora: {rank: true}", False),
        ("rl: {methods: crpoo}", False),
        ("rl: {methods: []}", False),
        ("rl: {methods: grpo, step: 3}", False),
        ("rl: {methods: grpo, top_p: 1.5}", False),
        ("rl: {methods: {method: grpo, anchors: 0}}", False),
        ("rl: {methods: {method: moa, window: 1}}", False),
        ("rewards: {focsu: 1}", False),
        ("rewards: {own: {weight: 1}}", False),
        ("rewards: {focus: much}", False),
        ("evaluate: {benchmarks: [heldot]}", False),
        ("evaluate: {models: [a/b]}", False),
        ("judges: {j: {kind: local, modle: m}}", False),
    ],
)
def test_the_schema_and_the_loader_agree_on_a_study(tmp_path, text, valid):
    (file := tmp_path / "s.yaml").write_text(f"model: a/b\n{text}\n")
    assert loads(lambda: load_study(file)) == valid
    assert (not mistakes(STUDY, file.read_text())) == valid


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ("criteria: [{name: 1, check: {forbidden: [true, 100], required: word}}]", True),
        ("stages: [{name: s, pass_points: 1, on_failure: zero, criteria: [{name: a, judge: 'Good?'}]}]", True),
        ("criteria: [{name: a, check: {max_word: 3}}]", False),
        ("criteria: [{name: a, classifier: role_stile}]", False),
        ("criteria: [{judge: 'Good?'}]", False),
        ("criteria: []", False),
        ("criterions: [{name: a, judge: 'Good?'}]", False),
    ],
)
def test_the_schema_and_the_loader_agree_on_a_rubric(text, valid):
    assert loads(lambda: parse_rubric(text)) == valid
    assert (not mistakes(RUBRIC, text)) == valid
