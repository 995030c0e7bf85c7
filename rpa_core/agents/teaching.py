"""A teacher's dialogues, of three or five messages, that lead to the gold rubric."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from rpa_core.agents.manager import Brief, Consultation, ConsultationEnv, ConsultationEpisode
from rpa_core.agents.rubric_form import RubricForm
from rpa_core.agents.stakeholder import ModelStakeholder, Wishes, outline
from rpa_core.config.agents import ManagerSettings, StakeholderSettings
from rpa_core.config.evaluation import DecodingSettings
from rpa_core.config.rubrics import Rubric
from rpa_core.datasets.ordering import stable_seed
from rpa_core.envs.env import run_episodes
from rpa_core.inference.chat import ChatModel
from rpa_core.progress import Progress
from rpa_core.roles import Message

INSTRUCTIONS = (
    "You manage this task for a stakeholder. Do not do it. Ask short questions, as someone would who has read only "
    "the task, whose answers would lead to this rubric. Do not write or mention the rubric."
)


@dataclass(frozen=True)
class Lesson:
    brief: Brief
    """The student's."""
    gold: Rubric
    role: str
    """The stakeholder's occupation."""
    seed: int

    @property
    def target(self) -> str:
        assert isinstance(self.brief.form, RubricForm), "only this form can hold a gold rubric"
        return self.brief.form.write(self.gold)


def teach(
    lessons: Sequence[Lesson],
    teacher: ChatModel,
    settings: ManagerSettings,
    stakeholder: StakeholderSettings,
    progress: Progress | None = None,
) -> list[Consultation]:
    """The teacher plays both sides. The last turn is not its own: it is the gold rubric, in the student's form."""
    wishes = {lesson.brief.item: Wishes(lesson.role, outline(lesson.gold)) for lesson in lessons}
    env = ConsultationEnv(ModelStakeholder(teacher, wishes, stakeholder), settings, writes=False)
    episodes = [ConsultationEpisode(_teachers_brief(lesson), lesson.seed) for lesson in lessons]
    decoding = DecodingSettings(temperature=settings.temperature, top_p=settings.top_p)
    run_episodes(env, teacher, episodes, decoding, progress)
    return [_concluded(episode, lesson) for episode, lesson in zip(episodes, lessons, strict=True)]


def _teachers_brief(lesson: Lesson) -> Brief:
    """The rubric is among the instructions, since the stakeholder is shown the task."""
    turns = min(1 + stable_seed(lesson.seed, "turns") % 2, lesson.brief.asking_turns)
    instructions = f"{INSTRUCTIONS}\n{lesson.target}"
    return replace(lesson.brief, instructions=instructions, asking_turns=turns, must_ask=turns, invitation="First ask")


def _concluded(episode: ConsultationEpisode, lesson: Lesson) -> Consultation:
    if episode.failure:
        return episode.concluded()
    if episode.brief.asking_turns and not episode.exchanges:
        problem = "the teacher asked no question"
        return Consultation(lesson.brief.item, (), episode.turns[-1]["content"], None, "unparsed", problem)
    turns = (*episode.turns[: 2 * len(episode.exchanges)], Message(role="assistant", content=lesson.target))
    return ConsultationEpisode(lesson.brief, lesson.seed, turns).concluded()
