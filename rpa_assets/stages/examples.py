"""PersonaGym's score examples. Every model and judge of a study is given the same ones."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from rpa_assets.sources.data import TemplateFiles
from rpa_assets.sources.endpoints import EndpointSource
from rpa_assets.sources.source import Source
from rpa_assets.stages.split import SplitStage
from rpa_assets.stages.stage import Outcome, Part, Resolution, Stage
from rpa_assets.storage.files import write_text
from rpa_core.config.endpoints import EndpointSettings
from rpa_core.config.fingerprints import fingerprint
from rpa_core.evaluation.personagym import examples_request, parse_examples, read_rubrics
from rpa_core.generation.completions import EndpointRequest, EndpointResponse
from rpa_core.judges.spending import PaidEndpoint
from rpa_core.progress import Progress

MAX_NEW_TOKENS = 1024
REASKS = 2
AGAIN = "That could not be read. Write the five examples again, briefly: five lines, from `Score 1: ` to `Score 5: `."


@dataclass(frozen=True, eq=False)
class ExamplesStage(Stage):
    split: SplitStage
    benchmark: str
    rubrics: TemplateFiles
    endpoint: EndpointSettings

    kind = "examples"
    version = 1
    tools = ("openai",)

    @property
    def writer(self) -> EndpointSource:
        return EndpointSource.of(
            self.endpoint, (self.split.study_file, (*self.split.keys_of(self.benchmark), "examples"))
        )

    def inputs(self) -> Mapping[str, Stage | Part]:
        return {"items": self.split.items(self.benchmark)}

    def sources(self) -> Mapping[str, Source]:
        return {"templates": self.rubrics, "writer": self.writer}

    def read(self, run: Resolution) -> dict[str, str]:
        """By item."""
        files = {
            prompt.item: _file(run.path(self), prompt.item) for prompt in self.split.read_items(run, self.benchmark)
        }
        return {item: file.read_text(encoding="utf-8") for item, file in files.items() if file.exists()}

    def build(self, run: Resolution, folder: Path, progress: Progress) -> Outcome:
        """Each question's examples are a file, written as they arrive, so nothing is paid for twice."""
        rubrics = read_rubrics(run.sources[self.rubrics].path)
        prompts = self.split.read_items(run, self.benchmark)
        for item, examples in self.read(run).items():
            write_text(_file(folder, item), examples)
        due = [prompt for prompt in prompts if not _file(folder, prompt.item).exists()]
        reasked: Counter[int] = Counter()

        def keep(index: int, completion: EndpointResponse) -> EndpointRequest | None:
            if examples := _examples(completion):
                write_text(_file(folder, due[index].item), examples)
            elif completion.text is not None and reasked[index] < REASKS:
                reasked[index] += 1
                chats[index] = chats[index].continued(completion.text, AGAIN)
                return chats[index]
            return None

        endpoint = PaidEndpoint(self.endpoint, run.workspace.verdicts)
        requests = (examples_request(rubrics, prompt) for prompt in due)
        chats = [
            EndpointRequest([{"role": "user", "content": text}], MAX_NEW_TOKENS, temperature=0.0) for text in requests
        ]
        done = endpoint.complete(list(chats), progress, arrived=keep)
        failures = Counter(one.failure or "the answer is not five whole examples" for one in done if not _examples(one))
        usage = {"input_tokens": endpoint.usage.input_tokens, "output_tokens": endpoint.usage.output_tokens}
        return Outcome(
            {"items": len(prompts), "unscored": failures.total(), **usage},
            [f"{count} questions have no examples, and are not judged: {cause}" for cause, count in failures.items()],
        )


def _examples(completion: EndpointResponse) -> str | None:
    return parse_examples(completion.reply) if completion.finished else None


def _file(folder: Path, item: str) -> Path:
    return folder / f"{fingerprint(item)}.txt"
