"""What a wrapped classifier's scores are of, and which of them is the class to find."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from maldiwatch.errors import UsageError
from maldiwatch.models.recipe import Recipe
from maldiwatch.models.rows import is_number
from maldiwatch_trainer.datasets.tasks import Task, category_of, define_task


def name_scores(count: int, stored: Sequence[str], given: Sequence[str]) -> Sequence[str]:
    """A label for each score, or two for a single score. Without names they count from 0."""
    count = max(count, 2)
    stored = stored if len(stored) == count else [str(number) for number in range(count)]
    if given and (len(given) != count or len(set(given)) < count):
        raise UsageError(f"--classes needs {count} different names, for {', '.join(stored)}")
    if list(given) != list(stored) and sorted(given) == sorted(stored):
        raise UsageError(f"its classes are in the order {', '.join(stored)}: leave out --classes")
    return given or stored


def define_classes(
    target: str, labels: Sequence[str], positive: str | None, recipe: Recipe
) -> tuple[Task, NDArray[np.bool_]]:
    """The task, and for each label which of the task's classes it counts as."""
    listed = ", ".join(labels[:10])
    if positive is not None and positive not in labels:
        raise UsageError(f"--positive {positive} is none of its classes: {listed}")
    # To scikit-learn the positive class is the last in the alphabet, which of R and S is S.
    if positive is not None and category_of(positive) == "S":
        raise UsageError(f"--positive names the resistant class, and {positive} is susceptible")
    task = define_task(target, labels, recipe, None, positive)
    if task.intermediate is None:
        # scikit-learn's LabelEncoder makes R the 0, and most people make it the 1.
        if positive is None and len(labels) == 2 and task.kind != "species":
            raise UsageError(
                f"its classes are {listed}: say with --positive which is the resistant one or the "
                "clone, or name them in order with --classes"
            )
        if task.kind == "resistance" and len(labels) == 2:
            labels = ["R" if label == positive else "S" for label in labels]
            task = define_task(target, labels, recipe)
        elif all(map(is_number, labels)):
            doubt = f"{target} is no known antibiotic, and " if task.kind == "other" else ""
            raise UsageError(f"{doubt}its classes are {listed}: name them in order with --classes")
    counts_as = [task.class_of(label) for label in labels]
    if strays := [a for a, b in zip(labels, counts_as, strict=True) if b not in task.classes]:
        raise UsageError(f"its class {strays[0]} is no result for {target}: give --classes")
    return task, np.array([[name == each for each in task.classes] for name in counts_as])
