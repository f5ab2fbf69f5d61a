"""`maldiwatch models`: a model's life, from shadow through promotion to retirement."""

from functools import partial
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import typer
from sqlalchemy import Connection, select, union

from maldiwatch import vocabulary
from maldiwatch.errors import Refusal, UsageError
from maldiwatch.isolates.error_rates import ErrorRates
from maldiwatch.store import audit
from maldiwatch.store.labels.corrections import corrected_counts
from maldiwatch.store.models import registry
from maldiwatch.store.models.bands import current_band
from maldiwatch.store.models.registry import Registered, identifier
from maldiwatch.store.reporting import performance
from maldiwatch.store.spectra.plates import plates
from maldiwatch_cli.acting import Remark, Seen, act_on, with_seen
from maldiwatch_cli.commands import model_making
from maldiwatch_cli.installation import check_site, load_settings, open_store, whoami
from maldiwatch_cli.options import Config, Home, Json, new_app
from maldiwatch_cli.output.printing import print_json, print_rows, printable, say
from maldiwatch_hub.actions import promotions
from maldiwatch_hub.actions.readiness import Readiness

app = new_app("Register, compare, promote and roll back models.")
app.command()(model_making.markers)
app.command()(model_making.wrap)

Name = Annotated[str, typer.Argument(metavar="MODEL", help='NAME, VERSION or "NAME VERSION".')]
Names = Annotated[
    list[str], typer.Argument(metavar="MODEL...", help="Each by its name, version or file.")
]
Site = Annotated[str | None, typer.Option(help="Needed when there are several sites.")]

COLUMNS = ("name", "version", "organism", "target", "state", "sites", "notes")
RATES = ("very_major", "major", "wrong", "no_call")
OF_CALLS = ("positive_predictive", "negative_predictive", "very_major_of_called", "major_of_called")


def register_file(connection: Connection, file: Path, reason: str | None = None) -> Registered:
    """Register a marker or M.onnx, with the report M.html if that is beside it."""
    from maldiwatch_cli.model_files import open_model

    (model, onnx), page = open_model(file), file.with_suffix(".html")
    card = model.card
    trained = not (card.marker or card.wrapped)
    try:
        report = page.read_text("utf-8", "replace") if trained and page.is_file() else None
    except OSError as error:
        raise Refusal("unreadable", f"{error.filename}: {error.strerror}") from None
    # No labels have checked the spelling of its organism.
    if card.organism and not trained and not vocabulary.organism_code(card.organism):
        say(
            f"Warning: check the spelling of {card.organism} in {file}. It is not a name that "
            "maldiwatch knows, and only isolates of exactly that name are reported."
        )
    if card.takes == "table":
        say(
            f'{file} was trained on a feature table: every spectrum gets "not applicable" from it. '
            "If its columns are m/z bins, see `maldiwatch models wrap`."
        )
    details: dict[str, Any] = {"actor": whoami(), "reason": reason, "report": report}
    return registry.register(connection, model.hash, card, onnx, **details)


@app.command()
def add(
    files: Annotated[
        list[Path], typer.Argument(metavar="M.onnx...", help="Or a marker's name or recipe.")
    ],
    reason: Remark = None,
    as_json: Json = False,
    home: Home = None,
    config: Config = None,
) -> None:
    """Register models in shadow: they score every spectrum, and report to no LIS."""
    with open_store(config, home).begin() as connection:
        added = [register_file(connection, file, reason) for file in files]
        _print_models(connection, added, as_json)


@app.command("list")
def list_models(as_json: Json = False, home: Home = None, config: Config = None) -> None:
    """List the models, and where each serves."""
    with open_store(config, home).connect() as connection:
        _print_models(connection, list(registry.list_models(connection)), as_json)


