"""CPU time from file to features, beside MALDIquant and MaldiAMRKit.

    python -m benchmarks.peers

Each tool reads the same real spectra in each format and runs the steps of the `driams` preset on
one thread: square root, Savitzky-Golay, SNIP, total ion current, sums in 6,000 bins. With
alignment, each also aligns its own way to a reference that it built beforehand.

It needs Rscript with MALDIquantForeign. MaldiAMRKit is installed into an environment of its own,
unless MALDIAMRKIT_PYTHON names a Python that has it.
"""

import base64
import os
import shutil
import subprocess
from importlib.metadata import version
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import cpu_ms, hardware, peer_python, print_table, scratch, unpacked
from maldiwatch.files.folders import find
from maldiwatch.models.recipe import load_recipe
from maldiwatch.spectra.alignment import align, build_landmarks
from maldiwatch.spectra.alignment.warps import Warp
from maldiwatch.spectra.features import extract
from maldiwatch.spectra.processing import process
from maldiwatch.spectra.readers import read

HERE = Path(__file__).parent
FORMATS = ("fid", "mzXML", "mzML", "txt")
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")
LEAST_AGREEMENT = 0.99


def as_mzxml(spectrum):
    """As Bruker's CompassXport writes it: 32 bits, not compressed."""
    pairs = np.column_stack([spectrum.mz, spectrum.intensity]).astype(">f4").tobytes()
    return (
        '<?xml version="1.0" encoding="ISO-8859-1"?>\n'
        '<mzXML xmlns="http://sashimi.sourceforge.net/schema_revision/mzXML_2.1">\n'
        '<msRun scanCount="1">\n'
        f'<scan num="1" polarity="+" msLevel="1" peaksCount="{len(spectrum.mz)}">\n'
        '<peaks precision="32" byteOrder="network" pairOrder="m/z-int">'
        f"{base64.b64encode(pairs).decode()}</peaks>\n</scan>\n</msRun>\n</mzXML>\n"
    )


def prepare(folder):
    """List every fourth spectrum of a plate in each format. The R script writes mzML and text."""
    fids = list(find([unpacked("maldiquant-species")]))[::4]
    files = {name: [] for name in FORMATS}
    for number, fid in enumerate(fids):
        shutil.copy(fid.with_name("acqu"), fid.with_name("acqus"))  # the one MaldiAMRKit reads
        files["fid"].append(fid)
        for name in FORMATS[1:]:
            files[name].append(folder / f"{number}.{name}")
        files["mzXML"][-1].write_text(as_mzxml(read(fid)), "latin-1")
    for name, paths in files.items():
        (folder / f"{name}.list").write_text("".join(f"{path}\n" for path in paths))
    return files


def ours(files):
    recipe = load_recipe("driams")
    processed = [process(read(path), recipe.processing) for path in files["fid"]]
    landmarks = build_landmarks(each.peaks for each in processed)

    def plain(path):
        return extract(process(read(path), recipe.processing), Warp(), recipe.features)

    def aligned(path):
        done = process(read(path), recipe.processing)
        return extract(done, align(done.peaks, landmarks), recipe.features)

    with threadpool_limits(1):
        return {
            (name, way.__name__): (cpu_ms(way, paths), np.array(list(map(way, paths))))
            for name, paths in files.items()
            for way in (plain, aligned)
        }


def theirs(command, folder):
    """Run a peer's script, which prints lines of format, way and time, and saves its matrices."""
    done = subprocess.run(
        [*command, folder],
        env=os.environ | ONE_THREAD,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return {
        (name, way): (float(ms), np.fromfile(folder / f"{name}-{way}.bin").reshape(-1, 6000))
        for name, way, ms in map(str.split, done.stdout.splitlines())
    }


def maldiamrkit_python():
    if given := os.environ.get("MALDIAMRKIT_PYTHON"):
        return given
    return peer_python("maldiamrkit==0.22.1", f"xgboost-cpu=={version('xgboost-cpu')}")


def agreement(one, other):
    """The lowest correlation between two tools' features of the same spectrum."""
    return min(np.corrcoef(a, b)[0, 1] for a, b in zip(one, other, strict=True))


def main():
    if not shutil.which("Rscript"):
        raise SystemExit("Rscript is missing: install R and MALDIquantForeign")
    folder = scratch()
    files = prepare(folder)
    peers = {
        "MALDIquant": theirs(["Rscript", HERE / "peers_maldiquant.R"], folder),
        "MaldiAMRKit": theirs([maldiamrkit_python(), HERE / "peers_maldiamrkit.py"], folder),
    }
    rows = []
    for (name, way), (ms, matrix) in ours(files).items():
        rows.append([name, "yes" if way == "aligned" else "no", ms])
        for peer, results in peers.items():
            their_ms, their_matrix = results[name, way]
            alike = agreement(matrix, their_matrix)
            if way == "plain" and not alike >= LEAST_AGREEMENT:
                raise SystemExit(f"{peer} disagrees on {name}: the correlation is {alike:.4f}")
            rows[-1] += [their_ms, their_ms / ms, f"{alike:.4f}"]
    columns = [
        cell for peer in peers for cell in (f"{peer}, ms", "times ours", "least correlation")
    ]
    title = f"File to features, CPU a spectrum ({len(files['fid'])} spectra; {hardware()})"
    print_table(title, ["format", "aligned", "maldiwatch, ms", *columns], rows)


if __name__ == "__main__":
    main()
