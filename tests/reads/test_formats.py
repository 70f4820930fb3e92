import gzip
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.runs import Taken, append, bam, dna, fastq, put, read, some_reads
from taxastream.base.errors import SettingError
from taxastream.classify.decision import MAX_READ_LENGTH
from taxastream.reads.inputs import Inputs
from taxastream.reads.records import LONGEST_LINE

READS = some_reads(5)
FASTA = "".join(f">{name} more\n{bases[:40]}\n{bases[40:]}\n" for name, bases in READS).encode()
FORMS = {
    "a.fastq": fastq(READS),
    "a.fastq.gz": gzip.compress(fastq(READS)[:200]) + gzip.compress(fastq(READS)[200:]),
    "a.fasta": FASTA,
    "a.bam": gzip.compress(bam([(name, bases, b"") for name, bases in READS])),
}


def sequences(taken):
    return [(name, bases) for name, _, bases in taken.reads]


@pytest.mark.parametrize("clean", [fastq(READS), FASTA])
@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\n", b"\r"),
        lambda text: text.rstrip(),
        lambda text: text + b"\n\n\n\n\n",
        lambda text: b"\xef\xbb\xbf\n" + text,
        lambda text: text.replace(b"\n@r2", b"\n\n@r2").replace(b"\n>r2", b"\n\n>r2"),
        lambda text: text.replace(b"r3", "r3 étang".encode()),
        gzip.compress,
        lambda text: b"".join(gzip.compress(text[at : at + 50]) for at in range(0, len(text), 50)),
    ],
)
def test_untidy_files_give_the_same_reads(tmp_path, clean, change):
    taken = read(put(tmp_path / "reads.txt", change(clean)))
    assert (sequences(taken), taken.problems) == (READS, {})


@pytest.mark.parametrize("name", FORMS)
@given(cuts=st.lists(st.integers(0, 700), max_size=6), restart=st.booleans())
def test_a_growing_file_gives_each_read_once(tmp_path_factory, name, cuts, restart):
    folder, content, taken = tmp_path_factory.mktemp("run"), FORMS[name], Taken()
    inputs = Inputs([folder])
    for start, end in zip([0, *sorted(cuts)], [*sorted(cuts), len(content)], strict=True):
        append(folder / name, content[start:end])
        inputs = Inputs([folder], positions=taken.positions) if restart else inputs
        inputs.poll()
        taken.take(inputs.read(final=False))
        assert (sequences(taken), taken.problems) == (READS[: len(taken.reads)], {})
    assert len(taken.reads) == len(READS) - (name == "a.fasta")
    assert sequences(taken.take(inputs.read())) == READS


def test_a_gzip_file_that_is_cut_short_keeps_its_whole_reads(tmp_path):
    reads = some_reads(3000)
    packed = gzip.compress(fastq(reads))
    (tmp_path / "a.fastq.gz").write_bytes(packed[: len(packed) // 2])
    taken = read(tmp_path)
    assert len(taken.reads) > 1400
    assert sequences(taken) == reads[: len(taken.reads)]
    assert taken.problems == {"a.fastq.gz": f"record {len(taken.reads) + 1:,}: the gzip file is cut short"}


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (b"@x\nACGT\n+\nII\n" + fastq(READS), "differ in length"),
        (b"x\nACGT\n+\nIIII\n", "does not start with '@'"),
        (b"@x\nACGT\n", "cut short"),
    ],
)
def test_a_malformed_record_is_named_and_the_reads_before_it_are_kept(tmp_path, bad, message):
    put(tmp_path / "a.fastq", fastq(some_reads(600)) + bad)
    put(tmp_path / "b.fastq", fastq(READS))
    taken = read(tmp_path)
    assert sequences(taken) == some_reads(600) + READS
    assert taken.problems["a.fastq"].startswith("record 601: ")
    assert message in taken.problems["a.fastq"]


@given(st.sampled_from([b"", b"@", b">", b"\x1f\x8b", bam([])]), st.binary(max_size=200))
def test_any_bytes_give_reads_or_a_problem(tmp_path_factory, start, rest):
    taken = read(put(tmp_path_factory.mktemp("run") / "a.fastq", start + rest))
    assert taken.reads or taken.problems or not rest.strip()


def test_a_mended_file_is_read_on(tmp_path):
    path = put(tmp_path / "a.fastq", fastq(READS[:2]) + b"\0" * 200 + b"\n\n\n\n")
    inputs = Inputs([tmp_path])
    taken = Taken(inputs.read(final=False))
    assert taken.problems
    put(path, fastq(READS))
    inputs.poll()
    assert (sequences(taken.take(inputs.read(final=False))), taken.problems) == (READS, {})


