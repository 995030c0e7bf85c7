"""Seeded: whatever a parser is given, it reads it or names the mistake. RPA_FUZZ_ROUNDS makes a longer run."""

import json
import os
import random
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from rpa_assets.plan.plan import load_plan
from rpa_assets.storage.study_files import SHIPPED
from rpa_core.arcane.manager import task_brief
from rpa_core.arcane.output_grammar import ParseError
from rpa_core.config.agents import ManagerSettings
from rpa_core.config.rubrics import Rubric, compile_pattern
from rpa_core.data.readers.folder import read_cast
from rpa_core.data.readers.macros import Macros
from rpa_core.data.readers.records import BadRecord
from rpa_core.judges.endpoint import parse_verdict
from rpa_core.rubrics.files import dump_rubric, parse_rubric
from rpa_core.rubrics.scoring import grade
from rpa_core.study.study import Study
from rpa_core.types.errors import UserError
from rpa_core.types.output_format import split_output
from tests.assets.reports.conditions import STAGED

ROUNDS = int(os.environ.get("RPA_FUZZ_ROUNDS", 40))
ODD = ["", " ", "\n", "\r", "\t", "\0", "\x85", "\u2028", "\ufeff", "İ", "ſ", "٤", "²", "角", "\\", '"', "-1", "9" * 30]
YAML = [*"[]{},:#'|>?-!%@&*~", "- ", ": ", "&a ", "*a", "<<: ", "!!int ", "!!set ", "---\n", '"\\ud800"', "1e999"]
VALUES = [
    *(None, True, 0, -1, 1, 2, 0.5, 1e300, 10**400, "", " ", "a", "a b", "a:b", "\0", "\ud800", "~nobody/a", "x" * 300),
    *("..", "character", "models:/a@b", "http://a", [], [None], [[]], ["a", "a"], {}, {"a": {}}, {"kind": []}),
]
STUDIES = [file.read_text() for file in sorted(SHIPPED.glob("*.yaml"))]


def texts(*pieces, times=10):
    chance = random.Random(0)
    for _ in range(ROUNDS * times):
        yield "".join(chance.choice(chance.choice([pieces, pieces, pieces, ODD])) for _ in range(chance.randint(0, 14)))


def damaged(chance, text):
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(text) + 1)
        text = text[:at] + chance.choice(ODD + YAML) + text[at + chance.choice([0, 0, 1, 9, 9999]) :]
    return text


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def mistyped(chance, text, headings):
    """One value is changed, or a key that belongs beside it is added."""
    values = yaml.safe_load(text)
    holder, key = chance.choice(list(places(values)))
    if isinstance(holder, dict) and (fitting := [keys for keys in headings if holder.keys() <= keys.keys()]):
        key = chance.choice([key, chance.choice(list(chance.choice(fitting)))])
    holder[key] = chance.choice(VALUES)
    return json.dumps(values)


def files(originals, model):
    chance, schema = random.Random(0), model.model_json_schema()
    headings = [one["properties"] for one in (schema, *schema["$defs"].values()) if "properties" in one]
    for _ in range(ROUNDS):
        yield damaged(chance, chance.choice(originals))
        yield mistyped(chance, chance.choice(originals), headings)


def test_an_output_splits_into_parts_of_itself():
    for text in texts("<think>", "</think>", "\\boxed{", "{", "}", "<focus>", "</focus>", "<focus_attr>", "a"):
        output = split_output(text)
        assert all(part in text for part in (output.reply, output.thought or "", *output.focus, *output.attributes))


def test_a_verdict_is_on_the_scale_or_says_why_not():
    pieces = [
        '{"score":',
        '"reason":',
        *"{}[],:/.49\n",
        "Score: ",
        "final ",
        "评分",
        "```",
        "</think>",
        '"\\ud800"',
        "NaN",
    ]
    for text in texts(*pieces):
        verdict = parse_verdict(text, 1, 5)
        assert verdict.score in (1, 2, 3, 4, 5) or (verdict.score is None and verdict.reason.encode())


def test_macros_expand_the_same_each_time_and_no_name_is_left_out():
    pieces = ["{{", "}}", "{{", "}}", *"{}:,#/?", "::", "//", "///", "char", "<BOT>", "random:", "roll:d", "reverse:"]
    for text in texts(*pieces):
        with suppress(BadRecord):
            expanded = Macros("Mira", "Ann").expand("{{char}}. " + text)
            assert expanded.startswith("Mira.") and expanded == Macros("Mira", "Ann").expand("{{char}}. " + text)


def test_a_heap_of_accents_is_refused():
    assert Macros("Mira", "Ann").expand("e\u0301" * 2000) == "é" * 2000
    with pytest.raises(BadRecord, match="more than 1,000 accents"):
        Macros("Mira", "Ann").expand("e" + "\u0301\u0316" * 501)


def test_a_pattern_compiles_or_is_named():
    pieces = [
        *"()[]{}+*?|^$a,<>=!:#",
        "(?",
        "(?V0)",
        "(?V1)",
        "(?x)",
        "(?a)",
        "(?L)",
        "{99}",
        "{e<",
        "\\p{",
        "\\N{",
        "\\1",
    ]
    for text in texts(*pieces):
        with suppress(ValueError):
            assert compile_pattern(text).pattern == text


def test_a_managers_lines_give_a_rubric_that_can_be_saved_or_do_not_parse():
    form, chance = task_brief("a", "A task.", ManagerSettings()).form, random.Random(0)
    kinds = ["judge", "mentions", "uses", "avoids", "over", "under", "file", "sheet", "column", "code"]
    for text in texts(*",.(:#'", "md", "5 words", "0", "a b", "\ngate 1 judge: ", "\ud800", times=3):
        with suppress(ParseError):
            rubric = form.read(f"gate {chance.randint(0, 9)} {chance.choice(kinds)}: {text}")
            assert parse_rubric(dump_rubric(rubric)) == rubric


def test_a_rubric_is_refused_by_name_or_scores_from_0_to_1():
    for text in files([dump_rubric(STAGED)], Rubric):
        try:
            rubric = parse_rubric(text, "mine.yaml")
        except UserError as error:
            assert str(error).startswith("mine.yaml:")
        else:
            shares = {criterion.name: 0.5 for criterion in rubric.every_criterion()}
            assert 0 <= grade(rubric, shares, gates=True).score <= 1, text


def test_a_row_of_any_shape_is_read_or_rejected(tmp_path):
    chance, cases = random.Random(0), Path(__file__).parent / "core/data/cases"
    rows = [file.read_text().split("\n{")[0] for file in sorted(cases.glob("*/*.json*"))]
    for _ in range(ROUNDS * 10):
        row = json.loads(chance.choice(rows))
        holder, key = chance.choice(list(places(row)))
        holder[key] = chance.choice(VALUES)
        (tmp_path / "a.json").write_text(json.dumps(row))
        cast = read_cast(tmp_path)
        assert cast.cards or cast.chats or cast.rejected, row


def test_a_study_is_planned_or_refused_by_name(tmp_path):
    file = tmp_path / "mine.yaml"
    for text in files(STUDIES, Study):
        file.write_text(text, encoding="utf-8")
        try:
            assert load_plan(file).stages
        except UserError as error:
            assert str(error).startswith(f"{file}:"), text
