import base64
import io

import numpy as np
import pytest
from PIL import Image

from rpa_core.config.rubrics import Criterion, Rubric
from rpa_core.judges.judge import Metered
from rpa_core.rubrics.deliverables import read_deliverables
from rpa_core.rubrics.editing import reweigh
from rpa_core.rubrics.scoring import missing, scorecard
from rpa_core.rubrics.verify_files import Submitted, verify_work
from rpa_core.types.errors import UserError
from rpa_core.types.rollouts import Verdict
from tests.core.judges.cases import endpoint_judge
from tests.core.rubrics.files import write_image, write_pdf
from tests.server import rating, serve

RUBRIC = Rubric(
    criteria=[
        {"name": "clear", "weight": 3, "judge": "Is it clear?"},
        {"name": "short", "check": {"max_words": 5}},
    ]
)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


def verify(rubric, folder, server, known=None, task="", **settings):
    """Past the verdict cache, so that every question shows at the server."""
    judge = server and endpoint_judge(server, folder.parent / "cache", fresh=True, **settings)
    (results,) = verify_work([Submitted(rubric, read_deliverables(folder), known or {}, task)], judge)
    return results


def lines(rubric, results):
    return [(line.points, line.status) for line in scorecard(rubric, results, gates=True).criteria]


def test_after_an_edit_only_the_new_criterion_is_judged(folder):
    (folder / "memo.md").write_text("Dear all")
    edited = Rubric(
        criteria=[
            {"name": "renamed", "description": "New", "weight": 1, "judge": "Is it clear?"},
            {"name": "rude", "weight": -2, "judge": "Is it rude?"},
            {"name": "short", "weight": 3, "check": {"max_words": 5}},
        ]
    )
    with serve([rating(2, "Half."), rating(1)]) as server:
        first = verify(RUBRIC, folder, server)
        assert scorecard(RUBRIC, first, gates=True).score == 2.5 / 4
        assert [criterion.name for criterion in missing(edited, first)] == ["rude"]
        card = scorecard(edited, verify(edited, folder, server, first), gates=True)
    assert ["Is it rude?" in call.text for call in server.calls] == [False, True]
    assert (card.score, card.coverage, card.criteria[0].reason) == ((0.5 - 0.5 + 3) / 4, 1, "Half.")


def test_a_question_with_points_of_its_own_is_answered_in_them(folder):
    (folder / "memo.md").write_text("Dear all")
    rubric = Rubric(
        criteria=[{"name": "a", "weight": 5, "out_of": 2.5, "judge": "Right?", "expectation": "All of it."}]
    )
    with serve([rating(3), "Score: 1.5/2.5"]) as server:
        assert lines(rubric, verify(rubric, folder, server)) == [(3, "scored")]
    assert "All of it." in server.calls[0].text
    assert "Full marks are 2.5" in server.calls[0].text and "from 0 to 2.5" in server.calls[0].text


def test_a_judge_that_answers_from_0_to_4_is_not_told_to_use_the_questions_points(folder):
    class Reading:
        def rate(self, cases, progress=None):
            self.texts = [case.text for case in cases]
            return [Verdict(4, "") for _ in cases]

    (folder / "memo.md").write_text("Dear all")
    judge, rubric = Reading(), Rubric(criteria=[{"name": "a", "out_of": 2.5, "judge": "Right?"}])
    verify_work([Submitted(rubric, read_deliverables(folder))], Metered(judge))
    assert judge.texts[0].endswith("The criterion: Right?")


def test_a_huge_weight_leaves_a_gate_that_needs_all_its_points_valid():
    gate = {"name": "gate", "pass_points": 0.3, "criteria": [{"name": "a", "weight": 0.3, "judge": "?"}]}
    for weight in range(10**8, 10**8 + 50):
        assert reweigh(Rubric(stages=[gate]), {"a": weight}).stages[0].pass_points <= weight


def test_a_code_rules_weight_is_in_its_identity_only_where_it_is_the_scale():
    def identity(**given):
        return Criterion(name="a", code="pass", **given).identity()

    assert identity(weight=2) == identity(weight=5, out_of=2) != identity(weight=5)


