"""Measuring a judge against human labels."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from rpa_assets.cli.judge_argument import JUDGE_HELP
from rpa_assets.cli.options import JsonOption
from rpa_core.errors import UserError

app = typer.Typer()


@app.command()
def calibrate(
    benchmark: Annotated[str, typer.Argument(metavar="BENCHMARK", help="characterbench.")],
    data: Annotated[Path, typer.Option(metavar="PATH", help="The benchmark's files, or one of them.")],
    language: Annotated[Literal["en", "zh"], typer.Option(help="The language of the replies.")] = "en",
    judge: Annotated[str | None, typer.Option("--judge", metavar="JUDGE", help=JUDGE_HELP)] = None,
    verdicts: Annotated[
        Path | None, typer.Option(metavar="FILE", help='JSON Lines of {"id", "verdict"}, in place of a judge.')
    ] = None,
    max_items: Annotated[
        int | None, typer.Option(min=10, metavar="N", help="Ask the judge about N records of each dimension.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Measure a judge against people's labels, for each dimension."""
    from rpa_assets.cli.calibrating import calibrate_judge, calibrate_verdicts
    from rpa_core.benchmarks.registry import reported

    if not reported(benchmark).labelled:
        raise UserError(f"Only characterbench has human labels to calibrate against, and '{benchmark}' is not it.")
    if judge is not None and verdicts is None:
        calibrate_judge(data, language, judge, max_items, as_json=as_json)
    elif verdicts is not None and judge is None:
        if max_items:
            raise UserError("--max-items applies only to --judge")
        calibrate_verdicts(data, language, verdicts, as_json=as_json)
    else:
        raise UserError("Give either --judge or --verdicts.")
