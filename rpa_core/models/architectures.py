"""Which architectures load as chat models, and what sets some apart. It imports torch only for an unfamiliar one."""

from collections.abc import Mapping
from typing import Any

IMAGE_TEXT = ("mistral3",)
"""Multimodal architectures that answer text alone as a causal language model does, though transformers lists them
only as image-text models. Each is tested."""
FAMILIAR = (
    *("llama", "mistral", "mixtral", "qwen2", "qwen3", "qwen3_moe", "qwen3_5", "smollm3", "phi3", "gpt_oss"),
    *("gemma2", "gemma3", "gemma3_text"),
)
"""Some of transformers' causal language models. Its whole list takes seconds to import."""


def why_not_loaded(config: Mapping[str, Any]) -> str | None:
    """Why the model with this `config.json` cannot be loaded as a chat model, or None if it can."""
    architecture = str(config.get("model_type"))
    if architecture in (*FAMILIAR, *IMAGE_TEXT):
        return None
    from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, MODEL_MAPPING_NAMES

    if architecture in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        return None
    if "auto_map" in config and architecture not in MODEL_MAPPING_NAMES:
        return f"its architecture '{architecture}' needs code of its own, which rpa-lab does not run"
    return f"transformers does not load its architecture '{architecture}' as a causal language model"
