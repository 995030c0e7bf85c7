import threading

import pytest
import torch

from rpa_core.config.judges import EndpointJudgeSettings
from rpa_core.config.rewards import RewardSettings
from rpa_core.config.rubrics import Rubric
from rpa_core.data.prompts.renderer import Renderer
from rpa_core.envs.chat import ChatEnv
from rpa_core.inference.sampler import Sampling
from rpa_core.judges.endpoint import EndpointJudge
from rpa_core.judges.prefetch import Background
from rpa_core.rewards.rubrics import RubricReward
from rpa_core.rewards.vector import RewardVector
from rpa_core.training.rl.collector import RolloutCollector
from rpa_core.training.rl.loop import task_of
from rpa_core.training.timing import StepClock
from rpa_core.types.errors import UserError
from rpa_core.types.rollouts import Rollout, Segment
from rpa_core.types.rows import read_rows
from tests.core.training.runs import STYLE, TRAIN, base, rl
from tests.server import Answer, rating, serve

RUBRIC = Rubric(criteria=[{"name": "warm", "judge": "Warm?"}, {"name": "new", "judge": "New?", "against_group": True}])
THREADS = []


def own(prompt, output):
    THREADS.append(threading.current_thread())
    return len(output.reply)


def by_text(call):
    code = sum(call.text.encode())
    return rating(code % 5) if code % 7 else Answer("too long", status=400)


class Sampler:
    """Its requests end last first, with the anchors after all others, and `between` runs after each."""

    def __init__(self, tokenizer, between):
        self._tokenizer, self._between = tokenizer, between

    def sample(self, requests, sampling, progress=None):
        def rollout(request, number):
            tokens = tuple(self._tokenizer.encode(f"Aye {request.seed % 1000} {number}"))
            return Rollout((Segment(tokens),), (0.0,) * len(tokens), request.origin)

        sampled = [[rollout(request, number) for number in range(request.count)] for request in requests]
        backwards = reversed(list(zip(requests, sampled, strict=True)))
        for request, rollouts in sorted(backwards, key=lambda pair: pair[0].origin == "anchor"):
            if request.ended:
                request.ended(rollouts)
            self._between()
        return sampled


@pytest.fixture
def draw(tiny_model, tmp_path):
    renderer = Renderer.from_folder(tiny_model, STYLE)

    def drawn(server, background=None, between=lambda: None):
        judge = EndpointJudge(
            EndpointJudgeSettings(kind="endpoint", **server.settings(concurrency=3)), tmp_path, fresh=True
        )
        rewards = {
            "voice": RewardSettings(weight=1, rubric="x"),
            "own": RewardSettings(weight=1, function=f"{__name__}:own"),
        }
        reward = RubricReward(RUBRIC, judge=background.adopt(judge, 3) if background else judge)
        task = task_of(
            ChatEnv(renderer, RewardVector(rewards, None, {"voice": reward}, None, background), TRAIN[:2], 20)
        )
        sampler, clock = Sampler(renderer.tokenizer, between), StepClock(torch.device("cpu"))
        drawer = RolloutCollector(task, sampler, Sampling(20, frozenset()), None, 0, clock)
        return drawer(TRAIN[:4], {"policy": 2, "anchor": 1, "teacher": 1}), judge.usage

    return drawn


def settle(background):
    """Until the calls that have been started are answered."""
    return lambda: background._thread.submit(lambda: None).result()


def test_groups_are_judged_during_sampling_with_the_same_scores_calls_and_concurrency(draw):
    with serve(lambda call: by_text(call) if "Reply with OK" not in call.text else "OK", delay=0.01) as server:
        plain, spent = draw(server)
        asked, background, early = {call.text for call in server.calls}, Background(), []
        server.calls.clear()
        THREADS.clear()
        groups, usage = draw(server, background, lambda: (settle(background)(), early.append(len(server.calls))))
    assert groups == plain and None in {values[0] for group in groups for values in group.scores.values}
    assert (usage.cases, usage.failures) == (spent.cases, spent.failures)
    rated = [call.text for call in server.calls if "Reply with OK" not in call.text]
    assert sorted(rated) == sorted(text for text in asked if "Reply with OK" not in text)
    # No group is whole when the first two requests end, and each of those has a round of calls.
    assert 0 < early[0] < early[1] < early[-1] and early[-1] >= usage.cases - 2 and server.most_at_once == 3
    assert set(THREADS) == {threading.current_thread()}


def test_a_judge_that_refuses_its_key_stops_the_sampling(draw):
    background, ended = Background(), []
    with serve(rating(3), key="right") as server, pytest.raises(UserError, match="needs a key"):
        draw(server, background, lambda: ended.append(settle(background)()))
    assert len(ended) < 8


def test_no_call_is_made_after_the_sampler_fails(draw):
    background, ended = Background(), []

    def fail():
        ended.append(None)
        if len(ended) == 8:
            raise KeyboardInterrupt

    with serve(rating(3), delay=0.05) as server:
        with pytest.raises(KeyboardInterrupt):
            draw(server, background, fail)
        settle(background)()
        assert len(server.calls) <= 6


def test_a_steps_phases_add_up_to_its_seconds(tiny_model, tmp_path):
    rl(base(tiny_model), tmp_path, "grpo", steps=1, warmup=0)
    step = {row["metric"]: row["value"] for row in read_rows(tmp_path / "training_steps.jsonl") if row["step"] == 1}
    phases = ("sampling", "judging", "reference", "update", "optimizer", "other")
    assert sum(step[f"time/{phase}"] for phase in phases) == pytest.approx(step["seconds"])
    tokens = sum(row["tokens"] for row in read_rows(tmp_path / "rollouts.jsonl"))
    assert step["tokens_per_second"] * step["seconds"] == pytest.approx(tokens)
    assert min(step["time/validation"], step["time/checkpoint"]) > 0 and 0.1 < step["peak_memory_gb"] < 24
