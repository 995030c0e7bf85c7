"""The judge templates of a benchmark's authors. They are apart from its data, so an edit generates nothing again."""

from dataclasses import dataclass

from rpa_assets.sources.data import DataSource
from rpa_assets.sources.digests import content_identity
from rpa_assets.sources.source import Resolved, Source
from rpa_assets.storage.workspace import Workspace
from rpa_core.rollouts import Language


@dataclass(frozen=True)
class CharacterBenchTemplates(Source):
    """The user's checkout of the benchmark."""

    language: Language

    def find(self, workspace: Workspace, *, download: bool) -> Resolved:
        from rpa_core.evaluation.characterbench_upstream import read_templates, template_files

        read_templates(self.as_path, self.language)
        files = template_files(self.as_path, self.language).values()
        return Resolved(content_identity(workspace, files, self.as_path), self.as_path)

    def find_local(self, workspace: Workspace) -> Resolved:
        return self.find(workspace, download=False)


@dataclass(frozen=True)
class PersonaGymRubrics(Source):
    def find(self, workspace: Workspace, *, download: bool) -> Resolved:
        from rpa_core.evaluation.personagym import read_rubrics, rubric_files

        data = DataSource("personagym", None).find(workspace, download=download).path
        read_rubrics(data)
        return Resolved(content_identity(workspace, rubric_files(data).values(), data), data)
