"""taxastream beside Kraken2, minimap2, SINTAX and BLAST on the test set's r10 reads, as a Markdown table.

usage: python tests/benchmarks/peers.py WORK_DIR LIBRARY      Needs the four peers, and seqkit.

All have the same reference and one thread; ../shared/tools/peers.py has the peers' settings. A slow peer gets every 4th
or 16th read, and taxastream is scored again on just those. Speeds are less the time for one read. Kraken2 and
taxastream are timed in each run, on the reads of speed.py; the others on their own reads, once, since WORK_DIR keeps
their results.
"""

import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import dnaio

sys.path.insert(0, str(Path(__file__).parents[1]))

from speed import kraken_speed, simulated_reads
from worker import classify_speed

from support.needs import SHARED
from support.runs import taxastream

TEST = SHARED / "data/benchmark/test"
PEERS = {1: {"kraken2": "Kraken2"}, 4: {"minimap2": "minimap2", "sintax": "SINTAX"}, 16: {"blastn": "BLAST"}}  # by step
PAIRS = {
    "known_species": "Known species: right / wrong",
    "new_species_genus": "Missing species: genus right / wrong",
    "new_genus_family": "Missing genus: family right / wrong",
}
SCORING = runpy.run_path(SHARED / "tools/score.py")


def peer_results(peer, records, work):
    """Its calls, and its reads a CPU second."""
    reads, calls, rate = (work / f"{peer}-{len(records)}.{suffix}" for suffix in ("fastq", "tsv", "rate"))
    if not rate.exists():
        reads.write_bytes(b"".join(record.fastq_bytes() for record in records))
        arguments = [peer, SHARED / "data/reference/coi.fasta.gz", reads, work, calls]
        rate.write_bytes(subprocess.check_output([sys.executable, SHARED / "tools/peers.py", *arguments]))
    return SCORING["load"](calls), float(rate.read_text())


def own_calls(library):
    with tempfile.TemporaryDirectory() as out:
        taxastream("classify", TEST / "r10.fastq.gz", "-o", out, "--calls-only", "--library", library, check=True)
        return SCORING["load"](f"{out}/reads.tsv")


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main(work, library):
    work = Path(work)
    work.mkdir(parents=True, exist_ok=True)
    truth, records = SCORING["load"](TEST / "truth.tsv"), list(dnaio.open(TEST / "r10.fastq.gz"))
    peers = {peer: peer_results(peer, records[::step], work) for step, named in PEERS.items() for peer in named}
    reads = simulated_reads(work)
    peers["kraken2"] = peers["kraken2"][0], kraken_speed(reads, work)
    own = own_calls(library), classify_speed(reads, library)[0]
    row("Reads", "Tool", "`species_error`", *PAIRS.values(), "Reads a CPU second")
    print("|---" * (4 + len(PAIRS)) + "|")
    for step, named in PEERS.items():
        subset = {record.id: truth[record.id] for record in records[::step]}
        for tool, (calls, rate) in {"taxastream": own, **{name: peers[peer] for peer, name in named.items()}}.items():
            figures = SCORING["score"](subset, calls)
            pairs = (f"{figures[f'{name}_right']} / {figures[f'{name}_wrong']}" for name in PAIRS)
            row(f"{len(subset):,}", tool, figures["species_error"], *pairs, f"{rate:,.{int(rate < 10)}f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