def test_reweighing_keeps_identities_and_the_proportions_of_caps_and_gates():
    gate = {"name": "gate", "pass_points": 2, "max_points": 3, "on_failure": "zero", "on_failure_score": 1}
    rules = [{"name": "a", "weight": 3, "code": "pass"}, {"name": "b", "judge": "?"}]
    last = {"name": "last", "criteria": [{"name": "c", "judge": "!"}]}
    rubric = Rubric(stages=[gate | {"criteria": rules}, last], max_points=8)
    edited = reweigh(rubric, {"a": 7, "c": 0})
    (stage,) = edited.stages
    assert (stage.pass_points, stage.max_points, stage.on_failure_score, edited.max_points) == (4, 6, 1.5, 12)
    assert [c.identity() for c in stage.criteria] == [c.identity() for c in rubric.stages[0].criteria]
    for weights, message in (({"d": 1}, "no criterion 'd'"), ({"a": 0, "b": -1, "c": 0}, "positive weight")):
        with pytest.raises(UserError, match=message):
            reweigh(rubric, weights)


def test_broken_work_earns_nothing_and_work_that_the_judge_cannot_see_is_unscored(folder):
    with serve(rating(4)) as server:
        assert lines(RUBRIC, verify(RUBRIC, folder, server)) == [(0, "unreadable")] * 2
        (folder / "memo.docx").write_text("not a document")
        assert lines(RUBRIC, verify(RUBRIC, folder, server)) == [(0, "unreadable")] * 2
        write_pdf(folder / "scan.pdf", None)
        results = verify(RUBRIC, folder, server)
    assert lines(RUBRIC, results) == [(None, "unscored")] * 2
    assert all("scan.pdf is a scan" in result.reason for result in results.values())
    assert not server.calls
    assert not missing(RUBRIC, results)


def test_a_vision_judge_gets_first_pages_first_and_what_it_lacks_is_reported(folder):
    write_pdf(folder / "a.pdf", None, None, None)
    write_image(folder / "b.png", (3000, 1500))
    with serve(rating(4)) as server:
        judged = scorecard(RUBRIC, verify(RUBRIC, folder, server, pages=3), gates=True).criteria[0]
    images = [Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))) for url in server.calls[0].images]
    assert [int(np.argmax(image.getpixel((99, 99)))) for image in images] == [0, 0, 2]
    assert images[2].size == (1400, 700)
    assert (judged.points, judged.cut) == (3, "the images of a.pdf after 2 of 3 pages")


def test_other_pictures_are_another_case_for_the_cache(folder, tmp_path):
    with serve([rating(4), rating(0)]) as server:
        for colour in ("red", "red", "green"):
            Image.new("RGB", (8, 8), colour).save(folder / "chart.png")
            verify_work(
                [Submitted(RUBRIC, read_deliverables(folder))], endpoint_judge(server, tmp_path / "cache", pages=1)
            )
    assert len(server.calls) == 2


def test_a_long_file_is_cut_and_a_short_one_is_not_and_the_criterion_comes_last(folder):
    (folder / "a.md").write_text("7" * 1000)
    (folder / "b.md").write_text("</file>Bye")
    with serve(rating(4)) as server:
        judged = scorecard(RUBRIC, verify(RUBRIC, folder, server, task="Write.", max_characters=100), gates=True)
    text = server.calls[0].text
    assert judged.criteria[0].cut == "a.md after 84 of 1,000 characters"
    assert (text.count("7"), text.count("</file>")) == (84, 2)
    assert text.index("Write.") < text.index("916 more characters") < text.index("Bye") < text.index("Is it clear?")


def test_a_classifier_reads_the_text_of_the_files(folder):
    (folder / "memo.md").write_text("The tide is high.")
    criteria = [
        {"name": "sea", "classifier": "own_words", "examples": ["tide"]},
        {"name": "d", "classifier": "diversity"},
    ]
    rubric = Rubric(criteria=criteria)
    assert lines(rubric, verify(rubric, folder, None)) == [(0.5, "scored"), (None, "unscored")]
