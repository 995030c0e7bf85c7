"""The settings of each RL method, and the `rl` section that lists them."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from rpa_core.config.settings import (
    Count,
    Name,
    NonNegative,
    Positive,
    PositiveShare,
    Share,
    Whole,
    as_list,
    expand_plugin,
)
from rpa_core.config.supervised import SUPERVISED_METHODS
from rpa_core.config.training import RlSettings, StudyTraits

FEWEST_REPLY_STATES = 10
PAPERS_HORIZON = 5000.0
"""It stands in the fingerprint of a CRPO whose β never moves."""


class _OneMethod(RlSettings):
    method: str
    """The [method](guide/training.md#methods), or `module:Class` for [your own](extending.md#an-rl-method)."""
    display_name: ClassVar[str] = ""
    """By default, the method's name in capitals."""
    smallest_group: ClassVar[int] = 2
    greedy_replies: ClassVar[int] = 0
    """How many replies it samples beside each group."""
    name: Name | None = None
    """Its model's name on the leaderboard. By default, the method's."""
    guidance: bool = False
    """Whether one reply of each group is [the guide's](guide/training.md#guidance)."""
    guide_from: Literal["teacher", "references"] | None = None
    """Who guides. By default, the `teacher` if the study has one, or else the `references`."""

    @property
    def title(self) -> str:
        return self.display_name or self.method.upper()

    @property
    def plugin(self) -> str | None:
        """`module:Class`, for a user's own method."""
        return None

    @property
    def groups_characters(self) -> bool:
        return self.reply_states > 0

    @property
    def wants_teacher(self) -> bool:
        """Whether it uses the study's teacher, if there is one."""
        return self.guidance and self.guide_from != "references"

    @property
    def several_turns(self) -> str | None:
        """The setting that gives its episodes several turns, if any, as a message names it."""
        return "`env`" if self.env else "`conversations`" if self.conversations else None

    @property
    def reserved(self) -> dict[str, int]:
        """How many of a group's replies are not the policy's own, by the key that takes them."""
        return {"guidance": int(self.guidance)}

    def arguments(self) -> dict[str, Any]:
        """The method's own settings, as its class takes them."""
        return self.model_dump(exclude=set(_OneMethod.model_fields))

    def conflict(self) -> str | None:
        """Why these settings cannot work together. Asked once a method has inherited the shared settings."""
        if self.env and self.conversations:
            return "`env` and `conversations` each bring a user; keep one"
        if self.group_size < self.smallest_group:
            return "group_size must be at least 2, since a group's replies are compared with each other"
        if self.guidance and self.several_turns:
            return f"a guide is one reply, and no whole episode; with {self.several_turns}, set `guidance: false`"
        if self.group_size <= sum(self.reserved.values()):
            taken = " and ".join(f"{key} ({count})" for key, count in self.reserved.items() if count)
            return f"group_size ({self.group_size}) includes the replies of {taken}, and the policy needs one more"
        if self.updates_per_step > self.groups_per_step:
            return f"updates_per_step ({self.updates_per_step}) is more than groups_per_step ({self.groups_per_step})"
        if self.patience and not self.validation_items:
            return "patience counts validations, and validation_items is 0"
        if 0 < self.reply_states < FEWEST_REPLY_STATES:
            return f"reply_states is {self.reply_states}, and t-SNE needs at least {FEWEST_REPLY_STATES}"
        return None

    def study_conflict(self, study: StudyTraits) -> str | None:
        """Why the method cannot work with the rest of its study."""
        if not self.guidance or (self.wants_teacher and study.has_teacher):
            return None
        if self.guide_from == "teacher":
            return "guide_from is 'teacher', and the study has no `teacher`"
        remedy = "use a `teacher`, or set `guidance: false`"
        return None if study.has_replies else f"guidance needs replies to follow, and {study.source} has none: {remedy}"

    def study_warning(self, study: StudyTraits) -> str | None:
        """A warning if the rest of the study makes the method work otherwise than its name says."""
        return None

    def fingerprinted(self, settings: dict[str, Any], study: StudyTraits) -> dict[str, Any]:
        """Its stage's settings, as they enter the fingerprint."""
        return {key: value for key, value in settings.items() if key != "guidance" or value}

    def extra_tokens(self, prompt: float, reply: float) -> float:
        """The tokens that it reads for one group beyond what GRPO reads, for estimates."""
        return 0


class PlainSettings(_OneMethod):
    """The methods that have no settings or rules of their own."""

    method: Literal["grpo", "gspo", "gdpo", "rloo"]


class DrGrpoSettings(_OneMethod):
    method: Literal["dr_grpo"]

    display_name = "Dr. GRPO"


class RemaxSettings(_OneMethod):
    method: Literal["remax"]

    display_name = "ReMax"
    smallest_group = 1
    greedy_replies = 1


class _Whitening(_OneMethod):
    smallest_group = 1

    def conflict(self) -> str | None:
        if self.group_size * self.groups_per_step < 2:
            return "a step needs at least 2 replies, since advantages are whitened over them"
        return super().conflict()


class ReinforcePpSettings(_Whitening):
    method: Literal["reinforce_pp"]

    display_name = "REINFORCE++"


class _WithHistory(_OneMethod):
    history_decay: Annotated[float, Field(gt=0, lt=1)] = 0.99
    """The decay of the rewards' running statistics."""

    @property
    def groups_characters(self) -> bool:
        return True


class CharacterR1Settings(_WithHistory):
    method: Literal["character_r1"]

    display_name = "Character-R1"


class CrpoSettings(_WithHistory):
    method: Literal["crpo"]
    dual_stream: bool = True
    """`false` z-scores the total reward, as GRPO does."""
    adaptive_exploitation: bool = True
    """`false` turns off the gate, and fixes β."""
    anchors: Whole = 1
    """How many of `group_size` replies are anchors, which are sampled without the character."""
    task_share: Share = 0.55
    """λ, the task stream's share of the advantage."""
    style_in_group: bool = True
    """Whether the style stream is also compared within the group."""
    entropy_gate: Share = 0.02
    """γ, the strength of the gate."""
    entropy_of: Literal["mean", "sum"] = "mean"
    """The gate compares the `mean` of a reply's token log-probabilities, as the authors' code does, or their `sum`, the
    sequence's probability of equation 3."""
    kl_target: Positive = 0.1
    """The KL that the controller steers to. β starts at `kl_coefficient`."""
    kl_horizon_steps: Positive = 1.6
    """The KL controller's horizon, in steps: a longer one moves β more slowly."""
    kl_horizon: Positive | None = None
    """The horizon in replies, as the paper gives it. It takes the place of `kl_horizon_steps`."""
    ratio: Literal["sequence", "token"] = "sequence"
    """One probability ratio for each reply, normalised by its length; or one for each token, as in GRPO."""
    mean: Literal["tokens", "replies"] = "tokens"
    """The loss is the mean over all tokens; or over the replies' own means, as in GRPO."""

    @property
    def reserved(self) -> dict[str, int]:
        return super().reserved | {"anchors": self.anchors}

    def study_warning(self, study: StudyTraits) -> str | None:
        if not self.dual_stream or len(study.streams) != 1 or study.has_own_streams:
            return None
        empty, other = ("style", "task") if "task" in study.streams else ("task", "style")
        return f"the {empty} stream has no reward, so its share of the advantage goes to {other}."

    def fingerprinted(self, settings: dict[str, Any], study: StudyTraits) -> dict[str, Any]:
        """The settings to fingerprint: some only if changed, the horizon in effect, and a mark for an empty stream."""
        settings, optional = super().fingerprinted(settings, study), ("ratio", "mean", "entropy_of")
        default = {key for key in optional if settings[key] == CrpoSettings.model_fields[key].default}
        if not (self.adaptive_exploitation and self.kl_coefficient):
            settings = settings | {"kl_horizon": self.kl_horizon or PAPERS_HORIZON}
        default.add("kl_horizon_steps" if settings["kl_horizon"] else "kl_horizon")
        empty = {"empty_stream": "gives its share"} if self.dual_stream and len(study.streams) < 2 else {}
        return {key: value for key, value in settings.items() if key not in default} | empty


class DapoSettings(_OneMethod):
    method: Literal["dapo"]
    resamples: Whole = 3
    """The most times that a group with equal rewards is sampled anew."""
    overlong_share: PositiveShare = 0.2
    """The last part of `max_new_tokens`, over which the penalty grows."""
    overlong_penalty: NonNegative = 1.0
    """The penalty at the limit, on the scale of the total reward."""

    def conflict(self) -> str | None:
        if self.env and self.overlong_penalty:
            return "the overlong penalty measures one reply; with an `env`, set `overlong_penalty: 0`"
        return super().conflict()


class _Oar(_OneMethod):
    quantile: Annotated[float, Field(gt=0, lt=1)] = 0.4
    """τ, the quantile of importance that parts the tokens which are damped from those which are boosted."""
    boost: NonNegative = 2.0
    """β, the strength of the boost."""

    def conflict(self) -> str | None:
        if self.form == "plain":
            return "OAR reweights the tokens of the thought, and the form `plain` has none"
        if self.several_turns:
            return f"OAR reweights one reply's thought, so it takes no {self.several_turns}"
        return super().conflict()


class OarGSettings(_Oar):
    method: Literal["oar_g"]
    noise: Positive = 1e-3
    """OAR-G only: the noise's standard deviation."""
    display_name = "OAR-G"

    def extra_tokens(self, prompt: float, reply: float) -> float:
        return 3 * (prompt + self.group_size * reply)


class OarPSettings(_Oar):
    method: Literal["oar_p"]

    display_name = "OAR-P"

    def extra_tokens(self, prompt: float, reply: float) -> float:
        """The extra tokens: a reply is read again for each token of its thought, taken to be half of it."""
        return prompt + self.group_size * reply * (1 + reply / 2)


class _WithCritic(_OneMethod):
    critic_learning_rate: Positive = 3e-3
    """The critic's learning rate, which warms up with the policy's."""
    gae_lambda: Share = 1.0
    """λ. Below 1, early tokens depend more on the critic, which starts out knowing nothing."""
    value_clip: Positive = 0.5
    """How far a value may gain by moving within one step."""


class PpoSettings(_WithCritic, _Whitening):
    method: Literal["ppo"]


class MoaParts(_OneMethod):
    dynamic_weights: bool = True
    """`false` keeps the study's weights. There is still a pivot."""
    window: Annotated[Count, Field(ge=2)] = 10
    """K, the steps over which each reward's trend is fitted."""
    weight_temperature: Positive = 0.1
    """T, the temperature of the weights' softmax."""
    conflict_elimination: bool = True
    """Whether replies that conflict with the pivot reward are left out of the update."""
    pareto: bool = False
    """Whether the rule for dominated replies acts."""
    guidance: bool = True
    """Whether one reply of each group is [the guide's](guide/training.md#guidance)."""
    replay: bool = False
    """Whether one reply of each group is sampled from the weights that RL began with."""
    replay_cap: Positive = 1.0
    """Where a replayed reply's importance weight is truncated."""

    @property
    def reserved(self) -> dict[str, int]:
        return super().reserved | {"replay": int(self.replay)}

    def study_conflict(self, study: StudyTraits) -> str | None:
        if len(study.rewards) < 2 and not study.has_dimensions:
            return f"MOA weighs several rewards against each other, and the study has only '{study.rewards[0]}'"
        return super().study_conflict(study)

    def fingerprinted(self, settings: dict[str, Any], study: StudyTraits) -> dict[str, Any]:
        return settings


class MoaSettings(MoaParts):
    method: Literal["moa"]


class MoaPpoSettings(MoaParts, _WithCritic):
    method: Literal["moa_ppo"]
    conflict_elimination: bool = False
    pareto: bool = True
    guidance: bool = False
    replay: bool = True
    display_name = "MOA and a critic"


class CustomSettings(_OneMethod):
    """The settings of a user's own method, which a study names as `method: module:Class`."""

    method: Literal["custom"]
    implementation: str
    """`module:Class`. Writing that as the `method` sets it."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """The arguments of the class."""
    smallest_group = 1

    @property
    def plugin(self) -> str:
        return self.implementation

    @property
    def title(self) -> str:
        return self.implementation

    @property
    def groups_characters(self) -> bool:
        """Whether to cluster characters: only if the study asks, so that no embedder is fetched in vain."""
        return "character_groups" in self.model_fields_set or super().groups_characters

    def arguments(self) -> dict[str, Any]:
        return dict(self.options)


def _method_by_name(value: Any) -> Any:
    given = {"method": value} if isinstance(value, str) else value
    method = given.get("method") if isinstance(given, dict) else None
    if method in SUPERVISED_METHODS:
        raise ValueError(f"'{method}' is supervised: list it under sft.methods")
    expanded = expand_plugin(given, "method", "custom")
    return given if expanded is given else {"name": str(method).partition(":")[2], **expanded}


MethodSettings = (
    PlainSettings
    | DrGrpoSettings
    | RemaxSettings
    | ReinforcePpSettings
    | CrpoSettings
    | CharacterR1Settings
    | DapoSettings
    | OarGSettings
    | OarPSettings
    | PpoSettings
    | MoaSettings
    | MoaPpoSettings
    | CustomSettings
)


class RlSection(RlSettings):
    """The methods to train, and the settings that they share. A method's own value wins."""

    methods: Annotated[
        tuple[Annotated[MethodSettings, Field(discriminator="method"), BeforeValidator(_method_by_name)], ...],
        Field(min_length=1),
        BeforeValidator(as_list),
    ]
    """The [methods](guide/training.md#methods), each by name or as `{method, name, …}`. A method may set any other key
    of this section for itself, and its page gives its own."""

    def resolved(self) -> dict[str, MethodSettings]:
        """Each method's complete settings, by its name. The name itself is cleared: it changes no result."""
        shared = {key: getattr(self, key) for key in self.model_fields_set - {"methods"}}
        return {
            method.name or method.method: method.model_copy(
                update={key: value for key, value in shared.items() if key not in method.model_fields_set}
                | {"name": None}
            )
            for method in self.methods
        }

    @model_validator(mode="after")
    def _methods_work(self) -> Self:
        names = [method.name or method.method for method in self.methods]
        for name, method in self.resolved().items():
            if names.count(name) > 1 or name in ("base", "sft"):
                raise ValueError(f"two models are called '{name}'; give the method another `name`")
            if conflict := method.conflict():
                raise ValueError(f"{name}: {conflict}")
        return self
