"""Why an RL method cannot work with the rest of its study, or works otherwise than it is named."""

from typing import TYPE_CHECKING

from rpa_core.config.lineage import policy_runs
from rpa_core.config.rewards import filled_streams, has_probes, resolve_rewards
from rpa_core.config.training import CrpoSettings, MethodSettings, MoaParts

if TYPE_CHECKING:
    from rpa_core.config.study import Study


def method_conflict(study: "Study") -> str | None:
    for name, method in policy_runs(study).items():
        if reason := method.conflict() or _probes_conflict(method, study) or _moa_conflict(method, study):
            return f"rl.methods: {name}: {reason}"
    return None


def method_warnings(study: "Study") -> tuple[str, ...]:
    return (*_empty_stream(study), *_cut_in_evaluation(study))


def _cut_in_evaluation(study: "Study") -> tuple[str, ...]:
    trained = max((method.max_new_tokens for method in policy_runs(study).values()), default=0)
    if (limit := study.evaluate.decoding(trained).max_new_tokens) >= trained:
        return ()
    return (f"evaluate.max_new_tokens is {limit}, so it may cut off replies that RL lets run to {trained}.",)


def _empty_stream(study: "Study") -> tuple[str, ...]:
    rewards = resolve_rewards(study.rewards)
    streams = filled_streams(rewards, study.data.source)
    dual = [name for name, run in policy_runs(study).items() if isinstance(run, CrpoSettings) and run.dual_stream]
    # A character's rubric has streams of its own, which the YAML does not show.
    if not dual or len(streams) != 1 or any(reward.per_character for reward in rewards.values()):
        return ()
    empty, other = ("style", "task") if "task" in streams else ("task", "style")
    return (f"{', '.join(dual)}: the {empty} stream has no reward, so its share of the advantage goes to {other}.",)


def _probes_conflict(method: MethodSettings, study: "Study") -> str | None:
    if has_probes(study.rewards) and method.groups_per_step < 3:
        return "with the reward `probes`, groups_per_step must be at least 3: a probe, its twin, and a conversation"
    return None


def _moa_conflict(method: MethodSettings, study: "Study") -> str | None:
    if not isinstance(method, MoaParts):
        return None
    rewards = resolve_rewards(study.rewards)
    if len(rewards) < 2 and not (has_probes(rewards) or any(reward.per_character for reward in rewards.values())):
        return f"MOA weighs several rewards against each other, and the study has only '{next(iter(rewards))}'"
    if not method.guidance or (method.wants_teacher and study.teacher):
        return None
    if method.guide_from == "teacher":
        return "guide_from is 'teacher', and the study has no `teacher`"
    if study.data.source == "personagym":
        return "guidance needs replies to follow, and PersonaGym has none: use a `teacher`, or set `guidance: false`"
    return None
