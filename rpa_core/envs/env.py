"""`Env`, and the episode loop that runs any of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic, TypeVar

from rpa_core.config.evaluation import DecodingSettings
from rpa_core.inference.chat import ChatModel, ChatRequest, Completion
from rpa_core.inference.dialogue_renderer import DialogueRenderer
from rpa_core.inference.sampler import Request, Sampler, Sampling
from rpa_core.types.progress import Progress, no_progress
from rpa_core.types.rollouts import Origin, Prompt, Reward, Rollout, Scores

E = TypeVar("E")
"""An environment's own record of one episode."""


class Env(ABC, Generic[E]):
    """An environment: the other side of a dialogue. It sees all running episodes at once, so that it can batch them."""

    turns: int = 1
    """The most times that the model speaks in an episode."""

    @abstractmethod
    def observe(self, episodes: Sequence[E]) -> list[Sequence[ChatRequest]]:
        """Take the environment's turn, and return each episode's next requests. An empty list ends the episode."""

    @abstractmethod
    def step(self, episode: E, completions: Sequence[Completion]) -> None:
        """Record the model's completions of the episode's requests."""

    def token_limit(self, episodes: Sequence[E]) -> int | None:
        """The next turn's `max_new_tokens`, if the environment overrides the model's decoding settings."""
        return None


def run_episodes(
    env: Env[E],
    model: ChatModel,
    episodes: Sequence[E],
    decoding: DecodingSettings | None = None,
    progress: Progress | None = None,
) -> Sequence[E]:
    """Run all the episodes to their ends, a turn at a time, and return them."""
    running, turn, whole = episodes, 0, env.turns * len(episodes)
    decoding, progress = decoding or model.decoding, progress or no_progress

    def within_turn(done: int, total: int, note: str = "") -> None:
        progress(min(turn * len(episodes) + done * len(episodes) // max(total, 1), whole), whole)

    while asked := [(one, own) for one, own in zip(running, env.observe(running), strict=True) if own]:
        running = [episode for episode, _ in asked]
        if limit := env.token_limit(running):
            decoding = decoding.model_copy(update={"max_new_tokens": limit})
        completions = iter(model.complete([request for _, own in asked for request in own], decoding, within_turn))
        for episode, own in asked:
            env.step(episode, list(islice(completions, len(own))))
        turn += 1
    progress(whole, whole)
    return episodes


class TrainingEnv(Env[E]):
    """An environment that RL can train in: it also turns prompts into tokens, and rollouts into rewards."""

    renderer: DialogueRenderer
    rewards: tuple[Reward, ...]

    @abstractmethod
    def render(self, prompt: Prompt, origin: Origin) -> tuple[int, ...]:
        """The tokens that an episode begins with."""

    @abstractmethod
    def sample(self, sampler: Sampler, requests: Sequence[Request], sampling: Sampling) -> list[list[Rollout]]:
        """Run each request's episodes with the policy behind `sampler`. A rollout is one whole episode."""

    @abstractmethod
    def score(self, groups: Sequence[tuple[Prompt, Sequence[Rollout]]]) -> list[Scores]:
        """Score many groups at once, so that judge calls can run concurrently."""

    def guide(self, prompt: Prompt) -> Rollout | None:
        """A teacher's or the data's answer, for methods that mix one into a group."""
        return None

    def prefetch(self) -> AbstractContextManager[Callable[[Prompt, Sequence[Rollout], bool], None] | None]:
        """A context whose callback sends finished rollouts to the judges while others are still being sampled."""
        return nullcontext()

    def facts(self, prompts: Sequence[Prompt]) -> dict[str, int]:
        """Statistics of the training prompts, for the stage's manifest."""
        return {}


@dataclass(frozen=True)
class EpisodeSampler:
    """A `Sampler` whose rollouts are an environment's whole episodes."""

    env: TrainingEnv[Any]
    policy: Sampler

    def sample(
        self, requests: Sequence[Request], sampling: Sampling, progress: Progress | None = None
    ) -> list[list[Rollout]]:
        return self.env.sample(self.policy, requests, sampling)
