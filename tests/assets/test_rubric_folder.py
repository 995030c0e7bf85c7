import pytest

from rpa_assets.engine.sources.rubrics import RubricFolder, file_stems
from rpa_core.config.rubrics import Rubric
from rpa_core.types.errors import UserError

HELD_OUT = "  - name: Held-out\n    criteria: [{name: mine, check: {max_words: 9}}]\n"


def drafted(words):
    criteria = [{"name": "short", "check": {"max_words": words}}]
    return {"Ann": Rubric.model_validate({"stages": [{"name": "task", "criteria": criteria}]})}


@pytest.fixture
def folder(tmp_path):
    return RubricFolder("rubrics", tmp_path, True)


def identity(folder):
    return folder.find(None, download=False).identity


def test_a_draft_that_is_only_saved_again_is_no_edit(folder):
    empty = identity(folder)
    folder.offer(drafted(20))
    path = folder.as_path / "ann.yaml"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n# Fine by me.\r\n")
    path.rename(path.with_name("Ann.YML"))
    assert identity(folder) == empty


@pytest.mark.parametrize("edit", [HELD_OUT, "# Ann never rambles.\n"], ids=["held-out criteria", "a comment"])
def test_a_file_with_any_edit_is_kept_and_the_new_draft_lies_beside_it(folder, edit):
    folder.offer(drafted(20))
    path = folder.as_path / "ann.yaml"
    path.write_text(edited := path.read_text() + edit)
    before = identity(folder)
    folder.offer(drafted(30))
    assert path.read_text() == edited and identity(folder) == before
    assert "max_words: 30" in (folder.as_path / "drafts/ann.yaml").read_text()


def test_a_new_draft_replaces_an_untouched_one_but_no_changed_criterion(folder):
    folder.offer(drafted(20))
    path, before = folder.as_path / "ann.yaml", identity(folder)
    folder.offer(drafted(30))
    assert "max_words: 30" in path.read_text() and identity(folder) == before
    path.write_text(edited := path.read_text().replace("max_words: 30", "max_words: 5"))
    folder.offer(drafted(40))
    assert path.read_text() == edited and identity(folder) != before


def test_names_that_would_share_a_file_or_leave_the_folder_get_their_own():
    stems = file_stems(["O'Brien (v2)", "o brien v2", "../..", "林黛玉"])
    assert len(set(stems.values())) == 4 and stems["林黛玉"] == "林黛玉"
    assert all(stem.replace("-", "").isalnum() for stem in stems.values())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("criteria: [{name: a, check: {file_type: pdf}}]", "looks at files"),
        ("criteria: [{name: 'a?', check: {max_words: 3}}]", "cannot name a metric"),
        ("stages: [{name: a, pass_points: 1, criteria: [{name: a, check: {max_words: 3}}]}]", "would do nothing"),
        ("stages:\n" + HELD_OUT, "no criterion has a positive weight"),
    ],
)
def test_a_rubric_that_cannot_be_a_reward_is_refused_by_its_file(folder, text, cause):
    folder.as_path.mkdir()
    (folder.as_path / "ann.yaml").write_text(text)
    with pytest.raises(UserError, match=f"ann.yaml: .*{cause}"):
        identity(folder)
