import json
import re
from collections import Counter
from dataclasses import replace

import pytest

from rpa_core.arcane.candidates import family_warning
from rpa_core.arcane.manager import (
    Consultation,
    Demonstration,
    hold_consultations,
    task_brief,
    teacher_consultations,
    transcript,
)
from rpa_core.arcane.stakeholder import (
    ModelStakeholder,
    PendingQuestions,
    PersonStakeholder,
    Preferences,
    QuestionRound,
    manner_of,
    outline,
)
from rpa_core.config.agents import ManagerSettings, StakeholderSettings
from rpa_core.config.endpoints import EndpointSettings
from rpa_core.inference.chat import Completion
from rpa_core.inference.endpoint.model import EndpointModel
from tests.core.arcane.scripted import GOLD, Saying, ScriptedModel, text_of
from tests.server import Answer, serve

SETTINGS = ManagerSettings(min_criteria=1, questions=2)
BRIEF = task_brief("ledger", "Keep the books for March.", SETTINGS)
RUBRIC = "gate 3 file: xlsx\nquality 1 judge: It is tidy."
WISHES = {"ledger": Preferences("an accountant", outline(GOLD))}


def test_a_manager_asks_twice_and_then_may_only_write():
    manager, stakeholder = (
        ScriptedModel(["ask: Who?\nask: Who?\nask: When?\nask: Why?", "ask: How?", RUBRIC]),
        Saying("Me."),
    )
    (held,) = hold_consultations([(BRIEF, 0)], manager, stakeholder, SETTINGS)
    assert held.exchanges == (QuestionRound(("Who?", "When?"), "Me."), QuestionRound(("How?",), "Me."))
    assert (held.status, held.questions, len(held.rubric.stages)) == ("written", 3, 2)
    assert [bool(re.fullmatch(ask.shape.pattern, "ask: More?")) for ask in manager.asks] == [True, True, False]
    assert all(re.fullmatch(ask.shape.pattern, RUBRIC) for ask in manager.asks)
    assert Consultation.from_json(json.loads(json.dumps(held.to_json()))) == held


def test_a_manager_that_must_ask_cannot_write_at_once():
    manager = ScriptedModel(["ask: Who?", RUBRIC])
    hold_consultations([(replace(BRIEF, must_ask=1), 0)], manager, Saying("Me."), SETTINGS)
    assert [bool(re.fullmatch(ask.shape.pattern, RUBRIC)) for ask in manager.asks] == [False, True]


def test_consultations_share_batches_and_end_apart():
    manager = ScriptedModel(lambda ask: "ask: Who?" if "Slow" in text_of(ask) and len(ask.messages) == 2 else RUBRIC)
    slow = replace(BRIEF, item="slow", task="Slow work.")
    held = hold_consultations([(slow, 0), (BRIEF, 0), (slow, 1)], manager, Saying("Me."), SETTINGS)
    assert [(one.item, one.questions) for one in held] == [("slow", 1), ("ledger", 0), ("slow", 1)]
    assert [len(batch) for batch in manager.batches] == [3, 2]


@pytest.mark.parametrize(
    ("turns", "answer", "status", "problem"),
    [
        (["I would rather not."], "Me.", "unparsed", "line 1: expected"),
        (["ask: Who?"] * 3, "Me.", "unparsed", "line 1: expected"),
        ([Completion(RUBRIC, finished=False)], "Me.", "unparsed", "the token limit"),
        (["ask: Who?", Completion("", failure="timed out")], "Me.", "failed", "the manager's call failed: timed out"),
        (["ask: Who?"], Completion("", failure="timed out"), "failed", "the stakeholder's call failed: timed out"),
    ],
)
def test_no_rubric_stands_in_for_one_that_was_not_written(turns, answer, status, problem):
    (held,) = hold_consultations([(BRIEF, 0)], ScriptedModel(turns), Saying(answer), SETTINGS)
    assert (held.rubric, held.status) == (None, status)
    assert held.problem.startswith(problem)


def test_the_gold_rubric_does_not_reach_the_manager_even_through_a_stakeholder_who_quotes():
    manager = ScriptedModel(["ask: What matters?", RUBRIC])
    seat = ScriptedModel(["Keep it neat. The zebra ledger must open with a summary sheet. One. Two. Three."])
    hold_consultations([(BRIEF, 0)], manager, ModelStakeholder(seat, WISHES, StakeholderSettings()), SETTINGS)
    known = text_of(seat.asks[0])
    assert all(part in known for part in ("zebra", "Shape (4 points)", "an accountant", "What matters?"))
    assert not any(rule in known for rule in ("SECRET", "Totals add up"))
    assert manager.asks[-1].messages[-1]["content"] == "Keep it neat. One. Two."
    assert "zebra" not in text_of(manager.asks[-1])


