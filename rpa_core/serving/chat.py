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
from rpa_core.types.rollouts import Prompt, Turn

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
        self._user = user
        self._weights, self._card, self._turns, self._seed = weights, card, list(opening), decoding.seed
        self._renderer = Renderer.from_folder(weights.folder, style, decoding.max_new_tokens)
        device = pick_device()
        chosen = pick_dtype(device, dtype)
        self._policy = Policy(load_network(weights, device, chosen), chosen)
        stop_tokens = self._policy.stop_tokens(self._renderer.end_of_turn)
        self._sampling = Sampling(decoding.max_new_tokens, stop_tokens, decoding.temperature, decoding.top_p)

    def reply(self, text: str, watch: Watcher, steering: Steering | None = None) -> ChatTurn:
        """Reply to the user, streaming to `watch` unless steered. The history keeps the reply, never its thought."""
        self._turns.append(Turn("user", text))
        prompt = self._card.prompt("the chat", self._turns, user_profile=self._user)
        rendered, seed = self._renderer.prompt(prompt), stable_seed(self._seed, len(self._turns))
        if steering:
            request = Request(rendered.tokens, steering.candidates, seed)
        else:
            request = Request(rendered.tokens, 1, seed, constraint=lambda: _Watching(self._renderer, watch))
        for _ in by_character(self._policy.network, self._weights, [prompt]):
            (rollouts,) = LocalSampler(self._policy).sample([request], self._sampling)
        candidates = [finished_words(self._renderer.text(rollout.tokens)) for rollout in rollouts]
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
