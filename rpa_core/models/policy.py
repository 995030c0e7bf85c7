"""A language model, and the log-probabilities that it gives to a group's replies."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.checkpoint import checkpoint
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText, BitsAndBytesConfig

from rpa_core.models.architectures import IMAGE_TEXT
from rpa_core.models.attention import (
    IMPLEMENTATION,
    KeysValues,
    Layout,
    PrefixTree,
    has_fixed_rope,
    head_width,
    layout_arguments,
    soft_capped,
    why_not_shared,
)
from rpa_core.models.cpu_attention import CpuPrefixTree
from rpa_core.models.device import reuse_freed_memory
from rpa_core.models.flash_attention import FlashPrefixTree, has_flash
from rpa_core.models.fused_layers import fuse
from rpa_core.models.prefill import Prefill, PrefillDone, Recording
from rpa_core.models.weights import Weights

log = logging.getLogger(__name__)

Tokens = Sequence[int]

MOST_LOGITS = 2**28
"""How many are held at once: 1 GB in float32."""
MOST_LOGITS_ON_CPU = 6 * 2**20
"""Few enough to stay in a processor's last cache."""


def load_network(weights: Weights, device: torch.device, dtype: torch.dtype, *, four_bits: bool = False) -> Any:
    """Load a transformers model with its adapter, if any, unmerged: merging would lose much of it in bfloat16."""
    config = AutoConfig.from_pretrained(weights.folder)
    loader = _loader(config)
    # Only eager attention caps its scores, as Gemma-2 was trained to. SDPA silently does not.
    capped = getattr(config.get_text_config(), "attn_logit_softcapping", None)
    options = {"dtype": dtype, **({"attn_implementation": "eager"} if capped else {})}
    if four_bits:
        nf4 = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype)
        network = loader.from_pretrained(weights.folder, device_map=device, quantization_config=nf4, **options)
    else:
        network = loader.from_pretrained(weights.folder, **options).to(device)
    return network if weights.adapter is None else PeftModel.from_pretrained(network, str(weights.adapter))


def parameter_count(folder: Path) -> int:
    """How many parameters the model in `folder` has. No weights are read."""
    config = AutoConfig.from_pretrained(folder)
    with torch.device("meta"):
        return _loader(config).from_config(config).num_parameters()


def _loader(config: Any) -> Any:
    return AutoModelForImageTextToText if config.model_type in IMAGE_TEXT else AutoModelForCausalLM


def _odd_adapter(network: Any) -> str | None:
    adapter = network.active_peft_config if isinstance(network, PeftModel) else None
    if adapter and (adapter.peft_type != "LORA" or adapter.layer_replication):
        return "its adapter is not a LoRA over the model's own layers"
    return None


