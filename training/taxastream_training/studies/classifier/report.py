"""The study's tables and plots, with the paper's figures beside ours."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from taxastream.base.arrays import Floats
from taxastream.sequence.alphabet import BASES, MISSING
from taxastream_training.paper import BATCH
from taxastream_training.studies.classifier.experiments import TABLE_1, Result
from taxastream_training.studies.classifier.samples import GENERA, MORE, OTHER_CLASSES, TEST, TRAINING, Pool
from taxastream_training.studies.results import Report

ON_TRAINING, MORE_SAMPLES = "K-means, on the training set", "Hybrid, more samples of the weakest genus"
FOUR_MORE = "Hybrid, and four genera of other classes"
PAPER = {ON_TRAINING: 75, "Linear SVM": 43, "CNN": 91, "Hybrid": 94, MORE_SAMPLES: 100, FOUR_MORE: 100}
PAPER_LOWEST_COSINE = 0.733  # of its test set
FIGURES = ["Paper, %", "Mean, %", "Lowest, %", "Highest, %"]

Calls = Sequence[Sequence[str]]  # see Trial._calls
Sweep = Mapping[tuple[str, Any], Calls]  # by the cell of table 1


def write_report(pool: Pool, results: Sequence[Result], sweeps: Sequence[Sweep], steps: int, out: Path) -> None:
    report = Report(
        out,
        "The COI classifier of Li and Kim 2023",
        f"Seeds: {len(results)}. Each draws {TRAINING} training and {TEST} test sequences from "
        f"{len(pool.rows(GENERA))} different barcodes of {len(GENERA)} genera. Each network takes {steps} steps; a "
        f"step of the paper's networks has {BATCH} sequences.",
    )
    _accuracy(report, results)
    _weakest(report, results)
    _sweep(report, sweeps)
    _cosines(report, results)
    _distances(report, pool)
    report.save()


def _percent(calls: Calls) -> float:
    return 100 * sum(truth == called for _, truth, called in calls) / len(calls)


def _figures(paper: int | None, percents: Sequence[float]) -> list[str]:
    return [str(paper or ""), *(f"{measure(percents):.1f}" for measure in (np.mean, np.min, np.max))]


def _accuracy(report: Report, results: Sequence[Result]) -> None:
    by_seed = [
        {
            ON_TRAINING: result["k_means_on_training"],
            **result["calls"],
            "Compact preset": result["compact"]["calls"],
            MORE_SAMPLES: result["more_samples"]["calls"],
            FOUR_MORE: result["other_classes"]["calls"],
        }
        for result in results
    ]
    percents = {method: [_percent(calls[method]) for calls in by_seed] for method in by_seed[0]}
    report.section("Accuracy", f"Test sequences with the right genus. The other classes: {', '.join(OTHER_CLASSES)}.")
    report.table(
        "accuracy", ["Method", *FIGURES], [[name, *_figures(PAPER.get(name), each)] for name, each in percents.items()]
    )
    with report.plot("accuracy", "Right genus") as axes:
        ticks = np.arange(len(percents))
        axes.barh(ticks - 0.2, [np.mean(each) for each in percents.values()], 0.4, label="This study")
        axes.barh(ticks + 0.2, [PAPER.get(name, 0) for name in percents], 0.4, label="Paper", color="silver")
        axes.plot(np.ravel(list(percents.values())), np.repeat(ticks - 0.2, len(results)), "k.", label="A seed")
        axes.set(yticks=ticks, yticklabels=list(percents), xlabel="%")
        axes.invert_yaxis()
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.1), ncols=3)
    mistakes = Counter(
        (truth, called) for result in results for _, truth, called in result["calls"]["Hybrid"] if truth != called
    )
    report.section("The hybrid's mistakes", "Over all seeds.")
    report.table("mistakes", ["Genus", "Named as", "Times"], [[*pair, times] for pair, times in mistakes.most_common()])


def _weakest(report: Report, results: Sequence[Result]) -> None:
    rows = []
    for seed, result in enumerate(results):
        more, genus = result["more_samples"], result["weakest"]
        before, after = (
            [called for _, truth, called in calls if truth == genus]
            for calls in (result["calls"]["Hybrid"], more["calls"])
        )
        rows.append([seed, genus, more["added"], len(before), before.count(genus), after.count(genus)])
    report.section(
        "More samples of the weakest genus",
        f"The genus that the hybrid names worst among the sequences outside the split gets up to {MORE} of those.",
    )
    report.table("weakest", ["Seed", "Genus", "Added", "Its test sequences", "Right before", "Right after"], rows)


def _sweep(report: Report, sweeps: Sequence[Sweep]) -> None:
    percents = {cell: [_percent(sweep[cell]) for sweep in sweeps] for cell in sweeps[0]}
    report.section(
        "Table 1: the CNN's layers",
        f"Seeds: {len(sweeps)}. Each setting keeps the paper's choice for the settings above it.",
    )
    rows = [[name, value, *_figures(TABLE_1[name][value], each)] for (name, value), each in percents.items()]
    report.table("sweep", ["Setting", "Value", *FIGURES], rows)
    with report.plot("sweep", "Right genus by the CNN's layers") as axes:
        labels = [f"{name} {value}" for name, value in percents]
        axes.plot(np.repeat(labels, len(sweeps)), np.ravel(list(percents.values())), "k.", label="A seed")
        axes.plot(labels, [np.mean(each) for each in percents.values()], "_", markersize=16, mew=2, label="Mean")
        axes.plot(labels, [TABLE_1[name][value] for name, value in percents], "x", label="Paper")
        axes.tick_params("x", rotation=90)
        axes.set_ylabel("%")
        axes.legend()


def _cosines(report: Report, results: Sequence[Result]) -> None:
    cosines = {kind: np.concatenate([each["cosines"][kind] for each in results]) for kind in results[0]["cosines"]}
    known, rows = next(iter(cosines.values())), []
    for kind, values in cosines.items():
        is_known = np.arange(len(known) + len(values)) < len(known)
        area = "" if values is known else f"{roc_auc_score(is_known, np.concatenate([known, values])):.3f}"
        spread = [f"{each:.3f}" for each in np.percentile(values, [0, 50, 100])]
        rows.append([kind, *spread, f"{100 * np.mean(values < PAPER_LOWEST_COSINE):.1f}", area])
    report.section(
        "Figure 6: cosines",
        f"Of the hybrid's merged features, to the mean of the genus that it names. The paper has {PAPER_LOWEST_COSINE} "
        "to 0.999 for its test set, and 0.559 for one sequence against another genus. AUC: the chance that a known "
        "sequence has a higher cosine than a foreign one.",
    )
    report.table(
        "cosines", ["Sequences", "Lowest", "Median", "Highest", f"Under {PAPER_LOWEST_COSINE}, %", "AUC"], rows
    )
    with report.plot("cosines", "Cosine to the mean of the named genus") as axes:
        edges = np.histogram_bin_edges(np.concatenate(list(cosines.values())), 50).tolist()
        for kind, values in cosines.items():
            axes.hist(values, edges, weights=np.full(len(values), 100 / len(values)), alpha=0.6, label=kind)
        axes.set(xlabel="Cosine", ylabel="% of the sequences")
        axes.legend()


def genus_distances(pool: Pool) -> Floats:
    """[genus, genus]: the mean percent of differing bases, over pairs of two sequences."""
    members = (pool.genera == np.array(GENERA)[:, None]).astype(float)
    sizes = members.sum(axis=1)
    return np.asarray(100 * members @ pool.distances @ members.T / (np.outer(sizes, sizes) - np.diag(sizes)))


def _distances(report: Report, pool: Pool) -> None:
    between = genus_distances(pool)
    to_others = between + np.diag(np.full(len(GENERA), np.inf))
    counts = np.array([np.bincount(pool.codes[pool.rows([genus])].ravel(), minlength=MISSING)[:4] for genus in GENERA])
    weak = 100 * counts[:, [BASES.index("A"), BASES.index("T")]].sum(axis=1) / counts.sum(axis=1)
    rows = [
        [genus, len(pool.rows([genus])), GENERA[to_others[i].argmin()]]
        + [f"{value:.1f}" for value in (to_others[i].min(), between[i, i], weak[i], 100 - weak[i])]
        for i, genus in enumerate(GENERA)
    ]
    report.section("Figures 3 and 4: distances and base content", "A distance is the mean share of differing bases.")
    report.table("genera", ["Genus", "Barcodes", "Nearest genus", "To it, %", "Within, %", "A+T, %", "C+G, %"], rows)
    with report.plot("distances", "Distance within and between genera, %") as axes:
        axes.imshow(between, cmap="Blues", vmin=0, vmax=1.6 * between.max(), aspect="auto")
        for (row, column), value in np.ndenumerate(between):
            axes.text(column, row, f"{value:.0f}", ha="center", va="center")
        axes.set_xticks(range(len(GENERA)), GENERA, rotation=90)
        axes.set_yticks(range(len(GENERA)), GENERA)
    with report.plot("bases", "Base content, %") as axes:
        axes.barh(GENERA, weak, label="A+T")
        axes.barh(GENERA, 100 - weak, left=weak, label="C+G")
        axes.invert_yaxis()
        axes.legend()
