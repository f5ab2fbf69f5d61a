"""The API's writes about watched clones. All are for operators."""

from collections.abc import Callable

from fastapi import APIRouter, Response
from pydantic import Field

from maldiwatch.store.spectra.clones import clones as clone_table
from maldiwatch.store.spectra.isolates import isolates
from maldiwatch_hub.actions import clones
from maldiwatch_hub.web.access import LARGEST_ID, Id
from maldiwatch_hub.web.write_routes import OPERATOR, Form, Writer


class Watch(Form):
    name: str = Field(min_length=1, max_length=clones.LONGEST_NAME)
    species: str = Field("", max_length=clones.LONGEST_NAME, description="If nothing names it.")


class OfIsolate(Form):
    isolate_id: int = Field(ge=1, le=LARGEST_ID)


router = APIRouter(prefix="/api")


@router.post("/isolates/{id}/watch", status_code=204)
def watch(writer: Writer, id: Id, form: Watch) -> Response:
    """Watch for a clone, of which this isolate is the first member. For operators."""
    writer.visit.one(isolates, isolates.c.id == id, role=OPERATOR)
    return writer.do(clones.watch, form, [id], form.name, form.species)


@router.post("/clones/{id}/end", status_code=204)
def end_watch(writer: Writer, id: Id, form: Form) -> Response:
    """Stop watching for a clone. For operators, with a reason."""
    writer.visit.one(clone_table, clone_table.c.id == id, role=OPERATOR)
    return writer.do(clones.end_watch, form, id)


def _on_a_case(action: Callable[..., str]) -> Callable[..., Response]:
    def route(writer: Writer, id: Id, form: OfIsolate) -> Response:
        site = writer.visit.one(clone_table, clone_table.c.id == id, role=OPERATOR).site
        writer.visit.one(isolates, isolates.c.id == form.isolate_id, isolates.c.site == site)
        return writer.do(action, form, id, form.isolate_id)

    return route


for verb, action in clones.CASE_ACTS.items():
    path, summary = f"/clones/{{id}}/{verb}", f"{action.__doc__} For operators."
    router.post(path, status_code=204, name=action.__name__, description=summary)(
        _on_a_case(action)
    )
