"""OAR's influences against the formulas on a stock model, one reply at a time, and what it reads of a policy."""

import pytest
import torch

from rpa_core.algorithms.oar import ReplySpans
from rpa_core.models.policy import Policy
from rpa_core.models.policy_reader import PolicyReader
from rpa_core.types.rollouts import Group, Rollout, Segment
from tests.core.algorithms.groups import group, method
from tests.tiny import tiny_network, tiny_tokenizer, with_random_lora

PROMPT, PAD, NOISE = tuple(range(5, 15)), 3, 0.05
# The replies begin alike, which must not let one's gradient reach the other.
REPLIES, THOUGHTS = [(20, 21, 22, 23, 24, 25, 26), (20, 21, 40, 41, 42)], [slice(1, 4), slice(0, 2)]
ANSWERS = [slice(5, 7), slice(2, 5)]
TOKENIZER = tiny_tokenizer()


def reader(share_prompt=True, text=TOKENIZER.decode, network=None):
    return PolicyReader(Policy(network or with_random_lora(tiny_network()), torch.float32, share_prompt), text, PAD)


def influences(name, model, **options):
    replies = [
        ReplySpans(model.embed(tokens), *spans) for tokens, *spans in zip(REPLIES, THOUGHTS, ANSWERS, strict=True)
    ]
    return method(name, model=model, **options).influences(PROMPT, replies)


def stock_answer(network, embedded, answer):
    whole = torch.cat([network.get_input_embeddings()(torch.tensor(PROMPT)), embedded])
    logits = network(inputs_embeds=whole[None]).logits[0, len(PROMPT) - 1 :]
    return torch.distributions.Categorical(logits=logits[answer].mean(0).double())


@pytest.mark.parametrize(("share_prompt", "tokens_a_pass"), [(True, 4096), (True, 14), (False, 4096)])
def test_oar_p_is_the_divergence_with_the_pad_token_in_one_place(share_prompt, tokens_a_pass, monkeypatch):
    monkeypatch.setattr("rpa_core.algorithms.oar.TOKENS_A_PASS", tokens_a_pass)
    network, expected = with_random_lora(tiny_network()), []
    for tokens, thought, answer in zip(REPLIES, THOUGHTS, ANSWERS, strict=True):
        copies = [tokens, *((*tokens[:at], PAD, *tokens[at + 1 :]) for at in range(thought.start, thought.stop))]
        clean, *masked = (
            stock_answer(network, network.get_input_embeddings()(torch.tensor(c)), answer) for c in copies
        )
        expected.append(torch.stack([torch.distributions.kl_divergence(clean, one) for one in masked]))
    torch.testing.assert_close(influences("oar_p", reader(share_prompt)), expected, rtol=1e-3, atol=0)


@pytest.mark.parametrize("share_prompt", [True, False])
def test_oar_g_is_the_gradient_times_the_embedding(share_prompt):
    network, model, expected = with_random_lora(tiny_network()), reader(share_prompt), []
    torch.manual_seed(1)
    for tokens, thought, answer in zip(REPLIES, THOUGHTS, ANSWERS, strict=True):
        embedded = network.get_input_embeddings()(torch.tensor(tokens)).requires_grad_()
        noise = torch.zeros_like(embedded)
        noise[thought] = NOISE * torch.randn(noise[thought].shape)
        clean, noisy = stock_answer(network, embedded.detach(), answer), stock_answer(network, embedded + noise, answer)
        (gradient,) = torch.autograd.grad(torch.distributions.kl_divergence(clean, noisy), embedded)
        expected.append((gradient * embedded)[thought].sum(-1).abs().double())
    torch.manual_seed(1)
    torch.testing.assert_close(influences("oar_g", model, noise=NOISE), expected, rtol=1e-2, atol=0)


@pytest.mark.parametrize(
    ("text", "opened", "parts"),
    [
        ("<think>why</think>so", False, ("why", "so")),
        ("oh <think>为什么</think>好", False, ("为什么", "好")),
        ("why</think>so</think>", False, ("why", "so</think>")),
        ("why</think>so", True, ("why", "so")),
        ("<think>why", False, None),
        ("<think></think>so", False, None),
        ("<think>why</think> ", False, None),
        ("so", False, None),
    ],
)
def test_spans_are_the_thought_without_its_tags_and_what_follows(text, opened, parts):
    tokens = TOKENIZER.encode(text)
    spans = reader(text=lambda tokens: "<think>" * opened + TOKENIZER.decode(list(tokens))).spans(tokens)
    assert (spans and tuple(TOKENIZER.decode(tokens[span]) for span in spans)) == parts


@pytest.mark.parametrize("name", ["oar_g", "oar_p"])
def test_only_the_thoughts_tokens_are_reweighted_and_their_mean_stays(name):
    scored, texts = group([1, 0]), ("<think>because</think>yes", "no")
    rollouts = tuple(Rollout((Segment(tuple(TOKENIZER.encode(text))),), ()) for text in texts)
    oar = method(name, model=reader())
    (advantages,) = oar.advantages([Group(scored.prompt, PROMPT, rollouts, scored.scores)])
    weights = advantages / method("grpo").advantages([scored])[0][:, None]
    assert (weights[0, :7] == 1).all() and (weights[0, 14:] == 1).all() and (weights[1] == 1).all()
    assert weights[0, 7:14].mean() == pytest.approx(1) and weights[0, 7:14].max() == pytest.approx(
        30 * float(weights[0, 7:14].min())
    )


@pytest.mark.parametrize("architecture", ["llama", "qwen3", "gpt2"])
def test_the_readers_states_are_those_of_the_update_and_give_its_log_probabilities(architecture):
    policy = Policy(tiny_network(architecture), torch.float32)
    model = PolicyReader(policy, str, PAD)
    with torch.no_grad():
        logprobs, states = policy.read(PROMPT, REPLIES)
        torch.testing.assert_close(model.states(PROMPT, [model.embed(r) for r in REPLIES]), states, atol=1e-5, rtol=0)
        again = model.logits(states[0]).log_softmax(-1)[range(len(REPLIES[0])), REPLIES[0]]
    torch.testing.assert_close(again, logprobs[0], atol=1e-5, rtol=0)
