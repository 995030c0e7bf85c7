"""Which model each method of a study starts from, and in which form it writes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rpa_core.config.rewards import FORM_REWARDS, resolve_rewards
from rpa_core.config.supervised import SupervisedSettings
from rpa_core.config.training import MethodSettings
from rpa_core.errors import suggestion

if TYPE_CHECKING:
    from rpa_core.config.study import Study

Place = tuple[str | int, ...]


def supervised_runs(study: "Study") -> dict[str, SupervisedSettings]:
    """The study's supervised methods, then a twin of each that RL starts from in another form. `form` is filled in."""
    listed = _listed(study)
    runs = dict(listed)
    for method in _as_written(study).values():
        if (start := listed.get(str(method.start))) and start.form != method.form:
            runs.setdefault(f"{method.start}_{method.form}", start.model_copy(update={"form": method.form}))
    return runs


def policy_runs(study: "Study") -> dict[str, MethodSettings]:
    """The study's RL methods, with `form` filled in, and with `start` as `base` or a name of `supervised_runs`."""
    listed = _listed(study)
    return {
        name: method.model_copy(update={"start": f"{method.start}_{method.form}"})
        if method.start in listed and listed[method.start].form != method.form
        else method
        for name, method in _as_written(study).items()
    }


def lineage_conflicts(study: "Study") -> Iterator[tuple[Place, str]]:
    """Each place in the study's file where a model could not be made as it is asked for, and why."""
    listed = _listed(study)
    for position, (name, run) in enumerate(listed.items()):
        if reason := _cannot_learn(study, run):
            yield ("sft", "methods", position), f"{name}: {reason}"
    for position, (name, method) in enumerate(_as_written(study).items()):
        if reason := _cannot_start(study, method, listed) or _cannot_earn(study, method) or method.conflict():
            yield ("rl", "methods", position), f"{name}: {reason}"


def _listed(study: "Study") -> dict[str, SupervisedSettings]:
    runs = study.sft.resolved() if study.sft else {}
    return {name: run.model_copy(update={"form": run.form or study.prompt.form}) for name, run in runs.items()}


def _as_written(study: "Study") -> dict[str, MethodSettings]:
    listed, runs = _listed(study), {}
    for name, method in (study.rl.resolved() if study.rl else {}).items():
        start = method.start or next(iter(listed), "base")
        form = method.form or (listed[start].form if start in listed else study.prompt.form)
        runs[name] = method.model_copy(update={"start": start, "form": form})
    return runs


def _cannot_learn(study: "Study", run: SupervisedSettings) -> str | None:
    if run.method == "dpo":
        none = study.data.is_benchmark or study.data.source == "starter"
        return f"DPO learns from users' preferences, and {study.data.source} has none" if none else None
    if run.learn_from == "teacher":
        return None if study.teacher else "it learns from a teacher, and the study has no `teacher`"
    remedy = "give the study a `teacher`, and set `sft.learn_from: teacher`"
    if study.data.source == "personagym":
        return f"personagym has no reference replies to learn from; {remedy}"
    return f"reference replies have no thought to teach the form `thought`; {remedy}" if run.form == "thought" else None


def trained_tokens(study: "Study") -> int:
    """The longest answer that training allows or teaches, where a setting says."""
    written = [study.teacher.thought_tokens + study.teacher.reply_tokens] if study.teacher else []
    return max([0, *written, *(method.max_new_tokens for method in policy_runs(study).values())])


def _cannot_start(study: "Study", method: MethodSettings, listed: dict[str, SupervisedSettings]) -> str | None:
    if method.start == "base":
        return None
    if method.start not in listed:
        return f"there is no model '{method.start}' to start from. {suggestion(str(method.start), ['base', *listed])}"
    start, twin = listed[method.start], f"{method.start}_{method.form}"
    if start.method == "neeko":
        return "RL cannot go on from Neeko's gated adapter; set `start` to `base` or to another of `sft.methods`"
    if start.form == method.form:
        return None
    if start.method == "rar":
        return f"RAR writes in the form `thought`, so RL cannot go on from it in the form `{method.form}`"
    if start.method == "dpo":
        return f"DPO writes in the form `{start.form}`, so RL cannot go on from it in the form `{method.form}`"
    if twin in listed:
        return f"its form needs an SFT model of its own, whose name '{twin}' is taken; say which to `start` from"
    return _cannot_learn(study, start.model_copy(update={"form": method.form}))


def _cannot_earn(study: "Study", method: MethodSettings) -> str | None:
    out_of_reach = [name for name in resolve_rewards(study.rewards) if name in FORM_REWARDS]
    if method.form == "focus" or not out_of_reach:
        return None
    return f"the form `{method.form}` can never earn {', '.join(out_of_reach)}; set their weights to 0 in `rewards`"
