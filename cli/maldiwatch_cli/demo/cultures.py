"""What a LIS sends a day or two after the spectrum: the organism and its susceptibility."""

import socket
from collections.abc import Iterable
from datetime import UTC, datetime

from maldiwatch.errors import Refusal
from maldiwatch_cli.simulator import ANTIBIOTIC, Isolate
from maldiwatch_hub.lis.hl7.mllp import Frames, frame


def culture_result(isolate: Isolate, collected_at: datetime | None = None) -> bytes:
    sample, moment = isolate.sample_id, f"{datetime.now(UTC):%Y%m%d%H%M%S%z}"
    collected = f"{collected_at:%Y%m%d%H%M%S%z}" if collected_at else moment
    segments = [
        f"MSH|^~\\&|LIS|DEMO|MALDIWATCH|DEMO|{moment}||ORU^R01^ORU_R01|R{sample}|T|2.5.1",
        f"PID|1||P{sample}^^^DEMO^MR||Simulated^Patient",
        f"OBR|1||{sample}|CULT^Culture^L|||{collected}|||||||||||||||{moment}|||F",
        f"OBX|1|CE|634-6^Bacteria identified^LN|1|^{isolate.species}||||||F",
        f"OBX|2|ST|^{ANTIBIOTIC}|1||||{'R' if isolate.resistant else 'S'}|||F",
    ]
    return "".join(f"{segment}\r" for segment in segments).encode()


def send_results(
    port: int, isolates: Iterable[Isolate], collected_at: datetime | None = None
) -> None:
    """Send each over MLLP to a listener on loopback, and wait for its ACK."""
    frames = Frames()
    with socket.create_connection(("127.0.0.1", port), timeout=120) as connection:
        for isolate in isolates:
            connection.sendall(frame(culture_result(isolate, collected_at)))
            while not (replies := frames.feed(received := connection.recv(4096))) and received:
                pass
            if not (replies and b"\rMSA|AA|" in replies[0]):
                raise Refusal("demo", "the hub did not accept a culture result")
