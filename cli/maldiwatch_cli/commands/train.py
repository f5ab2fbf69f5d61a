"""`maldiwatch train`: from labelled spectra or a feature table to a model file and its report."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from maldiwatch.errors import UsageError
from maldiwatch.models.card import Intermediate, Kind
from maldiwatch_cli import training_options
from maldiwatch_cli.label_options import Dates, SampleColumn, SiteName, UniqueIds
from maldiwatch_cli.options import Config, Home, Json, new_app
from maldiwatch_cli.pairs import pairs
from maldiwatch_cli.parallel import map_in_order
from maldiwatch_cli.training_options import Changes, Data, Groups, Labels, Seed, Where, with_bar

app = new_app()


@app.command()
def main(
    data: Data,
    out: Annotated[
        Path, typer.Option(help="The model file, with its report beside it. A panel's folder.")
    ],
    targets: Annotated[
        list[str] | None,
        typer.Option(
            "--target", metavar="COL", help="The column to predict. Several make a panel."
        ),
    ] = None,
    panel: Annotated[
        bool, typer.Option("--panel", help="Train the species, and each organism with each drug.")
    ] = False,
    preset: Annotated[str, typer.Option(help="A preset, or a recipe file.")] = "resistance",
    labels: Labels = None,
    group: Groups = None,
    test: Annotated[Path | None, typer.Option(help="Other data, to test the model on.")] = None,
    test_labels: Annotated[Path | None, typer.Option(help="If not in --labels.")] = None,
    name: Annotated[str | None, typer.Option(help="The model's name, if not its file's.")] = None,
    organism: Annotated[str | None, typer.Option(help="The species that it is for.")] = None,
    positive: Annotated[
        str | None, typer.Option(metavar="CLASS", help="The class to find, against all others.")
    ] = None,
    intermediate: Annotated[
        Intermediate | None, typer.Option(show_default="R", help="What an I label counts as.")
    ] = None,
    kind: Annotated[Kind | None, typer.Option(help="If the labels do not show it.")] = None,
    where: Where = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="A table's column that is no feature.")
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
    """Train a model, evaluate it on held-out isolates, and write it with an HTML report."""
    from maldiwatch.models.recipe import load_recipe
    from maldiwatch_trainer.datasets.dataset import EVERY_TARGET, Request
    from maldiwatch_trainer.datasets.reading.loading import load_dataset
    from maldiwatch_trainer.fitting.interfaces import with_changes
    from maldiwatch_trainer.training import check_parts, train

    if test_labels and not test:
        raise UsageError("--test-labels needs --test")
    targets = list(dict.fromkeys(targets or ()))
    if not (targets or panel):
        raise UsageError("say what to predict with --target, or train everything with --panel")
    rule = {"calls.intermediate": intermediate} if intermediate else {}
    settings = training_options.recipe_changes(changes) | rule
    recipe = with_changes(load_recipe(preset), settings)
    check_parts(recipe)
    request = Request(
        EVERY_TARGET, labels, group or (), pairs(where, "--where"), ignore or (), kind, positive
    )
    source = training_options.export_site(site, dates, sample_column, config, home)
    request = replace(request, site=source, unique_ids=unique_ids)
    if panel or len(targets) > 1:
        from maldiwatch_cli.panel_folder import run_panel

        if test or name or positive or kind or ignore:
            raise UsageError("a panel takes no --test, --name, --positive, --kind or --ignore")
        run_panel(data, request, recipe, settings, targets, organism, out, seed, as_json)

    name, report = training_options.model_name(name, out), out.with_suffix(".html")
    training_options.check_writable(out)
    training_options.check_writable(report)
    request = replace(request, target=targets[0])
    dataset, test_set = load_dataset(data, request, recipe, map_in_order, with_bar), None
    training_options.say_about(dataset)
    dataset = dataset.trainable()
    if test is not None:
        request = replace(request, task=dataset.task, features=dataset.source.names)
        request = replace(request, labels=test_labels or labels, shares_labels=not test_labels)
        test_set = load_dataset(
            test, request, dataset.source.as_processed(recipe), map_in_order, with_bar
        )
        training_options.say_about(test_set)

    trained = train(
        dataset, recipe, name=name, organism=organism, seed=seed, test=test_set, progress=with_bar
    )
    training_options.write_whole(out, trained.model)
    training_options.write_whole(report, trained.report().encode())
    figures = {"model": str(out), "report": str(report), **trained.figures}
    training_options.conclude(figures, [dataset, test_set], f"Wrote {out} and {report}.", as_json)
