"""Items with their replies."""

from rpa_core.types.rollouts import Prompt
from rpa_core.types.rows import ReplyRow


def reply_to(prompt, text, failure=None):
    return ReplyRow(prompt.item, "", "", "en", "", None, None, text, text, 1, True, False, failure=failure)


def answered(texts, reference=None):
    prompts = [Prompt(f"a:{n}", "", "", "", (), reference=reference) for n in range(len(texts))]
    return prompts, [reply_to(prompt, text) for prompt, text in zip(prompts, texts, strict=True)]
