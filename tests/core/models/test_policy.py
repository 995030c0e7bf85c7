from unittest.mock import patch

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rpa_core.models.attention import ARCHITECTURES, PrefixTree, Scoring
from rpa_core.models.cpu_attention import CpuPrefixTree
from rpa_core.models.policy import Policy
from tests.tiny import tiny_network, with_random_lora

PROMPT = list(range(10, 40))
# Unequal lengths, one of a single token, a common beginning, one inside another, and a repeat.
REPLIES = [[5, 6, 7, 8, 9], [3], [5, 6, 1, 2], [5, 6, 7], [9, 9, 9, 9, 9, 9, 9], [5, 6, 1, 2]]


UNUSUAL = {
    "mistral": {"sliding_window": 8},
    "gemma2": {"sliding_window": 8, "attn_logit_softcapping": 0.5, "final_logit_softcapping": 2.0},
    "gemma3_text": {"sliding_window": 3, "layer_types": ["sliding_attention", "full_attention"]},
    "smollm3": {"no_rope_layers": [1, 0]},
    "qwen3_moe": {},
}


def stock_logprobs(network, prompt, replies, temperature=1.0):
    """One reply at a time, through the model as transformers ships it."""
    rows = []
    for reply in replies:
        logits = network(input_ids=torch.tensor([[*prompt, *reply]])).logits[0, len(prompt) - 1 : -1]
        rows.append((logits / temperature).log_softmax(-1)[range(len(reply)), reply])
    return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)


def loss_and_gradients(network, logprobs):
    loss = (logprobs * torch.randn(logprobs.shape, generator=torch.manual_seed(1))).sum()
    loss.backward()
    return logprobs, loss, {name: weight.grad for name, weight in network.named_parameters() if weight.requires_grad}


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("lora", [True, False])
@pytest.mark.parametrize("path", ["shared", "checkpointed", "plain"])
def test_loss_and_gradients_equal_stock_transformers_first_tokens_included(architecture, lora, path):
    ours, stock = (tiny_network(architecture) for _ in range(2))
    if lora:
        ours, stock = with_random_lora(ours), with_random_lora(stock)
    if path == "checkpointed":
        ours.gradient_checkpointing_enable({"use_reentrant": False})
    policy = Policy(ours, torch.float32, share_prompt=path != "plain")
    assert policy.shares_prompt == (path != "plain")
    torch.testing.assert_close(
        loss_and_gradients(ours, policy.logprobs(PROMPT, REPLIES, 0.7)),
        loss_and_gradients(stock, stock_logprobs(stock, PROMPT, REPLIES, 0.7)),
        atol=1e-4,
        rtol=1e-4,
    )


@pytest.mark.parametrize("tuned", [lambda network: network, with_random_lora])
def test_products_as_large_as_a_real_models_give_the_same_loss_and_gradients(tuned, monkeypatch):
    monkeypatch.setattr("rpa_core.models.fused_layers.ONE_DNN_WORK", 0)
    ours, stock = (tuned(tiny_network("qwen2")) for _ in range(2))
    torch.testing.assert_close(
        loss_and_gradients(ours, Policy(ours, torch.float32).logprobs(PROMPT, REPLIES)),
        loss_and_gradients(stock, stock_logprobs(stock, PROMPT, REPLIES)),
        atol=1e-4,
        rtol=1e-4,
    )


def test_the_prompt_is_computed_once():
    policy, fed = Policy(tiny_network(), torch.float32), []
    policy.network.get_input_embeddings().register_forward_pre_hook(lambda _, inputs: fed.append(inputs[0].numel()))
    policy.logprobs(PROMPT, [[1, 2, 3], [4, 5, 6], [7, 8, 9]])
    assert fed == [len(PROMPT) + 3 * 2]


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=6), min_size=1, max_size=6))
def test_a_shared_row_holds_each_distinct_beginning_once(sequences):
    row = PrefixTree(sequences, torch.device("cpu"))
    assert [[row.tokens[place] for place in path] for path in row.paths] == sequences
    assert [[row.positions[place] for place in path] for path in row.paths] == [list(range(len(s))) for s in sequences]
    assert len(row.tokens) == len({tuple(s[: end + 1]) for s in sequences for end in range(len(s))})


@pytest.mark.parametrize(("architecture", "changes"), UNUSUAL.items())
@pytest.mark.parametrize("checkpointed", [False, True])
def test_windows_caps_and_experts_take_the_shared_path_with_eager_attentions_gradients(
    architecture, changes, checkpointed
):
    ours, stock = (with_random_lora(tiny_network(architecture, **changes)) for _ in range(2))
    stock.set_attn_implementation("eager")
    if checkpointed:
        ours.gradient_checkpointing_enable({"use_reentrant": False})
    policy = Policy(ours, torch.float32)
    ((logprobs, _),) = policy.read_groups([(PROMPT, REPLIES)], 0.7, policy.prefill(PROMPT))
    assert policy.shares_prompt
    torch.testing.assert_close(
        loss_and_gradients(ours, logprobs),
        loss_and_gradients(stock, stock_logprobs(stock, PROMPT, REPLIES, 0.7)),
        atol=1e-4,
        rtol=1e-4,
    )


