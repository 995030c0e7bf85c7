"""A user's RL method, as `module:Class`."""

from dataclasses import dataclass

from rpa_assets.sources.functions import FunctionSource


@dataclass(frozen=True)
class MethodSource(FunctionSource):
    options: tuple[str, ...]
    """The names of the options that the study gives it."""

    def load(self) -> None:
        from rpa_core.training.custom_method import load_method

        load_method(self.name, self.folder, self.options)