def test_a_file_that_is_overwritten_while_it_is_followed_is_a_problem_until_it_is_restored(tmp_path):
    path = put(tmp_path / "a.fastq", fastq(READS[:3]))
    inputs = Inputs([tmp_path])
    taken = Taken(inputs.read(final=False))
    for reads, problems in ((some_reads(4, "s"), 1), ([], 1), (READS, 0)):
        put(path, fastq(reads))
        inputs.poll()
        assert len(taken.take(inputs.read(final=False)).problems) == problems
    assert sequences(taken) == READS


def test_a_file_with_other_content_is_refused_on_resuming(tmp_path):
    positions = read(put(tmp_path / "a.fastq", fastq(READS))).positions
    with pytest.raises(SettingError, match="no longer starts with the 5 records"):
        Inputs([put(tmp_path / "a.fastq", fastq(some_reads(9, "s")))], positions=positions)


@pytest.mark.parametrize("kind", ["fastq", "fasta"])
def test_an_overlong_read_is_counted_in_bounded_memory(tmp_path, kind):
    reads = [READS[0], ("long", dna(1000, 1) * 30_000), READS[1]]
    text = fastq(reads) if kind == "fastq" else "".join(f">{name}\n{bases}\n" for name, bases in reads)
    path = put(tmp_path / f"a.{kind}", text)
    taken = read(path)
    assert (taken.ids, taken.problems) == (["r0", "long", "r1"], {})
    assert MAX_READ_LENGTH < len(taken.reads[1][2]) <= LONGEST_LINE
    path.touch()
    assert not Taken(Inputs([path], positions=taken.positions).read()).reads


def test_dorado_tags_give_a_clean_id_and_the_sample(tmp_path):
    moves = b"mvBc" + struct.pack("<I", 8) + b"BCZ\0\1\0\1\0"
    records = [("a", "ACGT", b"qsf\0\0\0\0" + moves + b"BCZSQK-NBD114-24_barcode07\0"), ("b", "ACGTA", b"chs\1\0")]
    records.append(("c", "AC", b"BCZbarcode08\0alZ" + "Étang 1\0".encode()))
    headers = ["a\tqs:f:9\tBC:Z:SQK-NBD114-24_barcode07", "b\tch:i:1", "c\tBC:Z:barcode08\tal:Z:Étang 1"]
    expected = [("a", "barcode07", "ACGT"), ("b", "unclassified", "ACGTA"), ("c", "Étang 1", "AC")]
    assert read(put(tmp_path / "calls.bam", bam(records))).reads == expected
    assert (
        read(put(tmp_path / "calls.fastq", fastq(zip(headers, ["ACGT", "ACGTA", "AC"], strict=True)))).reads == expected
    )


def test_the_read_group_alone_gives_the_barcode(tmp_path):
    reads = [(f"r\tRG:Z:abc_dna_r10_SQK-RBK114-96_barcode0{number}\tch:i:1", "ACGT") for number in (1, 2)]
    assert read(put(tmp_path / "calls.fastq", fastq(reads))).samples == ["barcode01", "barcode02"]


def test_a_duplex_molecule_counts_once(tmp_path):
    kinds = {"a": -1, "b": -1, "a;b": 1, "c": 0}
    tagged = fastq((f"{name}\tdx:i:{kind}", "ACGT") for name, kind in kinds.items())
    binary = bam([(name, "ACGT", b"dxi" + struct.pack("<i", kind)) for name, kind in kinds.items()])
    untagged = fastq((name, "ACGT") for name in kinds)
    for name, content in {"a.fastq": tagged, "a.bam": binary, "b.fastq": untagged}.items():
        taken = read(put(tmp_path / name, content))
        assert taken.ids == ["a;b", "c"]
        assert "duplex" in taken.notes[name]


def test_an_aligned_bam_is_refused_with_advice(tmp_path):
    assert "samtools fastq" in read(put(tmp_path / "a.bam", bam([("a", "ACGT", b"")], flag=16))).problems["a.bam"]


def test_real_dorado_bam_and_fastq_agree(data):
    binary, text = (read(data / "sequencer_formats/dorado" / name) for name in ("unaligned.bam", "tab_tags.fastq.gz"))
    assert len(binary.reads) == 21
    assert sequences(binary) == sequences(text)
