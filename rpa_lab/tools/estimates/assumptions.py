"""What an estimate knows of a study's models and data, and what it had to assume in their place."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import fmean

from rpa_assets.engine.sources.models import ModelSource
from rpa_assets.engine.sources.registered import RegisteredSource
from rpa_assets.engine.stage import Resolution
from rpa_assets.stages.models import AnyModel, Model
from rpa_core.characters.probes import make_probes
from rpa_core.config.data import PromptStyle
from rpa_core.data.prompts.messages import messages
from rpa_core.types.rollouts import Prompt
from rpa_lab.tools.estimates import rates
from rpa_lab.tools.estimates.costs import LoadedModel, ModelShape, configured_shape, named_shape
from rpa_lab.tools.estimates.rates import Machine

SAMPLE = 64
TEMPLATE_TOKENS = 5
"""The tokens that a chat template adds to each message."""


class Unknown(Exception):
    """Raised, with the reason, when a stage cannot be estimated."""


@dataclass(frozen=True)
class Items:
    """The count and token lengths of some prompts."""

    count: int
    prompt: float
    reference: float
    """The mean tokens of each."""
    longest: float
    card: float = 0.0
    """The tokens of a prompt that are the character's card."""


class Assumptions:
    """Measures a study's models and data for an estimate, and records what it assumes where they are missing."""

    def __init__(self, run: Resolution, files: Mapping[str, Sequence[Prompt]], machine: Machine) -> None:
        """`files` are the split's, by name. There are none while the data is missing."""
        self.machine, self.run, self._files = machine, run, files
        self.assumed: dict[str, None] = {}
        self.downloads_gb: dict[str, float] = {}
        """The size, in 16 bits, of each model that is not here yet."""
        if cast := files.get("cast_train"):
            self._files = {**files, "probes": make_probes(cast, "train", SAMPLE // 12, shared_cast=False)}
        self._shape, self._lengths = cache(self._find_shape), cache(self._measure)
        self._bytes_a_token = cache(self._measure_tokenizer)

    def assume(self, sentence: str) -> None:
        self.assumed[sentence] = None

    def loaded(self, source: ModelSource | RegisteredSource, dtype: str) -> LoadedModel:
        return LoadedModel(self._shape(source), self.machine, dtype)

    def file(self, name: str) -> Sequence[Prompt]:
        return self._files.get(name, ())

    def sample(self, name: str) -> Sequence[Prompt]:
        prompts = self.file(name)
        return prompts[:: -(-len(prompts) // SAMPLE) or 1]

    def items(self, name: str, model: AnyModel, most: int | None = None, style: PromptStyle | None = None) -> Items:
        """The count (up to `most`) and token lengths of a split file's prompts, as the model would be shown them."""
        style = style or model.style
        if not self._files.get(name):
            self.assume(
                f"Where the data is not here yet, a prompt has {rates.PROMPT_TOKENS} tokens, a reference "
                f"{rates.REFERENCE_TOKENS}, and a split or benchmark with no `max_items` {rates.ITEMS:,} items."
            )
            prompt = min(rates.PROMPT_TOKENS, style.max_tokens)
            return Items(rates.ITEMS if most is None else most, prompt, rates.REFERENCE_TOKENS, prompt)
        count = len(self._files[name]) if most is None else min(len(self._files[name]), most)
        return Items(count, *self._lengths(name, self._folder(model.base) if isinstance(model, Model) else None, style))

    def probes(self, model: AnyModel) -> tuple[Items, int]:
        """Training's probes as the model would be shown them, and how many characters they are made from."""
        return self.items("probes", model), len(self.file("cast_train")) or rates.ITEMS

    def _folder(self, source: ModelSource | RegisteredSource) -> Path | None:
        return source.weights(self.run.sources[source]).folder if source in self.run.sources else None

    def _find_shape(self, source: ModelSource | RegisteredSource) -> ModelShape:
        if (folder := self._folder(source)) and (shape := configured_shape(folder)):
            return shape
        if not (shape := named_shape(source.name)):
            raise Unknown(f"the size of '{source.name}' is not known")
        self.assume(f"'{source.name}' has {shape.parameters / 1e9:g} billion parameters, going by its name.")
        if source not in self.run.sources:
            self.downloads_gb[source.name] = 2 * shape.parameters / 1e9
        return shape

    def _measure(self, name: str, folder: Path | None, style: PromptStyle) -> tuple[float, float, float, float]:
        sample, ratio = self.sample(name), self._bytes_a_token(name, folder)
        chats = [messages(prompt, style) for prompt in sample]
        whole = (sum(_bytes(one["content"]) / ratio + TEMPLATE_TOKENS for one in chat) for chat in chats)
        lengths = [min(tokens, style.max_tokens) for tokens in whole]
        references = [_bytes(prompt.reference) / ratio for prompt in sample if prompt.reference]
        cards = (min(_bytes(chat[0]["content"]) / ratio, tokens) for chat, tokens in zip(chats, lengths, strict=True))
        return fmean(lengths), fmean(references or [rates.REFERENCE_TOKENS]), max(lengths), fmean(cards)

    def _measure_tokenizer(self, name: str, folder: Path | None) -> float:
        from tokenizers import Tokenizer

        texts = [f"{one.profile} {' '.join(turn.text for turn in one.turns)}"[-1000:] for one in self.sample(name)]
        text = " ".join(texts).encode(errors="replace").decode()
        try:
            tokens = len(Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text)) if folder else 0
        except Exception:  # The library raises no narrower class.
            tokens = 0
        if not tokens:
            self.assume(f"Where no tokenizer is at hand, a token is {rates.BYTES_A_TOKEN:g} bytes.")
        return _bytes(text) / tokens if tokens else rates.BYTES_A_TOKEN


def _bytes(text: str) -> int:
    return len(text.encode(errors="replace"))
