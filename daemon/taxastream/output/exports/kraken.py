"""A report for each sample, in Kraken's six columns."""

import hashlib
import re
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

from taxastream.base.tsv import cell
from taxastream.output.abundance import AbundanceTable
from taxastream.sequence.taxonomy import Lineage

SUFFIX = ".txt"  # which MultiQC takes off the name
CODES = "PCOFGS"
TOP = (("R", 1, "root"), ("D", 2759, "Eukaryota"), ("K", 33208, "Metazoa"))  # with NCBI's numbers


def write_reports(folder: Path, table: AbundanceTable) -> None:
    direct: dict[int, Counter[Lineage]] = defaultdict(Counter)
    for entry in table.animals():
        direct[entry.sample][entry.otu.lineage] += entry.otu.reads
    folder.mkdir(exist_ok=True)
    for stale in list(folder.glob(f"*{SUFFIX}")):
        stale.unlink()
    clades, columns = cache(_clades), cache(_columns)
    alike = Counter(sample["name"].casefold() for sample in table.samples)
    for number, sample in enumerate(table.samples):
        if not sample["name"] or not sample["reads"]:
            continue
        own: Counter[Lineage] = Counter()
        below: Counter[Lineage] = Counter()
        children: dict[Lineage, list[Lineage]] = defaultdict(list)
        for lineage, reads in direct[number].items():
            parent: Lineage = ()
            for clade in clades(lineage):
                if clade not in below:
                    children[parent].append(clade)
                below[clade] += reads
                parent = clade
            own[parent] += reads
        named = own.total()
        lines = [(max(0, sample["reads"] - named),) * 2 + ("U\t0\tunclassified",)]
        for depth, (code, taxid, name) in enumerate(TOP):
            lines.append((named, own[()] if code == "K" else 0, f"{code}\t{taxid}\t{'  ' * depth}{name}"))
        waiting = sorted(children[()], key=below.__getitem__)
        while waiting:  # depth first, and the largest clade first
            clade = waiting.pop()
            lines.append((below[clade], own[clade], columns(clade)))
            waiting += sorted(children.get(clade, ()), key=below.__getitem__)
        text = "".join(
            f"{100 * under / sample['reads']:6.2f}\t{under}\t{here}\t{rest}\n" for under, here, rest in lines
        )
        (folder / _file_name(sample["name"], alike[sample["name"].casefold()] > 1)).write_bytes(text.encode())


def _clades(lineage: Lineage) -> list[Lineage]:
    return [lineage[: rank + 1] for rank, name in enumerate(lineage) if name]


def _columns(clade: Lineage) -> str:
    """Rank, taxid and name. A library has no NCBI numbers; these are the same in every run, and larger than any."""
    taxid = 10**12 + int(_digest("\t".join(clade)), 16) % (9 * 10**12)
    depth = len(TOP) + sum(map(bool, clade)) - 1
    return f"{CODES[len(clade) - 1]}\t{taxid}\t{'  ' * depth}{cell(clade[-1])}"


def _file_name(sample: str, has_namesake: bool) -> str:
    """A safe file name. One that had to be changed, or differs from another by case alone, gets a digest."""
    safe = re.sub(r"[^\w .-]|^[ .-]", "_", sample)[:50]
    return safe + f"_{_digest(sample)[:8]}" * (has_namesake or safe != sample) + SUFFIX


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
