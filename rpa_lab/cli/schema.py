"""`rpa schema`: the JSON Schema of a study or a rubric."""

from typing import Annotated, Literal

import typer

app = typer.Typer()


@app.command()
def schema(
    kind: Annotated[Literal["study", "rubric"], typer.Argument(metavar="KIND", help="study or rubric.")],
) -> None:
    """Print the JSON Schema of a study or of a rubric, for an editor."""
    from rpa_core.study.schema import rubric_schema, study_schema
    from rpa_lab.cli._terminal import print_json

    print_json(study_schema() if kind == "study" else rubric_schema())
