"""Reads the species and the patients of a batch of isolates."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from sqlalchemy import Connection, select

from maldiwatch.isolates.answers import Identification, identify
from maldiwatch.isolates.combination import Answer
from maldiwatch.labels import MIXED
from maldiwatch.store.labels.findings import known_of
from maldiwatch.store.models import registry
from maldiwatch.store.reporting.answers import answers
from maldiwatch.store.reporting.orders import orders_by_isolate
from maldiwatch.store.reporting.patients import last_named
from maldiwatch.store.spectra.isolates import Isolate, isolates
from maldiwatch.vocabulary.groups import is_genus, look_alike_group, members_of, species_in


def identify_all(connection: Connection, wanted: Sequence[Isolate]) -> dict[int, Identification]:
    """By the laboratory, else by the serving species models, else by the newest one in shadow."""
    naming = [key for key, card in registry.load_cards(connection).items() if card.names_species]
    serving = {(p.site, p.model_hash) for p in registry.serving(connection)} if naming else set()
    query = select(*answers.c["isolate_id", "model_hash", *Answer._fields]).where(
        answers.c.isolate_id.in_([isolate.id for isolate in wanted]),
        answers.c.model_hash.in_(naming),
    )
    answered: dict[int, dict[str, Answer]] = defaultdict(dict)
    for isolate_id, key, *answer in connection.execute(query):
        answered[isolate_id][key] = Answer(*answer)
    known, identified = known_of(connection, wanted), {}
    for isolate in wanted:
        said = {key: answered[isolate.id][key] for key in naming if key in answered[isolate.id]}
        trusted = [answer for key, answer in said.items() if (isolate.site, key) in serving]
        laboratory = known[isolate.id].species
        found = identify(trusted or [*said.values()][:1], laboratory)
        identified[isolate.id] = found._replace(mixed=found.mixed or MIXED in laboratory)
    return identified


def species_of(identified: Identification) -> str | None:
    """None for a dispute, and for a name as wide as "Candida" or "Gram negative rods"."""
    if len(identified.names) != 1:
        return None
    (name,) = identified.names
    wide = is_genus(name) or (members_of(name) and not species_in(name))
    return None if wide and not look_alike_group(name) else name


def patient_ids(connection: Connection, isolate_ids: Collection[int]) -> dict[int, str]:
    """By the orders in force, else as last named. Without who assigned the id."""
    chosen = select(isolates).where(isolates.c.id.in_(isolate_ids)).subquery()
    patients = last_named(connection, chosen)
    for key, orders in orders_by_isolate(connection, patients.keys()).items():
        if orders.problem:
            del patients[key]
        elif orders.in_force and orders.in_force[0].patient_id:
            patients[key] = orders.in_force[0].patient_id
    return {key: patient_id.partition("^")[0] for key, patient_id in patients.items()}
