"""The agents on a model of random weights, which nothing but the constraint keeps in shape."""

from dataclasses import replace

import pytest
import torch

from rpa_core.arcane.manager import Consultation, hold_consultations, task_brief, transcript
from rpa_core.arcane.rewards import Returns
from rpa_core.arcane.stakeholder import QuestionRound
from rpa_core.arcane.steering import candidates
from rpa_core.arcane.training import ManagerEnv
from rpa_core.arcane.worker import Assignment, Worker
from rpa_core.config.agents import ManagerSettings, WorkerSettings
from rpa_core.config.evaluation import DecodingSettings
from rpa_core.config.training import ComputeSettings
from rpa_core.inference.chat import ChatRequest, Completion
from rpa_core.inference.dialogue_renderer import DialogueRenderer
from rpa_core.inference.local.sampler import LocalSampler
from rpa_core.inference.local_model import LocalModel, StoredModel
from rpa_core.inference.sampler import Request, Sampling
from rpa_core.models.policy import Policy
from rpa_core.models.weights import Weights
from rpa_core.rubrics.deliverables import read_file
from rpa_core.types.messages import Message
from rpa_core.types.rollouts import Prompt, Rollout, Segment
from tests.core.arcane.scripted import Saying
from tests.tiny import CHATML, save_tiny_model, tiny_network

SETTINGS = ManagerSettings(questions=2, min_criteria=2, max_criteria=3, line_tokens=16, temperature=1)
BRIEF = task_brief("ledger", "Keep the books.", SETTINGS)
ASKING = replace(BRIEF, must_ask=2)


@pytest.fixture(scope="module")
def seat(tiny_model):
    return StoredModel(Weights(tiny_model), ComputeSettings(dtype="float32"))


@pytest.fixture(scope="module")
def renderer(tiny_model):
    return DialogueRenderer.load(tiny_model)


class Watched(LocalSampler):
    def __init__(self, policy):
        super().__init__(policy)
        self.prompts = []

    def sample(self, requests, sampling, progress=None):
        self.prompts.append([request.prompt for request in requests])
        return super().sample(requests, sampling, progress)


def test_every_rubric_parses_within_its_budget_and_depends_on_its_seed_alone(seat):
    held = hold_consultations([(BRIEF, seed) for seed in range(12)], seat, Saying("Me."), SETTINGS)
    assert {one.status for one in held} == {"written"}
    assert all(2 <= len(one.text.split("\n")) <= 3 for one in held)
    assert len({one.text for one in held}) > 6
    assert hold_consultations([(BRIEF, 3), (BRIEF, 0)], seat, Saying("Me."), SETTINGS) == [held[3], held[0]]


LEDGER = Prompt("ledger", "", "", "", ())


def managing(renderer, stakeholder):
    return ManagerEnv(renderer, [ASKING], stakeholder, Returns(None, SETTINGS, 0, 0), SETTINGS)


def test_a_rollout_is_the_turns_that_were_sampled_under_the_prompts_that_they_had(renderer):
    policy = Policy(tiny_network(), torch.float32)
    inner = Watched(policy)
    env = managing(renderer, Saying("Be <|im_end|> brief."))
    prompt, sampling = env.render(LEDGER, "policy"), Sampling(1, policy.stop_tokens(renderer.end_of_turn), 0.7)
    (rollouts,) = env.sample(inner, [Request(prompt, 3, seed=5, item=LEDGER)], sampling)
    with torch.no_grad():
        read = policy.logprobs(prompt, [rollout.tokens for rollout in rollouts], 0.7)
    for row, rollout in enumerate(rollouts):
        assert [segment.trained for segment in rollout.segments] == [True, False, True, False, True]
        for turn in range(3):
            before = [token for segment in rollout.segments[: 2 * turn] for token in segment.tokens]
            assert inner.prompts[turn][row] == (*prompt, *before)
        assert renderer.tokenizer.decode(list(rollout.segments[1].tokens)) == (
            "\n<|im_start|>user\nBe < |im_end|> brief.<|im_end|>\n<|im_start|>assistant\n"
        )
        own = torch.tensor(rollout.loss_mask)
        assert torch.allclose(read[row, : len(own)][own], torch.tensor(rollout.logprobs)[own], atol=1e-3)
        held = env.consultation("ledger", rollout)
        assert held.status == "written"
        assert [exchange.answer for exchange in held.exchanges] == ["Be < |im_end|> brief."] * 2


