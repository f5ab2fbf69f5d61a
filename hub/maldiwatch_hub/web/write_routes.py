"""The API's writes. Each checks the user's role, then does what the command of that name does."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field

from maldiwatch.laboratory.samples import MAX_KEY_LENGTH
from maldiwatch.store.admin.users import UserRole
from maldiwatch.store.reporting.outbox import outbox
from maldiwatch.store.spectra.isolates import isolates as isolate_table
from maldiwatch.store.spectra.plates import plates
from maldiwatch.store.spectra.records import results
from maldiwatch_hub.actions import isolates, messages, promotions, sample_ids
from maldiwatch_hub.actions.acting import Act
from maldiwatch_hub.web.access import Id, Visitor

OPERATOR, APPROVER = UserRole.OPERATOR, UserRole.APPROVER
LONGEST_REASON = 2000


class Form(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    reason: str = Field("", max_length=LONGEST_REASON, description="Goes into the audit trail.")
    seen: str | None = Field(
        None, description="The `seen` that was read. If that has changed, the answer is 409."
    )
    confirmed: bool = Field(False, description="Yes to the `question` of an earlier answer.")


class Assignment(Form):
    sample_id: str = Field(min_length=1, max_length=MAX_KEY_LENGTH)
    only_this_spot: bool = Field(False, description="Leave the isolate's other spots as they are.")


class AtSite(Form):
    site: str


class Several(AtSite):
    seen: None = Field(None, description="Each model has its own.")
    models: dict[str, str | None] = Field(
        min_length=1, description="Each one's hash, with the `seen` that was read for it or null."
    )


class _Writer:
    def __init__(self, visit: Visitor, prefer: Annotated[str, Header()] = "") -> None:
        self.visit, self._wants_words = visit, "return=representation" in prefer

    def do(self, action: Callable[..., str], form: Form, *subject: Any, **options: Any) -> Response:
        """Commit before answering, so that "done" is true when it is said."""
        visit = self.visit
        act = Act(
            visit.connection, visit.configured, visit.user, form.reason, form.seen, form.confirmed
        )
        done = action(act, *subject, **options)
        visit.connection.commit()
        return JSONResponse({"detail": done}) if self._wants_words else Response(status_code=204)

    def control_id(self, id: int) -> str:
        return str(self.visit.one(outbox, outbox.c.id == id, role=OPERATOR).control_id)


Writer = Annotated[_Writer, Depends()]

router = APIRouter(prefix="/api")


@router.post("/spots/{id}/assign", status_code=204)
def assign(writer: Writer, id: Id, form: Assignment) -> Response:
    """Say whose spot this is. The rest of its isolate moves with it. For operators."""
    writer.visit.one(results, results.c.id == id, role=OPERATOR)
    alone = form.only_this_spot
    return writer.do(sample_ids.assign, form, id, form.sample_id, only_this_spot=alone)


@router.post("/spots/{id}/unassign", status_code=204)
def unassign(writer: Writer, id: Id, form: Form) -> Response:
    """Take back a spot's last assignment. For operators."""
    writer.visit.one(results, results.c.id == id, role=OPERATOR)
    return writer.do(sample_ids.unassign, form, id)


@router.post("/spots/{id}/dismiss", status_code=204)
def dismiss(writer: Writer, id: Id, form: Form) -> Response:
    """Take a spot off the holding list without naming it. For operators."""
    writer.visit.one(results, results.c.id == id, role=OPERATOR)
    return writer.do(sample_ids.dismiss, form, id)


@router.post("/isolates/{id}/release", status_code=204)
def release(writer: Writer, id: Id, form: Form) -> Response:
    """Report a held or retracted isolate. For operators, with a reason."""
    writer.visit.one(isolate_table, isolate_table.c.id == id, role=OPERATOR)
    return writer.do(isolates.release, form, id)


@router.post("/isolates/{id}/retract", status_code=204)
def retract(writer: Writer, id: Id, form: Form) -> Response:
    """Withdraw what was sent about an isolate, and send no more. For operators, with a reason."""
    writer.visit.one(isolate_table, isolate_table.c.id == id, role=OPERATOR)
    return writer.do(isolates.retract, form, id)


@router.post("/plates/{id}/release", status_code=204)
def release_plate(writer: Writer, id: Id, form: Form) -> Response:
    """Accept a plate despite its failed controls. For operators, with a reason."""
    writer.visit.one(plates, plates.c.id == id, role=OPERATOR)
    return writer.do(isolates.release_plate, form, id)


@router.post("/messages/{id}/resend", status_code=204)
def resend(writer: Writer, id: Id, form: Form) -> Response:
    """Send an isolate's latest message again, unchanged. For operators."""
    return writer.do(messages.resend, form, writer.control_id(id))


@router.post("/messages/{id}/rewrite", status_code=204)
def rewrite(writer: Writer, id: Id, form: Form) -> Response:
    """Write a rejected message afresh, with today's codes. For operators, with a reason."""
    return writer.do(messages.rewrite, form, writer.control_id(id))


@router.post("/messages/{id}/drop", status_code=204)
def drop(writer: Writer, id: Id, form: Form) -> Response:
    """Give up on a parked or waiting message. For operators, with a reason."""
    return writer.do(messages.drop, form, writer.control_id(id))


@router.post("/outbox/resume", status_code=204)
def resume(writer: Writer, form: AtSite) -> Response:
    """Let a paused outbox send again. For operators, with a reason."""
    writer.visit.site(form.site, OPERATOR)
    return writer.do(messages.resume, form, form.site)


@router.post("/models/{hash}/promote", status_code=204)
def promote(writer: Writer, hash: str, form: AtSite) -> Response:
    """Have a model report to a site's LIS. For approvers, with a reason if labels are few."""
    writer.visit.site(form.site, APPROVER)
    return writer.do(promotions.promote, form, hash, form.site)


@router.post("/models/promote", status_code=204)
def promote_all(writer: Writer, form: Several) -> Response:
    """Promote all of these models or none, naming each that stands in the way. For approvers."""
    writer.visit.site(form.site, APPROVER)
    return writer.do(promotions.promote_all, form, form.models, form.site)


@router.post("/models/{hash}/rollback", status_code=204)
def roll_back(writer: Writer, hash: str, form: AtSite) -> Response:
    """Return a serving model to shadow, and restore the one before it. For approvers."""
    writer.visit.site(form.site, APPROVER)
    return writer.do(promotions.roll_back, form, hash, form.site)
