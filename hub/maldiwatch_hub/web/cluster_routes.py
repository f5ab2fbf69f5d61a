"""The API's acts on a cluster, and its line list."""

from fastapi import APIRouter, Response

from maldiwatch.store.spectra.clusters import clusters as table
from maldiwatch_hub.actions import clusters
from maldiwatch_hub.web.access import Id
from maldiwatch_hub.web.clone_routes import Watch
from maldiwatch_hub.web.views.clusters import line_list_csv
from maldiwatch_hub.web.write_routes import OPERATOR, Form, Writer

router = APIRouter(prefix="/api/clusters/{id}")
router.get("/line-list.csv", response_class=Response)(line_list_csv)


@router.post("/acknowledge", status_code=204)
def acknowledge_cluster(writer: Writer, id: Id, form: Form) -> Response:
    """Say that someone is looking into a cluster, which ends its alert. For operators."""
    writer.visit.one(table, table.c.id == id, role=OPERATOR)
    return writer.do(clusters.acknowledge, form, id)


@router.post("/dismiss", status_code=204)
def dismiss_cluster(writer: Writer, id: Id, form: Form) -> Response:
    """Say that a cluster is no outbreak, which ends its alert. For operators, with a reason."""
    writer.visit.one(table, table.c.id == id, role=OPERATOR)
    return writer.do(clusters.dismiss, form, id)


@router.post("/watch", status_code=204)
def watch_cluster(writer: Writer, id: Id, form: Watch) -> Response:
    """Watch for a clone whose members are each patient's first isolate. For operators."""
    writer.visit.one(table, table.c.id == id, role=OPERATOR)
    return writer.do(clusters.watch, form, id, form.name, form.species)
