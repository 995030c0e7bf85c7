"""Scoring by likelihood, which needs no parsing: of SocialBench's option letters, and of reference replies."""

from collections.abc import Sequence

import torch

from rpa_core.benchmarks.socialbench import score_choice
from rpa_core.characters.guards import reference_logprobs
from rpa_core.config.data import PromptStyle
from rpa_core.data.prompts.renderer import Renderer
from rpa_core.models.device import pick_device, pick_dtype
from rpa_core.models.neeko import by_character
from rpa_core.models.policy import Policy, load_network
from rpa_core.models.weights import Weights
from rpa_core.types.progress import Progress
from rpa_core.types.rollouts import Prompt
from rpa_core.types.rows import ScoreRow


def score_likelihood(
    weights: Weights, prompts: Sequence[Prompt], style: PromptStyle, dtype: str, progress: Progress
) -> list[ScoreRow]:
    """Score multiple-choice items, taking the k likeliest options where k are right. Open-ended ones have no row."""
    asked = [prompt for prompt in prompts if prompt.choices]
    renderer = Renderer.from_folder(weights.folder, style).for_questions
    policy = _policy(weights, dtype)
    rows: dict[int, ScoreRow] = {}
    for indices in by_character(policy.network, weights, asked):
        for index in indices:
            rows[index] = _score(policy, renderer, asked[index])
            progress(len(rows), len(asked))
    return [rows[index] for index in sorted(rows)]


def likelihood_of_references(
    weights: Weights, prompts: Sequence[Prompt], style: PromptStyle, dtype: str
) -> list[float | None]:
    """The mean token log-probability of each prompt's reference reply."""
    renderer, policy = Renderer.from_folder(weights.folder, style), _policy(weights, dtype)
    means: dict[int, float | None] = {}
    for lot in by_character(policy.network, weights, prompts):
        means.update(zip(lot, reference_logprobs(policy, renderer, [prompts[at] for at in lot]), strict=True))
    return [means[at] for at in range(len(prompts))]


def _policy(weights: Weights, dtype: str) -> Policy:
    device = pick_device()
    precision = pick_dtype(device, dtype)
    return Policy(load_network(weights, device, precision), precision)


@torch.no_grad()
def _score(policy: Policy, renderer: Renderer, prompt: Prompt) -> ScoreRow:
    seen = renderer.prompt(prompt)
    options = [renderer.tokenizer.encode(letter, add_special_tokens=False) for letter in prompt.choices]
    likeliest = policy.logprobs(seen.tokens, options).sum(1).argsort(descending=True, stable=True)
    answer = ", ".join(sorted(prompt.choices[index] for index in likeliest[: len(set(prompt.answers))].tolist()))
    score = score_choice(answer, prompt.answers)
    metric = f"{prompt.column}_likelihood"
    return ScoreRow(metric, prompt.item, prompt.character, prompt.language, answer, score, "scored", seen.trimmed)
