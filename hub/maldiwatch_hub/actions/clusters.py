"""What a person can do about a cluster."""

from dataclasses import replace

from maldiwatch.errors import UsageError
from maldiwatch.store.spectra.clusters import Cluster, State, change, get_cluster
from maldiwatch_hub.actions import clones
from maldiwatch_hub.actions.acting import Act, state_token
from maldiwatch_hub.clocks import Clocks
from maldiwatch_hub.line_lists import line_list


def cluster_token(cluster: Cluster) -> str:
    return state_token("cluster", cluster.id, cluster.state, cluster.patients, cluster.last_at)


def acknowledge(act: Act, cluster_id: int) -> str:
    """Say that someone is looking into it."""
    return _decide(act, _look(act, cluster_id), "acknowledge", State.ACKNOWLEDGED)


def dismiss(act: Act, cluster_id: int) -> str:
    cluster = _look(act, cluster_id)
    act.need_reason("dismiss a cluster")
    return _decide(act, cluster, "dismiss", State.DISMISSED)


def watch(act: Act, cluster_id: int, name: str, species: str | None = None) -> str:
    """Watch for a clone whose members are each patient's first isolate. It acknowledges too."""
    cluster = _look(act, cluster_id)
    lines = line_list(act.connection, cluster, Clocks(act.sites))
    if not (firsts := [line.isolate_id for line in lines if not line.repeat]):
        raise UsageError(f"cluster {cluster_id} has no isolates left")
    done = clones.watch(replace(act, seen=None), firsts, name, species)
    _set_state(act, cluster, "watch", State.ACKNOWLEDGED)
    return done


def _look(act: Act, cluster_id: int) -> Cluster:
    cluster = get_cluster(act.begin(), cluster_id)
    act.check_seen(f"cluster {cluster_id}", cluster_token(cluster))
    if cluster.state == State.DISSOLVED:
        raise UsageError(f"cluster {cluster_id} has dissolved: too few patients are left in it")
    return cluster


def _decide(act: Act, cluster: Cluster, action: str, state: State) -> str:
    if cluster.state == state:
        raise UsageError(f"cluster {cluster.id} is already {state}, so nothing was done")
    _set_state(act, cluster, action, state)
    return f"Cluster {cluster.id} is {state}. It comes back at {2 * cluster.patients} patients."


def _set_state(act: Act, cluster: Cluster, action: str, state: State) -> None:
    change(act.connection, cluster.id, state=state, patients_seen=cluster.patients)
    act.note(action, f"cluster {cluster.id}", cluster.site, patients=cluster.patients)
