"""What a teacher model writes for a study's training prompts: thoughts and replies, and RAR's pairs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rpa_assets.engine.sources.source import Source
from rpa_assets.engine.stage import Label, Outcome, Part, Resolution, Stage, verbatim
from rpa_assets.stages.characters.probes import Probing
from rpa_assets.stages.data.split import SplitStage
from rpa_assets.stages.models import AnyModel, ChatModelSpec, FailureLimit, named_model
from rpa_core.characters.checks import check_replies
from rpa_core.characters.teacher import AskTeacher, write_preferences, write_replies
from rpa_core.config.evaluation import DecodingSettings
from rpa_core.config.supervised import WritingSettings
from rpa_core.config.training import ComputeSettings
from rpa_core.data.ordering import Pair, balanced_order
from rpa_core.inference.chat import Completion
from rpa_core.inference.endpoint.adaptations import adaptation_fact
from rpa_core.study.study import Study
from rpa_core.types.errors import UserError
from rpa_core.types.progress import Progress
from rpa_core.types.rollouts import Prompt, Split
from rpa_core.types.rows import append_rows, read_rows

ROWS = "model_written.jsonl"
SAMPLES = 3


@dataclass(frozen=True, eq=False)
class _Writing(Stage):
    teacher: AnyModel
    split: SplitStage
    writing: WritingSettings
    compute: ComputeSettings

    tools = ("pytorch",)

    @property
    def devices(self) -> int:
        return self._chat_model(DecodingSettings()).devices

    def settings(self) -> dict[str, Any]:
        chat_model = self._chat_model(DecodingSettings()).settings()
        return {**self.writing.model_dump(), "prompt": chat_model["prompt"], "dtype": chat_model.get("dtype")}

    def inputs(self) -> Mapping[str, Stage | Part]:
        return {"data": self.split.training()}

    def sources(self) -> Mapping[str, Source]:
        return {"teacher": self.teacher.base}

    def _chat_model(self, decoding: DecodingSettings) -> ChatModelSpec:
        return ChatModelSpec(self.teacher, decoding, self.compute)

    def _chosen(self, run: Resolution, split: Split) -> list[Prompt]:
        """The prompts for the teacher, in the order from which RL takes its `max_items`, so that those come first."""
        most = self.writing.max_items if split == "train" else self.writing.validation_items
        return balanced_order(self.split.read(run, split), 0)[:most]

    def _asking(self, run: Resolution, folder: Path, progress: Progress, adapted: list[str]) -> AskTeacher:
        """A function that asks the teacher, and notes in `adapted` how a server had its parameters changed."""

        def ask(role: str, prompts: Sequence[Prompt], decoding: DecodingSettings) -> list[Completion]:
            teacher = self._chat_model(decoding).open(self, run, folder, role)
            completions = FailureLimit(teacher).answer(prompts, progress)
            adapted.extend(teacher.adapted)
            return completions

        return ask

    def _store(self, folder: Path, rows: Sequence[Any], asked: int, facts: Mapping[str, int | str]) -> Outcome:
        if not rows:
            raise UserError(
                f"nothing that the teacher wrote for {asked} items can be used. "
                "Raise teacher.thought_tokens and teacher.reply_tokens, or take a stronger teacher."
            )
        (folder / ROWS).unlink(missing_ok=True)
        append_rows(folder / ROWS, rows)
        dropped = asked - len(rows)
        return Outcome(
            {"written_by": f"the model {self.teacher.base.name}", "items": len(rows), "dropped": dropped, **facts},
            [f"{dropped} of {asked} items are left out: the teacher gave no usable answer."] if dropped else [],
        )

    def _rows(self, run: Resolution, split: Split) -> list[tuple[Prompt, dict[str, Any]]]:
        rows = {row["item"]: row for row in read_rows(run.path(self) / ROWS)}
        return [(prompt, rows[prompt.item]) for prompt in self._chosen(run, split) if prompt.item in rows]


@dataclass(frozen=True, eq=False)
class TeacherStage(_Writing):
    """Has the teacher write a thought and a reply for each training and validation prompt."""

    probing: Probing | None = None
    """With it, the teacher answers SFT's probes too. An answer that fails its check gives way to the rule's."""

    kind = "teacher"
    version = 1

    def settings(self) -> dict[str, Any]:
        return super().settings() | ({"probe_pairs": self.probing.chosen.sft_pairs} if self.probing else {})

    def inputs(self) -> Mapping[str, Stage | Part]:
        return {**super().inputs(), **({"cast": self.split.cast()} if self.probing else {})}

    def sources(self) -> Mapping[str, Source]:
        return {**super().sources(), **({"entailment": self.probing.entailment} if self.probing else {})}

    def _chosen(self, run: Resolution, split: Split) -> list[Prompt]:
        return super()._chosen(run, split) + (self.probing.seeds(run) if self.probing and split == "train" else [])

    def build(self, run: Resolution, folder: Path, progress: Progress) -> Outcome:
        prompts = self._chosen(run, "train") + self._chosen(run, "validation")
        adapted: list[str] = []
        lessons = write_replies(self._asking(run, folder, progress, adapted), prompts, self.writing)
        if self.probing:
            answers = [(one, lessons[one.item].reply) for one in prompts if one.probe and one.item in lessons]
            for (probe, _), passed in zip(answers, check_replies(answers, self.probing.entails(run)), strict=True):
                if not passed:
                    del lessons[probe.item]
        return self._store(folder, list(lessons.values()), len(prompts), adaptation_fact(adapted))

    def taught(self, run: Resolution, split: Split) -> list[Prompt]:
        """The prompts that the teacher answered, with its thought and reply in place of the data's reference."""
        return [_answered(prompt, row) for prompt, row in self._rows(run, split)]

    def present(self, run: Resolution) -> dict[str, Any]:
        shown = self.taught(run, "train")[:SAMPLES]
        return {"model_written": verbatim(f"> {p.turns[-1].text}\n\n({p.thought})\n\n{p.reference}" for p in shown)}