@app.command()
def show(name: Name, as_json: Json = False, home: Home = None, config: Config = None) -> None:
    """Show a model's card, its error rates and band at each site, and its history."""
    with open_store(config, home).connect() as connection:
        model = registry.find_model(connection, name)
        card = registry.load_card(connection, model.hash)
        fields = card.model_dump(mode="json", exclude={"trained_on"}) | _describe(connection, model)
        rates = {s: performance.performance(connection, model.hash, s) for s in _sites(connection)}
        bands = {s: current_band(connection, model.hash, s).describe(card) for s in rates}
        would_call = {s: performance.would_call(connection, model.hash, s) for s in rates}
        history = [entry._asdict() for entry in audit.history(connection, f"model {model.hash}")]
    if as_json:
        by_site = {site: local.to_dict() for site, local in rates.items()}
        bands = {s: band | {"would_call": would_call[s].to_dict()} for s, band in bands.items()}
        print_json(fields | {"performance": by_site, "bands": bands, "history": history})
        return
    evaluation, names = (
        fields.pop("evaluation"),
        {"n": "rows" if card.takes == "table" else "spectra"},
    )
    for part in ("headline", "cv", "test"):
        figures = evaluation.get(part) or {}
        fields[part] = {
            names.get(key, key): figures[key]
            for key in ("set", "auc", "accuracy", "mcc", "n", "isolates")
            if key in figures
        }
    for key, value in fields.items():
        if value:
            print(f"{key:<14}{_in_words(value)}")
    print()
    _print_rates([_rates(model, *entry, False) for entry in rates.items()], ("site",))
    print()
    lines = [
        {"site": s, "band": band["version"], "would_call": would_call[s], "calls": band["words"]}
        for s, band in bands.items()
    ]
    print_rows(lines, ("site", "band", "would_call", "calls"), False)
    print()
    # A band changes often, and its versions would crowd out what people decided.
    acts = [entry for entry in history if entry["action"] != "band"]
    lines = list(map(load_settings(config, home).clocks.localise, acts))
    print_rows(lines, ("at", "actor", "action", "site", "reason"), False)


@app.command()
def compare(
    names: Names,
    site: Annotated[str | None, typer.Option(help="Only this site.")] = None,
    as_json: Json = False,
    home: Home = None,
    config: Config = None,
) -> None:
    """Compare models of one target on the same isolates. One alone meets the serving model."""
    check_site(site, config, home)
    rows = []
    with open_store(config, home).connect() as connection:
        purposes = _by_purpose(connection, names)
        for place, named in product([site] if site else _sites(connection), purposes):
            rivals = named if len(named) > 1 else _with_incumbent(connection, named[0], place)
            rates = performance.compare(connection, [model.hash for model in rivals], place)
            seen = {"seen": Readiness(connection, {}, place).token(named[0])}
            rows += [
                _rates(m, place, r, as_json) | seen for m, r in zip(rivals, rates, strict=True)
            ]
    print_rows(rows, ("site", "model", *RATES, "seen"), as_json)


@app.command()
def promote(
    names: Names,
    site: Site = None,
    reason: Remark = None,
    seen: Seen = None,
    as_json: Json = False,
    home: Home = None,
    config: Config = None,
) -> None:
    """Have models report to a site's LIS, each in place of the one for its target. All or none."""
    check_site(site, config, home)
    settings = load_settings(config, home)
    with open_store(config, home).connect() as connection:
        models = [_find_model(connection, name) for name in names]
        site = site or _only_site({*settings.sites, *_sites(connection)} or {settings.watch.site})
        hashes = [model.hash for model in models]
        tokens = dict(with_seen(hashes, seen))
        rates = performance.performance_of_all(connection, hashes, site)
    rows = [_rates(model, site, rates[model.hash], as_json) for model in dict.fromkeys(models)]
    if not as_json:
        _print_rates(rows, ("site", "model"))
    act_on([tokens], partial(promotions.promote_all, site=site), reason, None, config, home)
    for row in rows if as_json else ():
        print_json(row)


