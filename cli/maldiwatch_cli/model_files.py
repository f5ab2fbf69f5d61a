"""Wherever a command takes a model file, it takes a marker's name or recipe too."""

from pathlib import Path

from maldiwatch.errors import UsageError
from maldiwatch.models.markers.recipes import is_marker_recipe, load_marker_recipe, published_names
from maldiwatch.models.model import Model, read_model


def open_model(path: Path, column: str | None = None) -> tuple[Model, bytes]:
    """The model, checked, and its file. With a `column`, a marker takes the rows of a table."""
    if is_marker_recipe(path):
        from maldiwatch_trainer.export.markers import marker_model

        data = marker_model(load_marker_recipe(path), column=column)
        return Model.from_bytes(data), data
    if not (path.suffix or path.exists()):
        markers = ", ".join(published_names())
        raise UsageError(f"{path}: no such model file or published marker ({markers})")
    if column:
        raise UsageError("--column is for a marker's name or recipe")
    return read_model(path)


def marker_column(path: Path, data: Path) -> str | None:
    """For a marker and a table, the one column that is named by an m/z in the marker's window."""
    if not (is_marker_recipe(path) and data.is_file()):
        return None
    from maldiwatch.models.rows import mz_columns, read_features

    marker = load_marker_recipe(path)
    gaps = {name: abs(mz - marker.mz) for name, mz in mz_columns(read_features(data)).items()}
    nearest = sorted(gaps, key=gaps.__getitem__)[:2]
    if sum(gaps[name] <= marker.tolerance for name in nearest) == 1:
        return nearest[0]
    choices = f": the nearest are {' and '.join(nearest)}" if nearest else ""
    raise UsageError(f"say with --column which column of {data} holds m/z {marker.mz:,g}{choices}")
