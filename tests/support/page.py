"""Headless Chromium, and runs of any size to show in it."""

import json
import random
import shutil
from contextlib import contextmanager

from support.runs import dna
from taxastream.base.files import replace_file
from taxastream.base.tsv import cell
from taxastream.output.abundance import AbundanceTable
from taxastream.output.exports import write_exports
from taxastream.output.taxa import TAXON_COLUMNS
from taxastream.sequence.taxonomy import RANKS
from taxastream.store.database import open_store
from taxastream.store.results import Results

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
VIEWS = ("Overview", "Taxonomy", "Compare", "Table", "Accumulation", "Health", "Methods")
STATUSES = ("known", "ambiguous", "novel", "off_target", "unusable")


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright  # the quick tests do without

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])
        yield browser
        browser.close()


def lineage(number):
    return (
        *(f"{rank}{number % kinds}" for rank, kinds in (("Phylum", 5), ("Class", 20), ("Order", 100), ("Family", 500))),
        f"Genus{number % 2000}",
        f"Genus{number % 2000} species{number}",
    )


def large_table(samples, rows, species=10_000):
    rng = random.Random(0)
    return [
        (f"sample {sample}", lineage(number), round(10 * rng.paretovariate(0.9)))
        for sample in range(samples)
        for number in rng.sample(range(species), rows // samples)
    ]


def synthetic_out(out, rows, metadata=None, finished=True):
    """Of rows (sample, lineage, reads), perhaps with a status and flags. Each sample has 7 reads more."""
    with open_store(out) as store:
        store.commit()
    lines, records, samples = ["\t".join(TAXON_COLUMNS)], [], {}
    sequences = [dna(658, seed) for seed in range(min(len(rows), 100))]
    for number, (sample, names, reads, *rest) in enumerate(rows):
        taxon_id, (status, flags) = f"t{number:011x}", rest or ("known", "")
        fields = {"sample": sample, "taxon_id": taxon_id, "status": status, "reads": reads, "flags": flags}
        fields |= {"identity": 99.5, "similarity": 0.98, "nearest": names[-1], "animal": taxon_id}
        fields |= dict(zip(RANKS, names, strict=True))
        lines.append("\t".join(cell(str(fields.get(column, ""))) for column in TAXON_COLUMNS))
        records.append(f">{taxon_id}\n{sequences[number % 100]}\n")
        samples[sample] = samples.get(sample, 7) + reads
    replace_file(out / "taxa.tsv", "\n".join(lines) + "\n")
    replace_file(out / "consensus.fasta", "".join(records))
    described = {
        name: {
            **(metadata or {}).get(name, {}),
            "reads": reads,
            "by_status": dict.fromkeys(STATUSES, 0) | {"known": reads},
        }
        for name, reads in sorted(samples.items())
    }
    versions = dict.fromkeys(("taxastream", "model", "library"), "1")
    about = {"versions": versions, "inputs": {"input": ["/private/reads"]}, "settings": {}, "problems": [], "notes": []}
    Results(out).write_summary({"finished": finished, "reads": sum(samples.values()), **about, "samples": described})
    return out


def export(out):
    """The exports of an OUT, from its files."""
    results = Results(out)
    write_exports(
        out, AbundanceTable(results.taxon_rows(), results.summary()), results.sequences(), results.summary(), []
    )


def add_alert(out, name, **fields):
    alert = {"id": name, "kind": "novel", "level": "provisional", "priority": 1, "sample": "a", "taxon_id": "t0"}
    alert |= {"reads": 10, "summary": f"Not in the library: {name}, 10 reads in a", "time": ""}
    with (out / "alerts.jsonl").open("a") as file:
        file.write(json.dumps(alert | fields) + "\n")
