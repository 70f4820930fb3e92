import hashlib
import resource
import sqlite3
import subprocess
from contextlib import closing

import biom
import dnaio
import pytest

from support.runs import COMMAND, fastq, put, some_reads, summary, table, taxastream
from support.survey import clean_reads_of, fastq_of, fly, mixed, variant
from taxastream import read_run
from taxastream.cli.main import main

READS = some_reads(1200, length=150)


def classify(*arguments):
    return main(["classify", *map(str, arguments)])


def files(folder):
    return {
        path.name: path.read_bytes()
        for path in folder.iterdir()
        if path.suffix in (".tsv", ".fasta", ".json", ".jsonl")
    }


def test_rows_come_in_input_order_whatever_the_threads(tmp_path, fish):
    records = [record for sample in fish for record in sample] * 3
    path = put(tmp_path / "fish.fastq.gz", b"".join(record.fastq_bytes() for record in records))
    for threads in (1, 4):
        assert classify(path, "-o", tmp_path / str(threads), "--threads", threads) == 0
    rows = table(tmp_path / "1/reads.tsv")
    assert [row["read_id"] for row in rows] == [record.id for record in records]
    assert sum(row["family"] == "Gadidae" for row in rows) > len(rows) / 2
    for name in ("reads.tsv", "taxa.tsv", "consensus.fasta"):
        assert files(tmp_path / "1")[name] == files(tmp_path / "4")[name]
    counts = summary(tmp_path / "1")
    assert counts["reads"] == sum(counts["by_status"].values()) == len(rows)
    assert counts["by_status"]["known"] == sum(row["status"] == "known" for row in rows)


def test_untidy_files_get_the_calls_of_the_clean_one(tmp_path, fish):
    reads = [(record.id, record.sequence[:200] + "N" + record.sequence[200:]) for record in fish[0][:40]]
    put(tmp_path / "clean/a.fasta", "".join(f">{name}\n{bases}\n" for name, bases in reads))
    untidy = [(name, bases.lower().replace("t", "u")) for name, bases in reads]
    put(tmp_path / "untidy/a.fasta", "\r\n".join(f">{name}\r\n{bases[:70]}\r\n{bases[70:]}" for name, bases in untidy))
    for name in ("clean", "untidy"):
        assert classify(tmp_path / name, "-o", tmp_path / name / "out", "--calls-only") == 0
    assert table(tmp_path / "clean/out/reads.tsv") == table(tmp_path / "untidy/out/reads.tsv")
    assert any(row["family"] for row in table(tmp_path / "clean/out/reads.tsv"))
    assert set(files(tmp_path / "clean/out")) == {"reads.tsv", "summary.json"}


def test_small_files_of_either_kind_get_the_calls_that_they_get_alone(tmp_path, fish):
    for number, record in enumerate(fish[0][:6]):
        text = f">{record.id}\n{record.sequence}\n" if number == 3 else record.fastq_bytes()
        assert classify(put(tmp_path / f"in/{number}.fq", text), "-o", tmp_path / str(number), "--calls-only") == 0
    assert classify(tmp_path / "in", "-o", tmp_path / "all", "--calls-only") == 0
    assert table(tmp_path / "all/reads.tsv") == [table(tmp_path / f"{number}/reads.tsv")[0] for number in range(6)]


def test_empty_files_and_reads_of_any_length(tmp_path):
    put(tmp_path / "in/empty.fastq", b"")
    put(tmp_path / "in/empty.fastq.gz", b"")
    put(tmp_path / "in/one.fastq", fastq([("one", "A")]))
    put(tmp_path / "in/three.fastq", fastq([("none", ""), ("long", "ACGT" * 2_000_000), READS[0]]))
    assert classify(tmp_path / "in", "-o", tmp_path / "out") == 0
    assert [(row["status"], row["reason"]) for row in table(tmp_path / "out/reads.tsv")] == [
        ("unusable", "too_short"),
        ("unusable", "too_short"),
        ("unusable", "too_long"),
        ("off_target", "not_coi"),
    ]


def test_a_malformed_file_is_named_and_the_rest_is_kept(tmp_path, caplog):
    put(tmp_path / "in/a.fastq", fastq(READS[:2]) + b"@x\nACGT\n+\nI\n")
    put(tmp_path / "in/b.fastq.gz", b"").write_bytes(put(tmp_path / "b.gz", fastq(READS[2:4])).read_bytes()[:-3])
    for _ in range(2):
        assert classify(tmp_path / "in", "-o", tmp_path / "out") == 1
        assert [row["read_id"] for row in table(tmp_path / "out/reads.tsv")] == ["r0", "r1", "r2", "r3"]
    assert "a.fastq: record 3: " in caplog.text
    assert [problem["source"] for problem in summary(tmp_path / "out")["problems"]] == ["a.fastq", "b.fastq.gz"]
    assert not summary(tmp_path / "out")["complete"]


@pytest.mark.slow
def test_standard_input_resumes_and_refuses_other_reads(tmp_path):
    for reads, status in ((READS[:700], 0), (READS, 0), (READS[::-1], 2)):
        result = taxastream("classify", "-", "-o", tmp_path, "--calls-only", input=fastq(reads).decode())
        assert result.returncode == status, result.stderr
    assert [row["read_id"] for row in table(tmp_path / "reads.tsv")] == [name for name, _ in READS]


