"""Loading a chat model's tokenizer."""

from pathlib import Path
from typing import Any


def load_tokenizer(folder: Path) -> Any:
    """Load the tokenizer with its chat template, whether or not `mistral_common` is installed.

    With that package, which vLLM brings, a folder that has a `tekken.json` would give a class that takes no template.
    """
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder, mistral_format=False)
