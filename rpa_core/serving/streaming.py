"""What may be shown of a text that the model is still writing. It imports no torch."""

from dataclasses import dataclass

from rpa_core.types.output_format import BOX, END_THINK, THINK, Form, split_output

_TAG_BEGINNINGS = [tag[:end] for tag in (THINK, END_THINK, BOX) for end in range(1, len(tag))]


@dataclass(frozen=True)
class Words:
    """The thought and the reply that a user is shown."""

    thought: str = ""
    reply: str = ""


def finished_words(text: str) -> Words:
    """A finished text's thought and reply. The reply is the one that evaluation would score."""
    output = split_output(text)
    return Words(output.thought or "", output.reply)


def words_so_far(text: str, form: Form) -> Words:
    """What may be shown of a partial text: no half character or tag, nor what may yet be part of the thought."""
    text = text.rstrip("\ufffd")
    text = text.removesuffix(next((begun for begun in _TAG_BEGINNINGS if text.endswith(begun)), ""))
    words, (_, closed, after) = finished_words(text), text.partition(END_THINK)
    replying = form == "plain" or (bool(closed) and (form == "thought" or BOX in after))
    return words if replying else Words(words.thought)