def test_names_stay_text(tmp_path):
    names = ["a b/../../c", "Étang", "=1+1", "<b>", '"q" r']
    rows = "".join('{}\t"{}"\n'.format(number, name.replace('"', '""')) for number, name in enumerate(names, 1))
    sheet = put(tmp_path / "sheet.tsv", "barcode\talias\n" + rows)
    for number in range(1, 6):
        put(tmp_path / f"in/barcode0{number}/a.fastq", fastq([("=cmd", "ACGT")]))
    assert classify(tmp_path / "in", "-o", tmp_path / "out", "--samples", sheet) == 0
    rows = table(tmp_path / "out/reads.tsv")
    assert [row["sample"] for row in rows] == [name.replace("=", "'=") for name in names]
    assert {row["read_id"] for row in rows} == {"'=cmd"}
    assert set(summary(tmp_path / "out")["samples"]) == set(names)
    assert {path.name for path in tmp_path.iterdir()} == {"in", "out", "sheet.tsv"}


def test_out_inside_the_input_is_not_input(tmp_path, fish):
    put(tmp_path / "a.fastq", b"".join(record.fastq_bytes() for record in fish[0][:100]))
    for out in ("out", "out", ".", "."):
        assert classify(tmp_path, "-o", tmp_path / out) == 0
        assert summary(tmp_path / out)["reads"] == 100
        assert (tmp_path / out / "consensus.fasta").read_text()


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["b.fastq"], "other input"),
        (["a.fastq", "--calls-only"], "other --calls-only"),
        (["a.fastq", "--samples", "sheet.csv"], "other sample sheets"),
        (["a.fastq", "--watchlist", "watch.txt"], "other watchlist"),
    ],
)
def test_a_used_out_is_refused_with_the_reason(tmp_path, monkeypatch, caplog, arguments, reason):
    monkeypatch.chdir(tmp_path)
    contents = {"a.fastq": fastq(READS[:2]), "b.fastq": fastq(READS[2:4]), "sheet.csv": "file,sample\na.fastq,pond"}
    for name, content in {**contents, "watch.txt": "Gadus morhua"}.items():
        put(tmp_path / name, content)
    assert classify("a.fastq", "-o", "out") == 0
    before = files(tmp_path / "out")
    assert classify(*arguments, "-o", "out") == 2
    assert reason in caplog.text
    assert files(tmp_path / "out") == before


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("""UPDATE run SET value = '"0"' WHERE key = '"--calls-only"'""", "other --calls-only"),
        ("PRAGMA user_version = 9", "format 9"),
    ],
)
def test_a_store_of_another_identity_or_format_is_refused(tmp_path, caplog, change, reason):
    arguments = (put(tmp_path / "a.fastq", fastq(READS[:2])), "-o", tmp_path / "out")
    assert classify(*arguments) == 0
    with closing(sqlite3.connect(tmp_path / "out/run.sqlite")) as store, store:
        store.execute(change)
    assert classify(*arguments) == 2
    assert reason in caplog.text


def test_haplotypes_are_written_exported_and_read_back(tmp_path):
    rarer = variant(fly(), 50, 100)
    counts = {"=pond": {fly(): 200, rarer: 40}, "ditch": {rarer: 30}}
    for name, own in counts.items():
        put(tmp_path / f"reads/{name}.fastq", fastq_of(mixed(*(clean_reads_of(*each) for each in own.items()))))
    out = tmp_path / "out"
    assert classify(tmp_path / "reads", "-o", out) == 0
    run = read_run(out)
    assert [(each.sample, each.sequence, each.reads) for each in run.haplotypes] == [
        (name, *each) for name, own in counts.items() for each in own.items()
    ]
    assert {(each.taxon_id, each.species) for each in run.haplotypes} == {(each.id, each.name) for each in run.taxa}
    assert list(table(out / "haplotypes.tsv")[0]) == [
        "sample",
        "taxon_id",
        "haplotype_id",
        "reads",
        "species",
        "sequence",
    ]
    assert table(out / "haplotypes.tsv")[0]["sample"] == "'=pond"
    ids = {"h" + hashlib.sha256(each.encode()).hexdigest()[:16]: each for each in (fly(), rarer)}
    assert [(each.id, each.sequence) for each in dnaio.open(out / "haplotypes.fasta")] == list(ids.items())
    exported = biom.load_table(out / "exports/haplotypes.biom")
    assert (list(exported.ids("observation")), exported.matrix_data.toarray().tolist()) == (
        list(ids),
        [[200, 0], [40, 30]],
    )
    assert [each["sequence"] for each in exported.metadata(axis="observation")] == list(ids.values())
    assert [(row["haplotype_id"], row["ditch"]) for row in table(out / "exports/haplotypes.tsv")] == list(
        zip(ids, ["0", "30"], strict=True)
    )


def test_results_without_a_store_are_not_overwritten(tmp_path):
    kept = put(tmp_path / "out/reads.tsv", "mine")
    assert classify(put(tmp_path / "a.fastq", fastq(READS[:2])), "-o", kept.parent) == 2
    assert kept.read_text() == "mine"


@pytest.mark.parametrize("room", [10_000, 150_000])
@pytest.mark.slow
def test_a_full_disk_is_a_clear_error_and_the_run_resumes(tmp_path, room):
    """The limit on a file's size fails a write as a full disk does: the first in the store, the second in reads.tsv."""
    reads = some_reads(6000)
    arguments = ["classify", put(tmp_path / "a.fastq", fastq(reads)), "-o", tmp_path / "out", "--calls-only"]
    assert taxastream(*arguments[:3], tmp_path / "whole", "--calls-only").returncode == 0
    full = subprocess.run(
        [*COMMAND, *arguments],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert full.returncode == 1
    assert "error: can't write to" in full.stderr
    assert "Traceback" not in full.stderr
    assert taxastream(*arguments).returncode == 0
    assert files(tmp_path / "out")["reads.tsv"] == files(tmp_path / "whole")["reads.tsv"]
