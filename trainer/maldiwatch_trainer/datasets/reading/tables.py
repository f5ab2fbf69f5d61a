"""Data sets from feature tables, with their labels in a column or in a table of their own."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from maldiwatch.errors import Refusal, UsageError
from maldiwatch.laboratory.samples import fold
from maldiwatch.laboratory.tables.identifiers import LONGEST_CODE
from maldiwatch.models.card import DIGEST_LENGTH
from maldiwatch.models.recipe import Recipe
from maldiwatch.models.rows import locate, mz_columns, read_features, values
from maldiwatch.models.scoring.row_scoring import ID_COLUMNS
from maldiwatch.spectra.spectrum import Origin
from maldiwatch.tables import Table
from maldiwatch_trainer.datasets.columns import (
    find_column,
    find_result,
    require_column,
)
from maldiwatch_trainer.datasets.dataset import Dataset, Request, classes_of
from maldiwatch_trainer.datasets.examples import Matrix
from maldiwatch_trainer.datasets.grouping import Texts, column_clues
from maldiwatch_trainer.datasets.reading.archive import Archive
from maldiwatch_trainer.datasets.reading.circumstances import circumstances
from maldiwatch_trainer.datasets.reading.exports import Export, export_in, labels_by_id
from maldiwatch_trainer.datasets.reading.feature_columns import find_features
from maldiwatch_trainer.datasets.reading.joins import join_by_id, join_by_row
from maldiwatch_trainer.datasets.reading.label_tables import (
    label_headers,
    read_labels,
    rows_where,
    text_columns,
)
from maldiwatch_trainer.datasets.sources import FeatureTable

SPARSE = 10
"""Rows with fewer values than this can be equal by chance, without being copies."""


def from_table(path: Path, request: Request, recipe: Recipe) -> Dataset:
    table = read_features(path)
    if not table.rows:
        raise Refusal("table", f"{path} has no rows")
    features = (
        locate(table, request.features) if request.features else _feature_columns(table, request)
    )
    # The peaks that a model under test does not take say nothing about whose row it is.
    peaks = mz_columns(table) if request.features else {}
    unused = {at for at, name in enumerate(table.columns) if name in peaks} - set(features)
    unused -= {table.find(name) for name in (request.target, *request.group, *request.where)}
    columns = text_columns(table, sorted(set(range(len(table.columns))) - {*features, *unused}))
    places, others = np.arange(len(table.rows)), list(columns)
    names = tuple(request.features or (table.columns[index] for index in features))
    if request.labels and (ids := _ids_for_export(columns, request.labels, request.target)):
        source = FeatureTable(values(table, features), names, recipe.processing)
        export = export_in(request.labels, request, recipe)
        return _joined_with(export, ids, source, request, recipe)
    if request.labels and not (request.shares_labels and find_column(request.target, columns)):
        labels = read_labels(request.labels)
        joined = join_by_id(labels, columns, request.labels, path)
        if joined is None and request.shares_labels:
            raise UsageError(f"{path} has no column {request.target}: give --test-labels")
        places, labels = joined or (join_by_row(labels, len(places), request.labels, path), labels)
        columns = {name: cells[places] for name, cells in columns.items()} | labels
    target = require_column(request.target, columns or table.columns, request.labels or path)
    rows = rows_where(columns, request.where, request.labels or path)

    task = request.task_for(target, list(columns[target][rows]), recipe)
    classes, warnings = classes_of(list(columns[target][rows]), task)
    if not task.pools_strains:
        del columns[target]
    rows = rows[[name is not None for name in classes]]
    matrix = values(replace(table, rows=[table.rows[at] for at in places[rows]]), features)
    columns = {name: cells[rows] for name, cells in columns.items()}
    dataset = Dataset(
        source=FeatureTable(matrix, names, recipe.processing),
        places=np.arange(len(rows)),
        task=task,
        texts=np.array([name for name in classes if name is not None], object),
        groups=np.arange(len(rows)),
        replicates=np.arange(len(rows)),
        columns=columns | circumstances(columns),
        digests=_digests(matrix),
        warnings=warnings,
        matching=(
            f"{path}: {len(names):,} features. Other columns: {', '.join(others) or 'none'}.",
        ),
    )
    named = [require_column(name, dataset.columns, path) for name in request.group]
    return dataset.grouped(named, column_clues(columns, dataset.labels, task))


def _ids_for_export(columns: Mapping[str, Texts], file: Path, target: str) -> list[str]:
    """The rows' sample ids, if the labels are long, HL7, or have them under another heading."""
    column = next(filter(None, (find_column(name, columns) for name in ID_COLUMNS)), None)
    if column is None or find_result(target, columns):
        return []
    ids = list(columns[column])
    if not any(find_result(target, header) for header in label_headers(file)):
        return ids
    labels = read_labels(file)
    if any(find_column(name, labels) for name in ("row", "path", column)):
        return []
    keys = {fold(cell) for cell in ids if len(cell) > LONGEST_CODE}
    return [] if all(keys.isdisjoint(map(fold, cells)) for cells in labels.values()) else ids


def _joined_with(
    export: Export, ids: Sequence[str], table: FeatureTable, request: Request, recipe: Recipe
) -> Dataset:
    lines = {Path(f"row #{row + 1}"): Origin(sample_id=cell) for row, cell in enumerate(ids)}
    labels = labels_by_id(export, Path(), lines, request)
    places = np.flatnonzero([line in labels.rows for line in lines])
    source = FeatureTable(table.matrix[places], table.names, table.processing)
    rows = np.array([rows[0] for rows in labels.rows.values()])
    return Archive(source, labels, rows, _digests(source.matrix)).dataset(request, recipe)


def _feature_columns(table: Table, request: Request) -> list[int]:
    names = table.columns
    unwanted = {require_column(name, names, table.name) for name in request.ignore}
    unwanted |= {find_column(name, names) or "" for name in (request.target, *request.group)}
    unwanted |= {find_column(name, names) or "" for name in request.where}
    return find_features(table, unwanted)


def _digests(matrix: Matrix) -> Texts:
    return np.array(
        [
            hashlib.sha1(row.tobytes()).hexdigest()[:DIGEST_LENGTH]
            if np.count_nonzero(row) >= SPARSE or not np.isin(row, (0, 1)).all()
            else ""
            for row in matrix
        ],
        object,
    )
