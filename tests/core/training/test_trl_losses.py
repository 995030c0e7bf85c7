"""Our losses and their gradients against TRL's, on one batch whose ratios are away from 1."""

import pytest
import torch
from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer, RLOOConfig, RLOOTrainer

from rpa_core.algorithms.losses import Clipping, importance_ratio, token_weights
from rpa_core.algorithms.method import Trace
from rpa_core.models.policy import Policy
from tests.core.algorithms.groups import group, method
from tests.tiny import tiny_network, tiny_tokenizer

LENGTHS, LIMIT, TEMPERATURE = (6, 1, 4, 6, 3, 5), 9, 0.8
REWARDS = [0.1, 0.9, 0.4, 0.2, 0.8, 0.7]
# Each reply's tokens drift one way, so that whole replies are clipped on both sides, and some on neither.
DRIFTS = torch.tensor([-0.4, 0.5, 0.0, 0.05, 0.0, -0.4])[:, None]


def trl_trainer(name, kl, folder):
    tiny_network().save_pretrained(folder)
    shared = {"beta": kl, "epsilon": 0.2, "epsilon_high": 0.3, "temperature": TEMPERATURE, "report_to": []}
    shared |= {"num_generations": 6, "per_device_train_batch_size": 6, "max_completion_length": LIMIT}
    shared |= {"bf16": False, "use_cpu": True, "gradient_checkpointing": False}
    if name == "rloo":
        trainer, arguments = RLOOTrainer, RLOOConfig(str(folder), **shared)
    else:
        loss = {"loss_type": "grpo", "importance_sampling_level": "sequence"} if name == "gspo" else {"loss_type": name}
        # By default TRL multiplies the KL term by the ratio, which equation 2 does not.
        trainer, arguments = GRPOTrainer, GRPOConfig(str(folder), use_bias_correction_kl=False, **loss, **shared)
    return trainer(
        str(folder),
        reward_funcs=lambda completions, **_: [0.0] * len(completions),
        args=arguments,
        train_dataset=Dataset.from_dict({"prompt": ["a"]}),
        processing_class=tiny_tokenizer(),
    )


# TRL's RLOO has no KL term in its loss.
@pytest.mark.parametrize(
    ("name", "kl"), [("grpo", 0.05), ("dr_grpo", 0.05), ("dapo", 0.05), ("gspo", 0.05), ("rloo", 0)]
)
def test_loss_and_gradients_match_trl(name, kl, tmp_path):
    policy = Policy(tiny_network(), torch.float32)
    prompt, replies = list(range(5, 25)), [torch.randint(1, 250, (length,)).tolist() for length in LENGTHS]
    mask = torch.arange(max(LENGTHS)) < torch.tensor(LENGTHS)[:, None]
    built = method(name, kl=kl, clipping=Clipping(0.2, 0.3, None), limit=LIMIT)
    logprobs = policy.logprobs(prompt, replies, TEMPERATURE)
    old = logprobs.detach() - DRIFTS + 0.05 * torch.randn(mask.shape)
    reference = logprobs.detach() + 0.5 * torch.randn(mask.shape)
    scores = group(REWARDS, lengths=LENGTHS)
    advantages = built.advantages([scores])[0].float()
    (shares,) = token_weights([mask], built.mean, LIMIT)
    ours = (built.token_losses(logprobs, advantages[:, None], Trace(scores, mask, old, reference)) * shares).sum()

    trainer = trl_trainer(name, kl, tmp_path)
    batch = {
        "prompt_ids": torch.tensor([prompt] * len(replies)),
        "prompt_mask": torch.ones(len(replies), len(prompt), dtype=torch.long),
        "completion_ids": torch.nn.utils.rnn.pad_sequence([torch.tensor(r) for r in replies], batch_first=True),
        "completion_mask": mask.long(),
        "advantages": advantages,
        "old_per_token_logps": old,
        "old_logps": (old * mask).sum(-1),
        "ref_per_token_logps": reference,
        "num_items_in_batch": mask.sum(),
    }
    theirs = trainer.compute_loss(trainer.model.eval(), batch)
    ratios = importance_ratio(logprobs, old, mask, built.ratio)[:, 0]
    assert ratios[0] < 0.8 and advantages[0] < 0 and ratios[1] > 1.3 and advantages[1] > 0 and 0.8 < ratios[2] < 1.3
    torch.testing.assert_close(
        (ours, torch.autograd.grad(ours, list(policy.network.parameters()))),
        (theirs, torch.autograd.grad(theirs, list(trainer.model.parameters()))),
        atol=1e-5,
        rtol=1e-4,
    )