class Policy:
    """A causal language model that scores tokens. It computes in `dtype`; trained weights may have a wider one."""

    def __init__(self, network: Any, dtype: torch.dtype, share_prompt: bool = True) -> None:
        self.network, self.dtype = network, dtype
        self.device: torch.device = next(network.parameters()).device
        if self.device.type == "cpu":
            reuse_freed_memory()
        self.config = network.config.get_text_config()
        obstacle = why_not_shared(self.config) or _odd_adapter(network)
        self.shares_prompt = share_prompt and obstacle is None
        if self.shares_prompt:
            network.set_attn_implementation(IMPLEMENTATION)
        elif share_prompt:
            log.warning("This model takes the plain path, which computes a prompt once for each reply: %s.", obstacle)
        self.flash = self.shares_prompt and has_flash(self.device, dtype, head_width(self.config))
        if self.shares_prompt:
            fuse(network)
        network.eval()

    def autocast(self) -> AbstractContextManager[Any]:
        """The autocast context, without its weight cache, which a CUDA graph would go on reading once it is freed."""
        enabled = self.dtype == torch.bfloat16
        return torch.autocast(self.device.type, torch.bfloat16, enabled=enabled, cache_enabled=False)

    def stop_tokens(self, end_of_turn: int) -> frozenset[int]:
        own = self.network.generation_config.eos_token_id
        return frozenset([end_of_turn, *([own] if isinstance(own, int) else own or [])])

    def tensor(self, values: Sequence[Any]) -> Tensor:
        return torch.tensor(values, dtype=torch.long, device=self.device)

    def logprobs(self, prompt: Tokens, replies: Sequence[Tokens], temperature: float = 1.0) -> Tensor:
        """The replies' token log-probabilities [replies, tokens], padded with 0."""
        return self.read(prompt, replies, temperature)[0]

    def read(self, prompt: Tokens, replies: Sequence[Tokens], temperature: float = 1.0) -> tuple[Tensor, Tensor]:
        """The log-probabilities, and from the same pass the states that predict the tokens [replies, tokens, width]."""
        return self.read_groups([(prompt, replies)], temperature)[0]

    def prefill(self, prompt: Tokens) -> Prefill | None:
        """The prefill of a prompt but for its last token, whose state predicts a reply's first."""
        return self.prefill_of(prompt[:-1])

    def prefill_of(self, tokens: Tokens) -> Prefill | None:
        """The keys and values of these tokens, for later passes to go on from. None if they could not."""
        if not (self.shares_prompt and tokens and has_fixed_rope(self.config)):
            return None
        row = self.row([tokens])
        layers: list[KeysValues] = []
        self._set_mode()
        with self.autocast(), suppress(PrefillDone):
            self._row_states(row, Recording(row, self.network, layers))
        return Prefill(self.network, tokens, layers)

    def read_groups(
        self,
        groups: Sequence[tuple[Tokens, Sequence[Tokens]]],
        temperature: float = 1.0,
        prefill: Prefill | None = None,
    ) -> list[tuple[Tensor, Tensor]]:
        """`read` for several prompts and their replies, in one pass. It reuses a `prefill` that serves them."""
        sequences = [[*prompt, *reply] for prompt, replies in groups for reply in replies]
        scored = [range(len(prompt), len(prompt) + len(reply)) for prompt, replies in groups for reply in replies]
        flat = self.read_tokens(sequences, scored, temperature, prefill)
        logprobs, states = (iter(values.split([len(positions) for positions in scored])) for values in flat)

        def padded(rows: Iterator[Tensor], count: int) -> Tensor:
            return pad_sequence(list(islice(rows, count)), batch_first=True)

        return [(padded(logprobs, len(replies)), padded(states, len(replies))) for _, replies in groups]

    def token_logprobs(self, sequences: Sequence[Tokens], scored: Sequence[Tokens], temperature: float = 1.0) -> Tensor:
        """The log-probability of each sequence's tokens at its `scored` positions, flat and in float32.

        They are of the tempered distribution, as the sampler's are.
        """
        return self._read(sequences, scored, temperature)[0]

    def read_tokens(
        self, sequences: Sequence[Tokens], scored: Sequence[Tokens], temperature: float, prefill: Prefill | None = None
    ) -> tuple[Tensor, Tensor]:
        """`token_logprobs`, with the states that predict those tokens. It reuses a `prefill` that serves them."""
        prompts = (tokens[: positions[0]] for tokens, positions in zip(sequences, scored, strict=True))
        serves = prefill and prefill.serves(self.network, *prompts)
        return self._read(sequences, scored, temperature, prefill if serves else None)

    def row(self, sequences: Sequence[Tokens], past: Sequence[KeysValues] = ()) -> PrefixTree:
        kind = FlashPrefixTree if self.flash else CpuPrefixTree if self.device.type == "cpu" else PrefixTree
        return kind(sequences, self.device, past)

    def logits(self, states: Tensor) -> Tensor:
        """The output layer: [..., width] -> [..., vocabulary]."""
        return self.capped(self.network.get_output_embeddings()(states))

    def capped(self, logits: Tensor) -> Tensor:
        return soft_capped(logits, getattr(self.network.config, "final_logit_softcapping", None))

    def row_logits(self, row: PrefixTree, places: Tensor) -> Tensor:
        """The logits [places, vocabulary] at these places of a packed row."""
        return self.logits(self._row_states(row)[places])

    def _set_mode(self) -> None:
        if self.network.training != torch.is_grad_enabled():
            self.network.train(torch.is_grad_enabled())

    def _row_states(self, row: PrefixTree, layout: Layout | None = None) -> Tensor:
        tokens, positions = self.tensor([row.tokens]), self.tensor([row.positions])
        output = self.network.get_decoder()(input_ids=tokens, position_ids=positions, **layout_arguments(layout or row))
        return output.last_hidden_state.squeeze(0)

    def _read(
        self, sequences: Sequence[Tokens], scored: Sequence[Tokens], temperature: float, prefill: Prefill | None = None
    ) -> tuple[Tensor, Tensor]:
        """Flat log-probabilities and hidden states. A sequence's last token predicts nothing, so it is not fed."""
        self._set_mode()
        fed = [tokens[:-1] for tokens in sequences]
        predictors = [(index, position - 1) for index, positions in enumerate(scored) for position in positions]
        targets = self.tensor([sequences[index][at + 1] for index, at in predictors])
        with self.autocast():
            if not self.shares_prompt:
                return self._read_plain(fed, predictors, targets, temperature)
            row = self.row(fed, prefill.layers if prefill else ())
            return self._read_shared(row, predictors, targets, temperature)

    def _read_shared(
        self, row: PrefixTree, predictors: Sequence[tuple[int, int]], targets: Tensor, temperature: float
    ) -> tuple[Tensor, Tensor]:
        """`_read` over a prefix tree. `predictors` are (sequence, position). Logits are chunked, and not kept."""
        head = self.network.get_output_embeddings()
        places = self.tensor([row.paths[index][at] - row.first for index, at in predictors])
        # Replies share places, and plain indexing would add up their gradients in whatever order the threads come.
        states = self._row_states(row).index_select(0, places)

        def chunk(some: Tensor, wanted: Tensor) -> Tensor:
            return _tempered(self.logits(some), temperature).gather(-1, wanted[:, None])[:, 0]

        head_learns = torch.is_grad_enabled() and any(weight.requires_grad for weight in head.parameters())
        most = MOST_LOGITS if head_learns or self.device.type != "cpu" else MOST_LOGITS_ON_CPU
        size = max(most // len(head.weight), 1)
        parts = list(zip(states.split(size), targets.split(size), strict=True))
        if not head_learns:
            return torch.cat([_under_frozen_head(self.logits, *part, temperature) for part in parts]), states
        earlier = [checkpoint(chunk, *part, use_reentrant=False) for part in parts[:-1]]
        return torch.cat([*earlier, chunk(*parts[-1])]), states

    def _read_plain(
        self, fed: Sequence[Tokens], predictors: Sequence[tuple[int, int]], targets: Tensor, temperature: float
    ) -> tuple[Tensor, Tensor]:
        """`_read` with a row for each sequence. Padding comes last, where no earlier token can see it."""
        batch = pad_sequence([self.tensor(tokens) for tokens in fed], batch_first=True)
        tail = batch.shape[1] - min(at for _, at in predictors)
        given: list[Tensor] = []
        with self.network.get_output_embeddings().register_forward_pre_hook(lambda _, inputs: given.extend(inputs)):
            logits = self.network(input_ids=batch, logits_to_keep=tail, use_cache=False).logits
        rows = self.tensor([(index + 1) * tail - batch.shape[1] + at for index, at in predictors])
        logprobs = _tempered(logits[:, -tail:].flatten(0, 1), temperature)
        return logprobs[rows, targets], given[0][:, -tail:].flatten(0, 1)[rows]


def _tempered(logits: Tensor, temperature: float) -> Tensor:
    return (logits if temperature == 1 else logits.float() / temperature).log_softmax(-1, dtype=torch.float32)


def _under_frozen_head(head: Callable[[Tensor], Tensor], states: Tensor, targets: Tensor, temperature: float) -> Tensor:
    """Log-probabilities whose gradient to each state is taken at once, in the logits' place, so that none are kept."""
    loose = states.detach().requires_grad_(states.requires_grad)
    logits = head(loose)
    wide = logits.detach().float()
    if temperature != 1:
        wide /= temperature
    logprobs = torch.log_softmax(wide, -1, out=wide).gather(-1, targets[:, None])
    if not logits.requires_grad:
        return logprobs[:, 0]
    # The softmax less a one-hot: the gradient of the negative log-probability to the tempered logits.
    (slopes,) = torch.autograd.grad(logits, loose, wide.exp_().scatter_(-1, targets[:, None], logprobs.expm1()))
    return logprobs[:, 0] - ((states - states.detach()) * slopes.float()).sum(-1) / temperature
