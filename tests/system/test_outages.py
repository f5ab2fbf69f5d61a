from maldiwatch.vocabulary.groups import look_alike_group
from maldiwatch_cli import simulator
from support.samples.models import simulate
from support.servers.processes import wait_for


def test_workers_keep_scoring_while_the_database_is_down(fleet, postgresql, species_model):
    fleet.run("models", "add", species_model)
    fleet.add("worker")
    folder = fleet.add_agent("north.bench")
    fleet.wait()
    postgresql.kill()
    try:
        wait_for(lambda: "cannot read the registry" in fleet.logs()["worker"])
        shots = list(simulate(folder / "run", 4, spots=1))
        for _, acquisition in shots:
            simulator.write(acquisition)
        wait_for(lambda: fleet.broker.waiting().get("record.results") == 4)
    finally:
        postgresql.start()
    fleet.add("hub")
    wait_for(lambda: fleet.count() == 4)
    calls = {result.sample_id: result.predictions[0].label for result in fleet.results()}
    assert calls == {i.sample_id: look_alike_group(i.species) or i.species for i, _ in shots}
    # The simulator has two instruments, and one agent has sent the files of both.
    origins = {(result.serial, result.instrument) for result in fleet.results()}
    assert len(origins) == len({instrument for _, instrument in origins}) == 2