def test_another_architecture_takes_the_plain_path_and_the_log_says_so(caplog):
    policy = Policy(tiny_network("phi3"), torch.float32)
    assert "plain path" in caplog.text and "'phi3'" in caplog.text
    expected = stock_logprobs(tiny_network("phi3"), PROMPT, REPLIES)
    torch.testing.assert_close(policy.logprobs(PROMPT, REPLIES), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("limit", "tuned"), [("MOST_LOGITS", lambda n: n), ("MOST_LOGITS_ON_CPU", with_random_lora)])
def test_logits_in_chunks_give_the_same_loss_and_gradients(limit, tuned, monkeypatch):
    ours, stock, held = tuned(tiny_network()), tuned(tiny_network()), []
    monkeypatch.setattr(f"rpa_core.models.policy.{limit}", 5 * ours.config.vocab_size)
    ours.get_output_embeddings().register_forward_pre_hook(lambda _, inputs: held.append(len(inputs[0])))
    torch.testing.assert_close(
        loss_and_gradients(ours, Policy(ours, torch.float32).logprobs(PROMPT, REPLIES)),
        loss_and_gradients(stock, stock_logprobs(stock, PROMPT, REPLIES)),
        atol=1e-4,
        rtol=1e-4,
    )
    assert max(held) == 5


def test_several_threads_give_the_same_gradient_every_time(request):
    threads = torch.get_num_threads()
    request.addfinalizer(lambda: torch.set_num_threads(threads))
    torch.set_num_threads(2)
    network, replies = tiny_network(), [[token % 200] for token in range(3000)]
    policy, gradients = Policy(network, torch.float32), set()
    for _ in range(6):
        network.zero_grad()
        loss_and_gradients(network, policy.logprobs(PROMPT, replies))
        gradients.add(network.get_input_embeddings().weight.grad.numpy().tobytes())
    assert len(gradients) == 1


@pytest.mark.parametrize("queries", [1, 4, 7])
def test_attention_in_blocks_of_any_size_gives_the_same_loss_and_gradients(queries, monkeypatch):
    monkeypatch.setattr("rpa_core.models.cpu_attention.QUERIES", queries)
    ours, stock = tiny_network(), tiny_network()
    torch.testing.assert_close(
        loss_and_gradients(ours, Policy(ours, torch.float32).logprobs(PROMPT, REPLIES)),
        loss_and_gradients(stock, stock_logprobs(stock, PROMPT, REPLIES)),
        atol=1e-4,
        rtol=1e-4,
    )


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_in_bfloat16_gradients_are_as_near_to_float32_as_the_plain_path_s(architecture):
    def gradient(dtype, share_prompt):
        network = with_random_lora(tiny_network(architecture).bfloat16().to(dtype))
        *_, found = loss_and_gradients(network, Policy(network, dtype, share_prompt).logprobs(PROMPT, REPLIES))
        return torch.cat([part.flatten() for part in found.values()])

    exact = gradient(torch.float32, False)
    ours, plain = ((gradient(torch.bfloat16, shared) - exact).norm() for shared in (True, False))
    assert ours < 1.5 * plain < 0.2 * exact.norm()


@given(
    st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=9), min_size=1, max_size=6),
    st.sampled_from([1, 3, 128]),
    st.sampled_from([Scoring(0.3), Scoring(0.3, window=2), Scoring(0.3, window=4, cap=0.5)]),
)
def test_blocks_that_span_branches_attend_as_each_branch_does_alone(sequences, queries, scoring):
    def result(row):
        parts = [part.clone().requires_grad_() for part in drawn]
        output = row.attend(0, *parts, scoring)
        return output, *torch.autograd.grad(output.square().sum(), parts)

    ours, exact = (kind(sequences, torch.device("cpu")) for kind in (CpuPrefixTree, PrefixTree))
    drawn = [torch.randn(1, n, len(ours.tokens), 8, generator=torch.manual_seed(at)) for at, n in enumerate((4, 2, 2))]
    with patch("rpa_core.models.cpu_attention.QUERIES", queries):
        torch.testing.assert_close(result(ours), result(exact), atol=1e-4, rtol=1e-4)


def test_attention_over_bfloat16_is_near_that_in_float32():
    def result(row, dtype):
        parts = [part.to(dtype).requires_grad_() for part in given]
        output = row.attend(0, *parts, Scoring(0.3))
        return [part.float() for part in (output, *torch.autograd.grad(output.float().square().sum(), parts))]

    ours, exact = (
        kind([PROMPT + reply for reply in REPLIES], torch.device("cpu")) for kind in (CpuPrefixTree, PrefixTree)
    )
    given = [torch.randn(1, heads, len(ours.tokens), 8, generator=torch.manual_seed(heads)) for heads in (4, 2, 2)]
    for near, expected in zip(result(ours, torch.bfloat16), result(exact, torch.float32), strict=True):
        assert (near - expected).norm() < 0.03 * expected.norm()
