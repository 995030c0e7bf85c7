"""Seats and stakeholders that say what a test tells them to, and a gold rubric."""

from rpa_core.config.rubrics import Rubric
from rpa_core.inference.chat import ChatModel, Completion

GOLD = Rubric.model_validate(
    {
        "stages": [
            {
                "name": "Shape",
                "description": "The zebra ledger must open with a summary sheet before anything else.",
                "criteria": [{"name": "Ledger present", "weight": 4, "judge": "SECRET-QUESTION"}],
            },
            {
                "name": "Correctness",
                "criteria": [
                    {"name": "Dates parse", "weight": 0.2, "code": "SECRET-CODE = 1"},
                    {
                        "name": "Totals add up",
                        "description": "Within 0.5%. Be strict.",
                        "weight": 6,
                        "judge": "Do they?",
                    },
                    {"name": "Invents figures", "weight": -8, "judge": "Does it?"},
                    {"name": "Tax is right", "weight": 3, "judge": "Is it?"},
                ],
            },
            {"name": "Polish", "criteria": [{"name": "Reads well?", "weight": 2, "judge": "Does it?"}]},
        ]
    }
)


class ScriptedModel(ChatModel):
    """`script` is a function from an ask to a text or a reply, or a list with one for each turn of a dialogue."""

    def __init__(self, script):
        super().__init__()
        self._script = script if callable(script) else lambda ask: script[len(ask.messages) // 2 - 1]
        self.batches = []

    @property
    def asks(self):
        return [ask for batch in self.batches for ask in batch]

    def stream(self, requests, decoding, progress, emit):
        self.batches.append(list(requests))
        for index, said in enumerate(map(self._script, requests)):
            emit(index, said if isinstance(said, Completion) else Completion(said))


class Saying:
    def __init__(self, reply):
        self._reply = reply if isinstance(reply, Completion) else Completion(reply)
        self.meetings = []

    def answer(self, meetings):
        self.meetings += meetings
        return [self._reply] * len(meetings)


def text_of(ask):
    return "\n".join(said["content"] for said in ask.messages)