@dataclass(frozen=True, eq=False)
class PairsStage(_Writing):
    """Has the teacher write RAR's preference pairs for the training prompts."""

    kind = "pairs"
    version = 1

    def settings(self) -> dict[str, Any]:
        return {key: value for key, value in super().settings().items() if key != "validation_items"}

    def build(self, run: Resolution, folder: Path, progress: Progress) -> Outcome:
        prompts = self._chosen(run, "train")
        adapted: list[str] = []
        pairs = write_preferences(self._asking(run, folder, progress, adapted), prompts, self.writing)
        counts = Counter(f"prefer_{pair.preferred}" for pair in pairs)
        return self._store(folder, pairs, len(prompts), {**counts, **adaptation_fact(adapted)})

    def read(self, run: Resolution) -> list[Pair]:
        return [
            Pair(_answered(prompt, row["chosen"]), _answered(prompt, row["rejected"]))
            for prompt, row in self._rows(run, "train")
        ]


@dataclass(frozen=True)
class Teaching:
    """A study's two teacher stages. Each is built only if a method reads it."""

    lessons: TeacherStage
    pairs: PairsStage


def plan_teaching(file: Path, study: Study, split: SplitStage, probing: Probing | None) -> Teaching | None:
    if study.teacher is None:
        return None
    teacher = named_model(study.teacher, study.prompt.style(taught=True, form="plain"), file, ("teacher",))
    shared = (teacher, split, study.teacher.writing(), study.compute)
    return Teaching(
        TeacherStage(
            Label(f"teacher/{study.name}", "Model-written thoughts and replies.", study.name), *shared, probing
        ),
        PairsStage(Label(f"pairs/{study.name}", "Model-written pairs of thoughts, for RAR.", study.name), *shared),
    )


def _answered(prompt: Prompt, lesson: Mapping[str, str]) -> Prompt:
    return replace(prompt, thought=lesson["thought"], reference=lesson["reply"])
