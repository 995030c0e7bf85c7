"""The RL methods that ship, by the names that a study gives them."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from rpa_core.algorithms.character_r1 import CharacterR1
from rpa_core.algorithms.crpo import Crpo
from rpa_core.algorithms.dapo import Dapo
from rpa_core.algorithms.dr_grpo import DrGrpo
from rpa_core.algorithms.gdpo import Gdpo
from rpa_core.algorithms.grpo import Grpo
from rpa_core.algorithms.gspo import Gspo
from rpa_core.algorithms.losses import Clipping, LossAggregation, RatioLevel
from rpa_core.algorithms.method import Method, Reader, Setup
from rpa_core.algorithms.moa import Moa
from rpa_core.algorithms.moa_ppo import MoaPpo
from rpa_core.algorithms.oar import OarG, OarP
from rpa_core.algorithms.ppo import Ppo
from rpa_core.algorithms.reinforce_pp import ReinforcePp
from rpa_core.algorithms.remax import Remax
from rpa_core.algorithms.rloo import Rloo
from rpa_core.plugins import load_class
from rpa_core.types.errors import UserError
from rpa_core.types.rollouts import Prompt, Reward

if TYPE_CHECKING:
    from rpa_core.config.methods import MethodSettings

METHODS: dict[str, type[Method]] = {
    "character_r1": CharacterR1,
    "crpo": Crpo,
    "dapo": Dapo,
    "dr_grpo": DrGrpo,
    "gdpo": Gdpo,
    "grpo": Grpo,
    "gspo": Gspo,
    "moa": Moa,
    "moa_ppo": MoaPpo,
    "oar_g": OarG,
    "oar_p": OarP,
    "ppo": Ppo,
    "reinforce_pp": ReinforcePp,
    "remax": Remax,
    "rloo": Rloo,
}


def build_method(
    algorithm: type[Method],
    settings: "MethodSettings",
    rewards: tuple[Reward, ...],
    character_group: Callable[[Prompt], str],
    model: Reader,
) -> Method:
    clipping = Clipping(settings.clip_low, settings.clip_high, settings.dual_clip)
    size, limit, beta = settings.group_size, settings.max_new_tokens, settings.kl_coefficient
    setup = Setup(rewards, size, limit, clipping, beta, character_group, model, settings.guidance)
    return algorithm(setup, **settings.arguments())


def find_method(settings: "MethodSettings", folder: Path | None = None) -> type[Method]:
    """The class of a shipped method, or of a user's own, which is looked for in `folder` first."""
    if settings.plugin:
        return load_method(settings.plugin, folder, settings.arguments())
    return METHODS[settings.method]


def load_method(spec: str, folder: Path | None, options: Iterable[str]) -> type[Method]:
    method = load_class(spec, folder, Method, ("setup",), tuple(options))  # type: ignore[type-abstract]
    for key, choices in (("ratio", get_args(RatioLevel)), ("mean", get_args(LossAggregation))):
        if getattr(method, key) not in choices:
            raise UserError(f"'{spec}' has the {key} {getattr(method, key)!r}; expected one of {', '.join(choices)}")
    return method
