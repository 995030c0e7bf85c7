from dataclasses import replace

import pytest

from rpa_core.characters.teacher import TeacherReply, write_preferences, write_replies
from rpa_core.config.supervised import WritingSettings
from rpa_core.inference.chat import Completion
from rpa_core.types.rollouts import Prompt, Turn

ADA = Prompt("ada:0", "Ada", "Ada", "Sails the Wren.", (Turn("user", "Your boat?"),))
SETTINGS = WritingSettings()


def in_turn(*answers):
    left, asked = list(answers), []

    def ask(role, prompts, decoding):
        asked.extend((prompt, decoding.max_new_tokens) for prompt in prompts)
        return [left.pop(0) for _ in prompts]

    return ask, asked


def test_the_reply_is_asked_for_in_character_with_the_thought_and_within_its_own_limit():
    ask, asked = in_turn(Completion("<think>Hm.</think> I love her."), Completion("The Wren."))
    lessons = write_replies(ask, [ADA], WritingSettings(thought_tokens=20, reply_tokens=30))
    assert lessons == {"ada:0": TeacherReply("ada:0", "I love her.", "The Wren.")}
    assert [(prompt.profile, tokens) for prompt, tokens in asked] == [("Sails the Wren.", 20), ("Sails the Wren.", 30)]
    (turn,) = asked[1][0].turns
    assert "Your boat?" in turn.text and "I love her." in turn.text


@pytest.mark.parametrize(
    ("broken_off", "kept"),
    [
        ('I say "go." Then I', 'I say "go."'),
        ("She is 3.5 tons! My steps:\n1. Hoi", "She is 3.5 tons!"),
        ("我很高兴。然后", "我很高兴。"),
        ("I never get to the", ""),
        ("<think>Still thinking. And", ""),
    ],
)
def test_what_the_token_limit_broke_off_keeps_its_whole_sentences(broken_off, kept):
    ask, _ = in_turn(Completion("I think."), Completion(broken_off, finished=False))
    assert [lesson.reply for lesson in write_replies(ask, [ADA], SETTINGS).values()] == ([kept] if kept else [])


def test_an_item_without_a_thought_gets_no_reply_and_the_others_keep_their_own():
    ask, _ = in_turn(
        Completion("I ramble", finished=False), Completion("", failure="500"), Completion("I know."), Completion("Aye.")
    )
    lessons = write_replies(ask, [replace(ADA, item=item) for item in "abc"], SETTINGS)
    assert lessons == {"c": TeacherReply("c", "I know.", "Aye.")}


@pytest.mark.parametrize(
    ("about_the_role", "preferred"),
    [
        ("Yes, it is.", "emotional"),
        ("**no**", "logical"),
        ("是", "emotional"),
        ("不是", "logical"),
        ("Nobody can say", ""),
    ],
)
def test_the_emotional_thought_is_preferred_only_for_a_question_about_the_role(about_the_role, preferred):
    def answer(request):
        if "yes or no" in request:
            return about_the_role
        return "I am emotional." if "emotional" in request else "I am logical."

    pairs = write_preferences(
        lambda _, prompts, __: [Completion(answer(p.turns[-1].text)) for p in prompts], [ADA], SETTINGS
    )
    assert [pair.preferred for pair in pairs] == ([preferred] if preferred else [])
    assert all(pair.chosen.thought == f"I am {preferred}." != pair.rejected.thought for pair in pairs)
