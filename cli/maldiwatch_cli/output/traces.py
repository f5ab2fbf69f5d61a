"""Recorded results and their reports, laid out for a terminal."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from maldiwatch.isolates.statements import Statement
from maldiwatch_cli.output.printing import print_rows, printable
from maldiwatch_hub.clocks import Clocks


def summary(result: Mapping[str, Any], clocks: Clocks) -> dict[str, Any]:
    """A result as one row of a table."""
    stated = result["acquired_at"]
    answers = [
        f"{answer['model']}: {answer['label'] or answer['status'].replace('_', ' ')}"
        for answer in result["predictions"]
    ]
    return {
        **result,
        "acquired": stated and clocks.local(datetime.fromisoformat(stated), result["site"]),
        "instrument": f"{result['site']}.{result['instrument']}",
        "sample_id": result["assigned_id"] or result["sample_id"],
        "answers": result["reason"] or "; ".join(answers) or None,
    }


def print_trace(trace: Mapping[str, Any]) -> None:
    name = trace["sample_id"]
    state = ": ".join(filter(None, (trace["state"], trace["reason"])))
    print(printable(f"Isolate {trace['isolate_id']}, {name} at {trace['site']}, is {state}."))
    print(f"To act on this state alone, add --seen {trace['seen']}")
    # A statement's `label` is the class that it is about, so "R" even where resistance is unlikely.
    told = [said | {"answer": Statement(**said).words} for said in trace["in_lis"]]
    _section("In the LIS", told, ("target", "answer", "model"))
    answers = [a | {"model": trace["models"][a["model_hash"]]} for a in trace["answers"]]
    _section("Its answers", answers, ("model", "status", "label", "spots", "band", "reason"))
    columns: tuple[str, ...] = (
        "result_id",
        "id",
        "outcome",
        "set_aside",
        "reference",
        "software",
        "path",
    )
    _section("Files", trace["results"], columns)
    predictions = [
        answer
        | {
            "result_id": result["result_id"],
            "model": trace["models"].get(answer["model_hash"], answer["model"]),
        }
        for result in trace["results"]
        for answer in result["predictions"]
    ]
    columns = ("result_id", "model", "status", "label", "reason")
    _section("Each spot's predictions", predictions, columns)
    _section("Computed again", trace.get("recomputed"), ("result_id", "model", "same"))
    labels = [{"target": target, "value": value} for target, value in trace["labels"].items()]
    _section("The laboratory's results", labels, ("target", "value"))
    audit = [entry["details"] | entry for entry in trace["audit"]]
    _section("Audit trail", audit, ("at", "actor", "action", "before", "after", "reason"))
    for message in trace["messages"]:
        fate = ", ".join(filter(None, (message["state"], message["ack_code"], message["reason"])))
        print(f"\n{message['kind'].capitalize()} {message['control_id']}: {printable(fate)}")
        print("\n".join(map(printable, message["hl7"].split("\r"))), end="")


def _section(title: str, rows: Any, columns: tuple[str, ...]) -> None:
    if rows:
        print(f"\n{title}")
        print_rows(rows, columns, as_json=False)