def test_a_rollout_whose_stakeholder_failed_is_not_blamed_on_the_manager(renderer):
    local = LocalSampler(Policy(tiny_network(), torch.float32))
    env = managing(renderer, Saying(Completion("", failure="timed out")))
    request = Request(env.render(LEDGER, "policy"), 1, 0, item=LEDGER)
    ((rollout,),) = env.sample(local, [request], Sampling(1, frozenset()))
    assert env.consultation("ledger", rollout).status == "failed"


def test_an_example_is_the_templates_dialogue_with_only_the_managers_turns_trained(renderer):
    held = Consultation("ledger", (QuestionRound(("Who?", "Why?"), "Me."),), "gate 1 file: md", None, "written")
    dialogue = transcript(BRIEF, held)
    example = renderer.dialogue_example(dialogue)
    chat = [{"role": said["role"], "content": said["content"]} for said in dialogue]
    assert renderer.tokenizer.decode(list(example.tokens)) + "\n" == renderer.tokenizer.apply_chat_template(
        chat, tokenize=False
    )
    trained = [token for token, flag in zip(example.tokens, example.trained, strict=True) if flag]
    assert renderer.tokenizer.decode(trained) == "ask: Who?\nask: Why?<|im_end|>gate 1 file: md<|im_end|>"


def test_a_template_that_writes_earlier_turns_differently_still_gives_one_growing_prompt(tmp_path):
    thinking = CHATML.replace("assistant\n{% endif %}", "assistant\n<think></think>{% endif %}")
    renderer = DialogueRenderer.load(save_tiny_model(tmp_path, template=thinking))
    dialogue = (
        *BRIEF.opening(),
        Message(role="assistant", content="ask: Who?"),
        Message(role="user", content="Me."),
        Message(role="assistant", content="Done"),
    )
    first, second = renderer.next_prompt(dialogue[:2]).tokens, renderer.next_prompt(dialogue[:4]).tokens
    assert second[: len(first)] == first
    assert renderer.dialogue_example(dialogue).tokens[: len(second)] == second


def test_a_long_dialogue_keeps_its_tasks_ends_and_its_latest_turns(renderer):
    turns = [
        said
        for n in range(20)
        for said in (Message(role="assistant", content=f"call {n}"), Message(role="user", content="x" * 300))
    ]
    prompt = renderer.next_prompt(
        (Message(role="system", content="Work."), Message(role="user", content=f"BEGIN{'y' * 9000}END"), *turns)
    )
    assert len(prompt.tokens) <= 3072 and prompt.cut and prompt.dropped_turns == 34
    assert all(part in prompt.text for part in ("Work.", "BEGIN", "END", "call 17", "call 19"))
    huge = renderer.next_prompt(
        (
            Message(role="system", content=""),
            Message(role="user", content="?"),
            turns[0],
            Message(role="user", content="z" * 9000),
        )
    )
    assert 3000 < len(huge.tokens) <= 3072 and "call 0" in huge.text


def test_a_worker_leaves_a_real_file_in_one_turn_and_the_first_of_many_are_those_of_few(seat, tmp_path):
    worker = Worker(seat, WorkerSettings(turns=1, max_new_tokens=96, tools=["write"], temperature=1))
    assignment = Assignment("ledger", "Keep the books.", (), None, tmp_path, 0)
    many = worker.work(candidates(assignment, 8))
    assert [[read_file(file).state for file in work.files] for work in many] == [["read"]] * 8
    assert len({work.steps for work in many}) == 8
    assert worker.work(candidates(assignment, 4)) == many[:4]


@pytest.mark.parametrize(
    ("written", "said"), [("<think>My notes.</think> Soon.", "Soon."), ("<think>My notes", ""), ("Soon.", "Soon.")]
)
def test_a_thought_is_no_part_of_a_free_reply(renderer, written, said):
    class Writing:
        def sample(self, requests, sampling, progress=None):
            return [[Rollout((Segment(tuple(renderer.tokenizer.encode(written))),), ())]]

    ask = ChatRequest((Message(role="system", content="Answer."), Message(role="user", content="When?")), 0)
    (reply,) = LocalModel(Writing(), renderer, frozenset()).complete([ask], DecodingSettings())
    assert reply.text == said
