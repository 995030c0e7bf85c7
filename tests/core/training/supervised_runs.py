"""What the tests of Neeko and DPO pass to their trainers."""

import torch

from rpa_core.config.data import PromptSettings
from rpa_core.config.training import ComputeSettings, LoraSettings
from rpa_core.models.policy import Policy, load_network
from tests.core.training.runs import kill_at

THOUGHT = PromptSettings(form="thought", explain_form="unless_taught").style(taught=True)


def shared(folder, progress=None, **compute):
    folder.mkdir(exist_ok=True)
    return {
        "lora": LoraSettings(rank=4, alpha=8),
        "style": THOUGHT,
        "compute": ComputeSettings(dtype="float32", **compute),
        "seed": 0,
        "folder": folder,
        "progress": progress or kill_at(None),
    }


def loaded(weights):
    return Policy(load_network(weights, torch.device("cpu"), torch.float32), torch.float32)


@torch.no_grad()
def logprob(policy, renderer, item):
    """Of the item's gold answer."""
    return policy.logprobs(renderer.prompt(item).tokens, [renderer.answer(item)]).sum().item()
