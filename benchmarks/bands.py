"""A site's band: the choice of its certainty on simulated scores, and replays of real ones."""

import bisect
import time

import numpy as np

from benchmarks.harness import DATA, hardware, print_table
from benchmarks.papers.runs import LABELLED, trained, wang_table
from maldiwatch.isolates.band_setting import DELAY
from maldiwatch.isolates.error_rates import errors_allowed
from support.samples.site_scores import (
    binormal,
    called_with_hindsight,
    hong_kong,
    replayed,
    shuffled,
)

LIMIT, SHUFFLES, RUNS = 0.03, 20, 200


def choose_certainty(rng):
    """Errors depend only on ranks, so uniform scores stand for those of any model.

    The certainty is the lowest with which at most one run in ten ends over the limit.
    """

    def error_rate(certainty, count):
        scores, known, errors = rng.random(count).tolist(), [], 0
        for at, score in enumerate(scores):
            # This class is half of the isolates, and so of the delay and of the window.
            if (arrived := at - DELAY // 2 - 1) >= 0:
                bisect.insort(known, scores[arrived])
            if arrived >= 500:
                known.remove(scores[arrived - 500])
            allowed = errors_allowed(len(known), LIMIT, certainty)
            errors += allowed >= 0 and score < known[allowed]
        return errors / count

    rows = []
    for certainty in (0.5, 0.6, 0.7, 0.8, 0.9):
        for count in (500, 1500):
            rates = np.array([error_rate(certainty, count) for _ in range(RUNS)])
            rows.append([certainty, count, f"{rates.mean():.1%}", f"{np.mean(rates > LIMIT):.0%}"])
    header = ["certainty", "isolates of the class", "mean error", "runs over 3%"]
    print_table(f"Simulated: {RUNS} runs each", header, rows)


def summarise(title, sites):
    rows = []
    for name, runs in sites.items():
        started = time.process_time()
        rates = [replayed(scores).rates for scores in runs]
        each = (time.process_time() - started) / sum(map(len, runs))
        called = np.mean([1 - found.no_call.rate for found in rates])
        hindsight = np.mean([called_with_hindsight(scores) for scores in runs])
        errors = np.array([[found.very_major.rate, found.major.rate] for found in rates])
        right = [
            sum(getattr(found, side).count for found in rates)
            / max(sum(getattr(found, side).total for found in rates), 1)
            for side in ("positive_predictive", "negative_predictive")
        ]
        shares = [f"{share:.1%}" for share in (*errors.mean(axis=0), called, called / hindsight)]
        over = int((errors > LIMIT).any(axis=1).sum())
        rows.append([name, *shares, over, *(f"{r:.1%}" for r in right), f"{each * 1000:.1f}"])
    header = ["site", "very major", "major", "called", "of hindsight's", "runs with either over"]
    print_table(title, [*header, "R calls right", "S calls right", "CPU ms an isolate"], rows)


def second_hospital():
    test = wang_table("test", wang_table("train"))
    found = trained("resistance", LABELLED / "wang2021-mrsa" / "train.csv.xz", "Label", test=test)
    return [
        (truth == "R", answer.probabilities.get("R")) for truth, answer in found.run.test.answers()
    ]


def main():
    print(hardware())
    rng = np.random.default_rng(0)
    choose_certainty(rng)
    rare = [binormal(rng, 3000, resistant=0.05, apart=2) for _ in range(5)]
    summarise("Simulated: 5 runs of 3,000 isolates", {"5% resistant": rare})
    real = {name: hong_kong(DATA, name) for name in ("abroad", "prospective")}
    real["Wang's second hospital"] = second_hospital()
    sites = {name: [shuffled(its, seed) for seed in range(SHUFFLES)] for name, its in real.items()}
    summarise(f"Real scores: means of {SHUFFLES} shuffles", sites)


if __name__ == "__main__":
    main()
