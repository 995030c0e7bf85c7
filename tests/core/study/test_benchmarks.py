import pytest
from pydantic import TypeAdapter

from rpa_core.study.evaluation import Benchmarks, by_key


def keyed(*listed, language="en"):
    return by_key(TypeAdapter(Benchmarks).validate_python(list(listed)), language)


def test_a_key_holds_the_language_only_where_both_are_listed():
    found = keyed("characterbench", {"name": "characterbench", "language": "en"}, "personagym", language="zh")
    assert {key: benchmark.language for key, benchmark in found.items()} == {
        "characterbench_zh": "zh",
        "characterbench_en": "en",
        "personagym": "en",
    }


@pytest.mark.parametrize(
    ("listed", "cause"),
    [
        (["socialbench", {"name": "socialbench", "language": "en"}], "listed twice"),
        ([{"name": "heldout", "language": "zh"}], "in the data's language"),
        ([{"name": "rolemrc", "language": "zh"}], "English only"),
        ([{"name": "characterbench", "likelihood": True}], "likelihood applies only to socialbench"),
        ([{"name": "socialbench", "judges": "gpt"}], "judges applies only to"),
    ],
)
def test_what_cannot_work_is_refused(listed, cause):
    with pytest.raises(ValueError, match=cause):
        keyed(*listed)
