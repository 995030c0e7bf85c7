"""Answers from weights on this machine, by the sampler that the study chooses."""

from collections.abc import Sequence

from rpa_core.config.evaluation import DecodingSettings
from rpa_core.config.prompts import PromptStyle
from rpa_core.config.training import ComputeSettings
from rpa_core.datasets.ordering import stable_seed
from rpa_core.datasets.prompts import Renderer, trimming_facts
from rpa_core.evaluation.speakers import Answer, Arrived, Facts
from rpa_core.generation.choosing import ChosenSampler
from rpa_core.generation.device import device_name, dtype_name, pick_device, pick_dtype
from rpa_core.generation.neeko import by_character, has_gates
from rpa_core.generation.sampling import Request, Sampling
from rpa_core.generation.weights import Weights
from rpa_core.progress import Progress
from rpa_core.rollouts import Prompt


class LocalBackend:
    def __init__(
        self, weights: Weights, style: PromptStyle, decoding: DecodingSettings, compute: ComputeSettings
    ) -> None:
        self._weights, self._decoding, self._sampler = weights, decoding, ChosenSampler(compute, weights)
        self._renderer = Renderer.from_folder(weights.folder, style, decoding.max_new_tokens)
        self._for_questions = self._renderer.for_questions
        self._device = pick_device()
        self._dtype = pick_dtype(self._device, compute.dtype)

    def answer(self, prompts: Sequence[Prompt], progress: Progress, arrived: Arrived) -> None:
        decoding, sampler = self._decoding, self._sampler
        rendered = [self._renderer_of(prompt).prompt(prompt) for prompt in prompts]
        stop_tokens = sampler.stop_tokens(self._renderer.end_of_turn)
        sampling = Sampling(decoding.max_new_tokens, stop_tokens, decoding.temperature, decoding.top_p)
        answered = 0

        def of_all(done: int, total: int, note: str = "") -> None:
            progress(answered + done, len(prompts))

        network = sampler.policy.network if has_gates(self._weights) else None
        for lot in by_character(network, self._weights, prompts):
            requests = [Request(rendered[at].tokens, 1, stable_seed(decoding.seed, prompts[at].item)) for at in lot]
            for at, (rollout,) in zip(lot, sampler.sample(requests, sampling, of_all), strict=True):
                text = self._renderer_of(prompts[at]).text(rollout.tokens)
                arrived(at, Answer(text, len(rollout.tokens), rollout.finished, rendered[at].trimmed))
            answered += len(lot)

    def facts(self, prompts: Sequence[Prompt]) -> Facts:
        trimming = trimming_facts(self._renderer_of(prompt).prompt(prompt) for prompt in prompts)
        # A server does not say what it computes on.
        here = {"device": device_name(self._device), "dtype": dtype_name(self._dtype)}
        return {**trimming, "sampler": self._sampler.name, **({} if self._sampler.name == "vllm server" else here)}

    def _renderer_of(self, prompt: Prompt) -> Renderer:
        return self._renderer if prompt.question is None else self._for_questions