@app.command()
def rollback(
    name: Name,
    site: Site = None,
    reason: Remark = None,
    seen: Seen = None,
    home: Home = None,
    config: Config = None,
) -> None:
    """Return a serving model to shadow. The one that it replaced serves again."""
    check_site(site, config, home)
    with open_store(config, home).connect() as connection:
        serving = [p for p in registry.serving(connection) if site in (None, p.site)]
        model = registry.find_model(connection, name, {p.model_hash for p in serving})
        if not (sites := {p.site for p in serving if p.model_hash == model.hash}):
            raise UsageError(f"{identifier(model)} does not serve at {site or 'any site'}")
    action = partial(promotions.roll_back, site=_only_site(sites))
    act_on([model.hash], action, reason, seen, config, home)


@app.command()
def retire(name: Name, reason: Remark = None, home: Home = None, config: Config = None) -> None:
    """Stop a shadow model from scoring."""
    act_on([name], promotions.retire, reason, None, config, home)


@app.command()
def reinstate(name: Name, reason: Remark = None, home: Home = None, config: Config = None) -> None:
    """Return a retired model to shadow."""
    act_on([name], promotions.reinstate, reason, None, config, home)


def _by_purpose(connection: Connection, names: list[str]) -> list[list[Registered]]:
    """Together if they are for the same organism and target."""
    purposes: dict[tuple[str, str], dict[str, Registered]] = {}
    for name in names:
        model = _find_model(connection, name)
        purposes.setdefault((model.organism, model.target), {})[model.hash] = model
    return [list(models.values()) for models in purposes.values()]


def _find_model(connection: Connection, name: str) -> Registered:
    if not (name.lower().endswith(".onnx") and Path(name).is_file()):
        return registry.find_model(connection, name)
    from maldiwatch.models.model import Model

    key = Model.load(name).hash
    if all(model.hash != key for model in registry.list_models(connection)):
        raise UsageError(f"{name} is not registered: see `maldiwatch models add`")
    return registry.find_model(connection, key)


def _sites(connection: Connection) -> list[str]:
    known = union(select(plates.c.site), select(registry.promotions.c.site))
    return sorted(connection.scalars(known))


def _only_site(sites: set[str]) -> str:
    if len(sites) > 1:
        raise UsageError(f"say which site with --site: {', '.join(sorted(sites))}")
    return sites.pop()


def _with_incumbent(connection: Connection, model: Registered, site: str) -> list[Registered]:
    promotion = registry.incumbent(connection, model, site)
    if promotion is None or promotion.model_hash == model.hash:
        return [model]
    return [registry.find_model(connection, promotion.model_hash), model]


def _describe(connection: Connection, model: Registered) -> dict[str, Any]:
    sites = [p.site for p in registry.serving(connection) if p.model_hash == model.hash]
    state = "retired" if model.retired_at else "serving" if sites else "shadow"
    corrected = corrected_counts(connection).get(model.hash, 0)
    return model._asdict() | {"state": state, "sites": sites, "corrected_labels": corrected}


def _print_models(connection: Connection, models: list[Registered], as_json: bool) -> None:
    rows = [_describe(connection, model) for model in models]
    for row in () if as_json else rows:
        notes = ["simulated"] * row["simulated"]
        notes += [f"{n} training labels corrected" for n in [row["corrected_labels"]] if n]
        row.update(sites=", ".join(row["sites"]), notes=", ".join(notes))
    print_rows(rows, COLUMNS, as_json)


def _rates(model: Registered, site: str, rates: ErrorRates, as_json: bool) -> dict[str, Any]:
    name = f"{model.name}@{model.version}" if as_json else identifier(model)
    names = {"site": site, "model": name, "hash": model.hash}
    return names | (rates.to_dict() if as_json else vars(rates))


def _print_rates(rows: list[dict[str, Any]], names: tuple[str, ...]) -> None:
    print_rows(rows, (*names, *RATES), False)
    if any(row[rate].total for row in rows for rate in OF_CALLS):
        print()
        print_rows(rows, (*names, *OF_CALLS), False)


def _in_words(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(
            f"{printable(k)} {_in_words(v)}" for k, v in value.items() if v is not None
        )
    return ", ".join(map(printable, value)) if isinstance(value, list) else printable(value)
