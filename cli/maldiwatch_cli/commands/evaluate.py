"""`maldiwatch evaluate`: a model file against new labelled data."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from maldiwatch.errors import UsageError
from maldiwatch_cli import training_options
from maldiwatch_cli.label_options import Dates, SampleColumn, SiteName, UniqueIds
from maldiwatch_cli.options import Config, Home, Json, new_app
from maldiwatch_cli.output.printing import say
from maldiwatch_cli.pairs import pairs
from maldiwatch_cli.parallel import map_in_order
from maldiwatch_cli.training_options import Changes, Data, Groups, Labels, Seed, Where, with_bar

app = new_app()


@app.command()
def main(
    data: Data,
    model_file: Annotated[Path, typer.Option("--model", help="The model or marker to test.")],
    targets: Annotated[
        list[str] | None,
        typer.Option(
            "--target", metavar="COL", help="The labels' column, if not the model's target."
        ),
    ] = None,
    labels: Labels = None,
    group: Groups = None,
    where: Where = None,
    report: Annotated[Path | None, typer.Option(help="Write an HTML report here.")] = None,
    out: Annotated[
        Path | None,
        typer.Option(help="Set the no-call band again on these labels, and write that model here."),
    ] = None,
    replay: Annotated[
        bool,
        typer.Option("--replay", help="Also call them in order, as the hub would at a new site."),
    ] = False,
    column: Annotated[
        str | None,
        typer.Option(metavar="COL", help="For a marker, the table's column of its peak."),
    ] = None,
    changes: Changes = None,
    seed: Seed = 0,
    site: SiteName = None,
    dates: Dates = None,
    sample_column: SampleColumn = None,
    unique_ids: UniqueIds = False,
    as_json: Json = False,
    home: Home = None,
    config: Config = None,
) -> None:
    """Test a model on isolates that it has not seen, such as another hospital's."""
    from maldiwatch_cli.model_files import marker_column, open_model
    from maldiwatch_trainer.datasets.dataset import Request
    from maldiwatch_trainer.datasets.reading.loading import load_dataset
    from maldiwatch_trainer.evaluation.model_test import evaluate, request_for

    if len(set(targets or ())) > 1:
        raise UsageError("a model has one target: give --target once")
    target = targets[0] if targets else None
    model, onnx = open_model(model_file, column or marker_column(model_file, data))
    settings = training_options.recipe_changes(changes)
    if replay and out:
        raise UsageError("give --replay or --out: a replay is of the model as it is")
    if settings and not (out and all(key.startswith("calls.") for key in settings)):
        raise UsageError("--set changes only calls.* here, for the band that --out writes")
    if out and model.card.thresholds.band is None:
        raise UsageError(f"{model_file} has no positive class, and so no band to set")
    if out and model.card.marker:
        raise UsageError(f"{model_file} is a marker, and so has no band to set")
    recipe = model.manifest.recipe.changed(settings)
    report = report or (out and out.with_suffix(".html"))
    if report and report.resolve() in (model_file.resolve(), out and out.resolve()):
        raise UsageError(f"the report would overwrite the model {report}")
    for path in filter(None, (out, report)):
        training_options.check_writable(path)

    request = Request(target or model.card.target, labels, group or (), pairs(where, "--where"))
    source = training_options.export_site(site, dates, sample_column, config, home)
    request = replace(request, site=source, unique_ids=unique_ids)
    dataset = load_dataset(data, request_for(model, request), recipe, map_in_order, with_bar)
    training_options.say_about(dataset)
    reset = (onnx, recipe.calls) if out else None
    evaluated = evaluate(model, dataset, seed, reset, replayed=replay)
    if out and evaluated.model:
        training_options.write_whole(out, evaluated.model)
    if report:
        from maldiwatch_trainer.report.reports import evaluation_report

        training_options.write_whole(report, evaluation_report(evaluated).encode())
    written = " and ".join(str(path) for path in (out, report) if path)
    if replay:
        say(f"At the end of the replay: {evaluated.figures['replay']['band']['words']}.")
    figures = {"model": str(out or model_file), **evaluated.figures}
    training_options.conclude(figures, [dataset], written and f"Wrote {written}.", as_json)
