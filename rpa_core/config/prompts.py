"""How an item becomes a prompt."""

from typing import Literal

from rpa_core.config.settings import Count, Settings
from rpa_core.form import Form


class PromptStyle(Settings):
    """How one model is prompted."""

    max_tokens: int
    long_profile: Literal["keep", "cut"]
    explain_form: bool
    form: Form = "focus"


class PromptSettings(Settings):
    form: Form = "focus"
    """[The form](prompts.md#forms) that training teaches. A model that was not taught it answers plainly."""
    max_tokens: Count = 2048
    """A longer prompt loses its oldest turns. The explanation of the form is not counted."""
    long_profile: Literal["keep", "cut"] = "keep"
    """`cut` shortens a long profile before it drops turns, and `keep` leaves it whole."""
    explain_form: Literal["always", "unless_taught"] = "always"
    """`unless_taught` saves [the explanation's](prompts.md) tokens for models that learn the form in SFT."""

    def style(self, *, taught: bool, form: Form | None = None) -> PromptStyle:
        """`taught`: the model is an SFT stage, or comes after one. `form`: the model's own, if it has one."""
        explain = self.explain_form == "always" or not taught
        return PromptStyle(
            max_tokens=self.max_tokens, long_profile=self.long_profile, explain_form=explain, form=form or self.form
        )

    def untaught(self, form: Form | None = None) -> PromptStyle:
        """For a model that is evaluated as it is. It answers plainly, unless the user names a `form` that it knows."""
        return self.style(taught=False, form=form or "plain")