def test_a_stakeholder_names_no_stage_but_may_repeat_the_task():
    wishes = {"ledger": Preferences("an editor", "- Stage 1 – Structure Gate (Required) (2 points). Has a title.")}
    seat = ScriptedModel(["Start with stage 1.\nMind the structure gate (required).\nIt is a gate, 2 points wide."])
    stakeholder, meeting = (
        ModelStakeholder(seat, wishes, StakeholderSettings()),
        PendingQuestions("ledger", "", (), ("So?",), 0),
    )
    plain, staged = stakeholder.answer([meeting, replace(meeting, task="Plan stage 1 of the trial.")])
    assert plain.text == "It is a gate, 2 points wide."
    assert staged.text == "Start with stage 1. It is a gate, 2 points wide."


def test_manners_come_in_the_published_shares():
    counts = Counter(manner_of(f"task {number}") for number in range(4000))
    shares = {manner: count / 4000 for manner, count in counts.items()}
    assert shares == pytest.approx({"clear": 0.2, "average": 0.5, "vague": 0.2, "terse": 0.1}, abs=0.03)


def test_a_person_may_pass_over_a_question():
    person = PersonStakeholder({"Who?": " The board ", "When?": ""}.get)
    assert person.answer([PendingQuestions("ledger", "", (), ("Who?", "When?"), 0)]) == [Completion("Who? The board")]


@pytest.mark.parametrize(
    "last", [json.dumps({"questions": [], "criteria": RUBRIC.split("\n")}), f"<think>So.</think>{RUBRIC}"]
)
def test_a_server_may_follow_the_schema_or_ignore_it(last):
    with serve([json.dumps({"questions": ["ask: Who?"], "criteria": []}), last]) as server:
        seat = EndpointModel(EndpointSettings(**server.settings()))
        (held,) = hold_consultations([(BRIEF, 0)], seat, Saying("Me."), SETTINGS)
    assert (held.text, held.exchanges) == (RUBRIC, (QuestionRound(("Who?",), "Me."),))
    criteria = server.calls[0].body["response_format"]["json_schema"]["schema"]["properties"]["criteria"]
    assert criteria["maxItems"] == 12
    assert re.search(criteria["items"]["pattern"], "gate 3 file: xlsx")
    assert not re.search(criteria["items"]["pattern"], "gate 3 file: xlsx or so")
    assert [message["content"] for message in server.calls[1].messages[2:]] == ["ask: Who?", "Me."]


def test_a_failing_server_is_not_the_managers_fault():
    with serve(Answer("Busy", status=503)) as server:
        seat = EndpointModel(EndpointSettings(**server.settings()))
        (held,) = hold_consultations(
            [(BRIEF, 0)], seat, Saying("Me."), SETTINGS.model_copy(update={"structured": False})
        )
    assert (held.status, seat.facts()["failed"]) == ("failed", 1)
    assert "response_format" not in server.calls[0].body


def test_a_teachers_dialogue_has_three_or_five_messages_and_ends_in_the_gold_rubric():
    teacher = ScriptedModel(lambda ask: "ask: Who reads it?" if ask.shape else "The board.")
    lessons = [Demonstration(BRIEF, GOLD, "an accountant", seed) for seed in range(8)]
    dialogues = [
        transcript(BRIEF, held) for held in teacher_consultations(lessons, teacher, SETTINGS, StakeholderSettings())
    ]
    assert {len(dialogue) - 2 for dialogue in dialogues} == {3, 5}
    for *before, last in dialogues:
        assert last["content"].startswith("gate 6 judge: Ledger present.")
        assert not any("Ledger present" in said["content"] for said in before)
    assert all(("Ledger present" in text_of(ask)) == bool(ask.shape) for ask in teacher.asks)


def test_a_teacher_that_asks_nothing_gives_no_dialogue():
    (held,) = teacher_consultations(
        [Demonstration(BRIEF, GOLD, "", 0)], ScriptedModel([RUBRIC]), SETTINGS, StakeholderSettings()
    )
    assert (held.status, held.rubric) == ("unparsed", None)


@pytest.mark.parametrize(
    ("judge", "worker", "warned"),
    [
        ("HuggingFaceTB/SmolLM2-360M-Instruct", "models/smollm-135m/", True),
        ("o3-mini", "openai/gpt-5", True),
        ("deepseek-ai/DeepSeek-R1-Distill-Qwen-7B", "Qwen/Qwen3-8B", True),
        ("acme/Falcon3-7B", "falcon-40b", True),
        ("google/flan-t5-large", "google/gemma-3-4b-it", False),
        ("claude-sonnet-4-5", "gpt-5", False),
    ],
)
def test_a_judge_of_the_workers_family_is_warned_of(judge, worker, warned):
    assert bool(family_warning(judge, worker)) == warned


@pytest.mark.parametrize("said", ["<think>My notes want a ledger. So I", ""])
def test_a_stakeholder_that_only_thinks_fails_and_its_thought_does_not_reach_the_manager(said):
    manager = ScriptedModel(["ask: What matters?", RUBRIC])
    with serve(Answer(said, finished=False)) as server:
        seat = EndpointModel(EndpointSettings(**server.settings()))
        (held,) = hold_consultations(
            [(BRIEF, 0)], manager, ModelStakeholder(seat, WISHES, StakeholderSettings()), SETTINGS
        )
    assert (held.status, held.exchanges, len(manager.asks)) == ("failed", (), 1)
    assert "ran out of tokens while thinking" in held.problem
