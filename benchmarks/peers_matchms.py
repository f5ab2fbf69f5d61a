"""matchms's side of `benchmarks.similarity`, run by a Python that has it.

Given a file of peak lists, it prints the CPU microseconds that each way takes for one of them.
"""

import json
import sys
import time

import numpy as np
from matchms import Spectrum
from matchms.similarity import Cosine, CosineGreedy

SETTINGS = {"tolerance": 3.0, "remove_precursor": False, "noise_cutoff": 0.0}


def microseconds(function, count):
    passes = []
    for _ in range(3):  # the first compiles
        started = time.process_time()
        function()
        passes.append(time.process_time() - started)
    return 1e6 * min(passes) / count


def main():
    stored = np.load(sys.argv[1])
    lists = (np.split(stored[name], stored["ends"][:-1]) for name in ("mz", "height"))
    spectra = [
        Spectrum(mz, height, metadata_harmonization=False)
        for mz, height in zip(*lists, strict=True)
    ]
    greedy, flash, query = CosineGreedy(**SETTINGS), Cosine(**SETTINGS), spectra[:1]
    index = flash.build_index(spectra)
    ways = {
        "greedy": lambda: greedy.matrix(query, spectra, progress_bar=False),
        "build": lambda: flash.build_index(spectra),
        "indexed": lambda: flash.search(query, index, progress_bar=False, n_jobs=1),
    }
    print(json.dumps({name: microseconds(way, len(spectra)) for name, way in ways.items()}))


if __name__ == "__main__":
    main()
