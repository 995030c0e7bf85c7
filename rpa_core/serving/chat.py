"""`ChatSession`: one model's side of an interactive conversation, prompted as in training and streamed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from rpa_core.config.data import PromptStyle
from rpa_core.config.evaluation import DecodingSettings
from rpa_core.data.card import Card
from rpa_core.data.prompts.renderer import Rendered, Renderer
from rpa_core.inference.local.sampler import LocalSampler
from rpa_core.inference.sampler import Request, Sampling
from rpa_core.models.device import pick_device, pick_dtype
from rpa_core.models.neeko import by_character
from rpa_core.models.policy import Policy, load_network
from rpa_core.models.weights import Weights
from rpa_core.serving.streaming import Words, finished_words, words_so_far
from rpa_core.types.hashing import stable_seed
from rpa_core.types.rollouts import Prompt, Rollout, Turn

Watcher = Callable[[Words], None]


@dataclass(frozen=True)
class Steering:
    """Best-of-N sampling: how many candidates to draw, and the function that scores them."""

    candidates: int
    score: Callable[[Prompt, Sequence[str]], Sequence[float | None]]


@dataclass(frozen=True)
class ChatTurn:
    words: Words
    prompt: Rendered
    finished: bool
    """False when the token limit ended it."""
    scores: tuple[float | None, ...] = ()
    """Of all the candidates, when it was steered."""


class LoadedModel:
    """Weights on the best device at hand. A chat and a served version both sample through it, and so agree."""

    def __init__(self, weights: Weights, dtype: str = "auto") -> None:
        device = pick_device()
        chosen = pick_dtype(device, dtype)
        self._weights, self._policy = weights, Policy(load_network(weights, device, chosen), chosen)

    def sample(
        self, renderer: Renderer, prompt: Prompt, request: Request, decoding: DecodingSettings
    ) -> list[tuple[Words, Rollout]]:
        """Each of the request's samples, as the prompt's character, with its thought and its reply."""
        stop_tokens = self._policy.stop_tokens(renderer.end_of_turn)
        sampling = Sampling(decoding.max_new_tokens, stop_tokens, decoding.temperature, decoding.top_p)
        for _ in by_character(self._policy.network, self._weights, [prompt]):
            (rollouts,) = LocalSampler(self._policy).sample([request], sampling)
        return [(finished_words(renderer.text(rollout.tokens)), rollout) for rollout in rollouts]


class ChatSession:
    def __init__(
        self,
        weights: Weights,
        style: PromptStyle,
        card: Card,
        opening: Sequence[Turn],
        decoding: DecodingSettings,
        dtype: str = "auto",
        user: str = "",
    ) -> None:
        self._user, self._card, self._turns, self._decoding = user, card, list(opening), decoding
        self._renderer = Renderer.from_folder(weights.folder, style, decoding.max_new_tokens)
        self._model = LoadedModel(weights, dtype)

    def reply(self, text: str, watch: Watcher, steering: Steering | None = None) -> ChatTurn:
        """Reply to the user, streaming to `watch` unless steered. The history keeps the reply, never its thought."""
        self._turns.append(Turn("user", text))
        prompt = self._card.prompt("the chat", self._turns, user_profile=self._user)
        rendered, seed = self._renderer.prompt(prompt), stable_seed(self._decoding.seed, len(self._turns))
        if steering:
            request = Request(rendered.tokens, steering.candidates, seed)
        else:
            request = Request(rendered.tokens, 1, seed, constraint=lambda: _Watching(self._renderer, watch))
        candidates, rollouts = zip(*self._model.sample(self._renderer, prompt, request, self._decoding), strict=True)
        scores = tuple(steering.score(prompt, [words.reply for words in candidates])) if steering else ()
        scored = {index: score for index, score in enumerate(scores) if score is not None}
        best = max(scored, key=scored.__getitem__, default=0)
        if candidates[best].reply:
            self._turns.append(Turn("character", candidates[best].reply))
        return ChatTurn(candidates[best], rendered, rollouts[best].finished, scores)


@dataclass
class _Watching:
    """A `Constraint` that allows every token, and streams the text so far to `watch`."""

    renderer: Renderer
    watch: Watcher
    tokens: list[int] = field(default_factory=list)

    def allowed(self) -> None:
        return None

    def take(self, token: int) -> None:
        self.tokens.append(token)
        self.watch(words_so_far(self.renderer.text(self.tokens), self.renderer.style.form))
