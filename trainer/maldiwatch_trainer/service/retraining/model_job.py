"""Follows one target: waits for its labels, and registers its candidates in shadow."""

import hashlib
import threading
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self

from sqlalchemy import Connection, Engine, select, update

from maldiwatch.store import audit
from maldiwatch.store.columns import now
from maldiwatch.store.models import registry
from maldiwatch.store.models.registry import models, promotions
from maldiwatch.store.models.trainings import Attempt, Ending, count_refusals, products_of
from maldiwatch_trainer.service.jobs import Conclusion
from maldiwatch_trainer.service.retraining.archive import Conditions, count_new
from maldiwatch_trainer.service.settings import Target

if TYPE_CHECKING:
    from maldiwatch.models.recipe import Recipe
    from maldiwatch_trainer.service.retraining.candidates import Candidate


@dataclass(frozen=True)
class ModelJob:
    target: Target
    recipe: "Recipe"
    conditions: Conditions
    tried: int | None = None
    """For a target that nobody chose, among how many it must beat chance."""
    needs = "labelled isolates"

    @classmethod
    def of(cls, target: Target, conditions: Conditions, tried: int | None = None) -> Self:
        from maldiwatch.models.recipe import load_recipe

        return cls(target, load_recipe(target.recipe), conditions, tried)

    @property
    def name(self) -> str:
        return f"model {self.target.model_name}"

    @cached_property
    def plan(self) -> str:
        target = self.target.model_dump_json(exclude={"new_isolates", "keep"})
        return hashlib.sha256(f"{target}{self.recipe.model_dump_json()}".encode()).hexdigest()[:16]

    def lacks(self, connection: Connection, last: Attempt | None) -> int:
        since = last.started_at if last else None
        return self.target.new_isolates - count_new(connection, self.target, since)

    def do(self, engine: Engine, stop: threading.Event) -> Conclusion:
        # The learners take seconds to import and hundreds of megabytes to hold.
        from maldiwatch_trainer.service.retraining.candidates import make_candidate

        with engine.connect() as connection:
            look = count_refusals(connection, self.name) + 1
        candidate = make_candidate(
            engine, self.target, self.recipe, self.conditions, stop, self.tried, look
        )
        if candidate.faults:
            return Conclusion(Ending.WORSE, candidate.verdict, candidate.figures)
        register = partial(self._register, candidate, candidate.trained.report())
        return Conclusion(Ending.REGISTERED, candidate.verdict, candidate.figures, register)

    def _register(self, candidate: "Candidate", report: str, connection: Connection) -> str:
        told = {"actor": audit.SYSTEM, "reason": candidate.verdict, "report": report}
        added = registry.add_model(connection, candidate.trained.model, **told)
        self._retire_superseded(connection, added.hash)
        return str(added.hash)

    def _retire_superseded(self, connection: Connection, newest: str) -> None:
        """Every shadow scores every spectrum. One that has served stays, for a rollback."""
        idle = select(models.c.hash).where(
            models.c.hash.in_([*products_of(connection, self.name), newest]),
            models.c.retired_at.is_(None),
            models.c.hash.not_in(select(promotions.c.model_hash)),
        )
        newest_first = idle.order_by(models.c.added_at.desc())
        for key in connection.scalars(newest_first).all()[self.target.keep :]:
            connection.execute(update(models).where(models.c.hash == key).values(retired_at=now()))
            reason = "it was never promoted, and newer candidates have come"
            audit.note(connection, audit.SYSTEM, "retire", f"model {key}", reason=reason)
