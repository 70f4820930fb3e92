"""A damaged file gives a result or a message, never a traceback. Each test also sees to it that both happen."""

import gzip
import io
import json
import struct
import zipfile
from collections import Counter
from types import SimpleNamespace

import numpy as np
import openpyxl
import pytest

from support.barcodes import ANIMALS, barcode_of, batch_of, calls_of, default_classifier, lineage_of, sintax
from support.fuzz import mutants, seeded
from support.references import genbank
from support.runs import FORWARD, REVERSE, Taken, bam, dna, fastq, put, read, some_reads
from taxastream.base.errors import InputError, TaxastreamError
from taxastream.classify.classifier import Classifier
from taxastream.cli import options, watch
from taxastream.cli.main import known_settings, main
from taxastream.kafka import calls_format, reads_format
from taxastream.kafka.deduplicator import Span
from taxastream.library.library import Library
from taxastream.reads.inputs import Inputs
from taxastream.reads.sheets import read_sheets
from taxastream.reads.tags import Demultiplexer
from taxastream.references.formats import read_references
from taxastream.sequence.taxonomy import RANKS, Taxonomy
from taxastream.survey.watchlist import Watchlist

COD = ("Chordata", "Actinopterygii", "Gadiformes", "Gadidae", "Gadus", "Gadus morhua")
TAXONOMY = Taxonomy.of([COD, (*COD[:4], "Merlangius", "Merlangius merlangus")])[0]
DNA = dna(70, 0)


def fuzz(use, contents, path):
    outcomes = Counter()
    for content in contents:
        path.write_bytes(content)
        try:
            use(path)
            outcomes["read"] += 1
        except TaxastreamError:
            outcomes["refused"] += 1
        except BaseException as error:  # a panic in a Rust library is no Exception
            error.add_note(f"The content: {content[:3000]!r}")
            raise
    return set(outcomes)


BOTH = {"read", "refused"}
TAGS = b"qsf\0\0\0\0mvBc" + struct.pack("<I", 2) + b"\1\0BCZkit_barcode07\0alZpond\0dxi" + struct.pack("<i", 0)
READS = {
    "MinKNOW": fastq(
        (f"{name} sample_id=x barcode=barcode0{name[-1]}", bases) for name, bases in some_reads(4, "r", 9)
    ),
    "Dorado": fastq((f"{name}\tBC:Z:kit_barcode01\tal:Z:a\tdx:i:1", "ACGT") for name in ("a", "b", "a;b")),
    "FASTA": b">a x\nACGT\nAC\n>b\n\n>c\nacgu\n",
    "gzip": gzip.compress(fastq(some_reads(3)), mtime=0) * 2,
    "BAM": bam([("a", "ACGTA", TAGS), ("b", "", b""), ("c", "AC", TAGS)]),
}


@pytest.mark.parametrize("name", READS)
def test_reads(tmp_path, name):
    def use(path):
        chunks = list(Inputs([path]).read())
        for batch in (chunk.batch() for chunk in chunks):
            assert len(batch.offsets) == len(batch.sample_of) + 1 == len(batch) + 1
            assert batch.offsets[-1] == len(batch.bases)
            assert len(batch.qualities) in (0, len(batch.bases))
            assert max(batch.bases.max(initial=0), batch.qualities.max(initial=0)) < 128
        taken = Taken(chunks)
        assert not Taken(Inputs([path], positions=taken.positions).read()).reads
        if taken.problems:
            raise InputError

    assert fuzz(use, mutants(READS[name]), tmp_path / "a.fastq") == BOTH


def test_mates(tmp_path):
    first, second = (fastq((f"r{at}/{mate} {mate}:N:0", dna(30, at)) for at in range(4)) for mate in (1, 2))
    put(tmp_path / "a_R1.fastq", first)

    def use(path):
        if read(tmp_path).problems:
            raise InputError

    assert fuzz(use, mutants(second), tmp_path / "a_R2.fastq") == BOTH


SHEETS = {
    "facts": "barcode,alias,type,site,lat,lon,date\n1,Étang,blank,x,51°30'N,-3.5,13/02/2024\nNB02,b,,y,1,2,45000\n",
    "tags": f"sample;tag_fw;tag_rv;primer_fw;primer_rv\na;ACGTACGT;TTGGCCAA;{FORWARD};HCO2198\nb;GGATCCAT;TTGGCCAA;;\n",
    "ngsfilter": f"lib\ta\tacgtacgt:ttggccaa\t{FORWARD}\t{REVERSE}\nlib\tb\tggatccat\t{FORWARD}\t{REVERSE}\n",
    "Illumina": "[Header]\nDate,1 May 2020\n[Data]\nSample_ID,index,fastq\na,ACGTACGT,a_R1.fq\nb,,b/*.fq\n[More]\n",
}


def use_sheet(path):
    sheet = read_sheets([path], lambda _: None)
    json.dumps([sheet.digest(), *map(sheet.describe, sheet.samples)], allow_nan=False)
    if sheet.tags:
        Demultiplexer(sheet).close_tags(2)


@pytest.mark.parametrize("name", SHEETS)
def test_sheets(tmp_path, name):
    assert fuzz(use_sheet, mutants(SHEETS[name].encode()), tmp_path / "sheet.csv") == BOTH


def with_damaged_parts(archive, count):
    """The zip file itself stays sound, so that the damage reaches the parser of the part."""
    with zipfile.ZipFile(io.BytesIO(archive)) as source:
        parts = {name: source.read(name) for name in source.namelist()}
    for damaged, good in parts.items():
        for content in mutants(good, count):
            with zipfile.ZipFile(file := io.BytesIO(), "w") as target:
                for name, part in (parts | {damaged: content}).items():
                    target.writestr(name, part)
            yield file.getvalue()


def test_workbooks(tmp_path):
    book = openpyxl.Workbook()
    for row in (["barcode", "alias", "lat", "date"], [1, "a", 51.5, 45000], [2, "b", True, "=1+1"]):
        book.active.append(row)
    book.active["D2"].number_format = "yyyy-mm-dd"
    book.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(file := io.BytesIO(), "w") as undated:
        for name in source.namelist():
            if not name.startswith(("docProps", "xl/theme")):
                undated.writestr(zipfile.ZipInfo(name), source.read(name), zipfile.ZIP_DEFLATED)
    contents = [*mutants(file.getvalue()), *with_damaged_parts(file.getvalue(), 30)]
    assert fuzz(use_sheet, contents, tmp_path / "sheet.xlsx") == BOTH


@pytest.mark.parametrize(
    "text",
    ["# pests\n1. Gadus (G.) morhua L., 1758\nM. merlangus - whiting\nGadidae\n", "Genus,Species,n\nGadus,morhua,1\n"],
)
def test_watchlists(tmp_path, text):
    assert fuzz(lambda path: Watchlist.read(path, TAXONOMY), mutants(text.encode()), tmp_path / "list.txt") == BOTH


REFERENCES = {
    "FASTA": "".join(
        f">{header}\n{DNA}\n"
        for header in (
            "a;tax=k:Animalia,p:Chordata,f:Gadidae,g:Gadus,s:Gadus_morhua;",
            "COD1-20|Gadus morhua|COI-5P|AB1",
            "AB1.1.<1.>70###root_1;Eukaryota_2759;Chordata_7711;Gadidae_8045;Gadus_8048;Gadus_morhua_8049",
            ";".join(COD) + ";",
            "AB2.1 Gadus cf. morhua voucher X",
        )
    ),
    "GenBank": genbank("AB1", DNA)
    + genbank("AB2", DNA * 30, features=[("join(9..30,complement(1..5))", '/gene="COI"')]),
    "BOLD": "\t".join(("processid", *RANKS, "markercode", "nuc"))
    + "\n"
    + "\t".join(("A-1", *COD, "COI-5P", DNA))
    + "\n",
    "CSV": f'id,taxon,sequence\na,"k__Animalia; p__Chordata; g__Gadus; s__morhua",{DNA}\nb,Gadus sp.,{DNA}\n',
}


@pytest.mark.parametrize("name", REFERENCES)
def test_references(tmp_path, name):
    def use(path):
        for record in read_references([path], TAXONOMY):
            assert len(record.lineage) == len(RANKS)
            assert record.sequence.isascii()
            assert b"\n" not in "".join(record.lineage).encode()  # a library keeps its names as lines of UTF-8

    good = REFERENCES[name].encode()
    contents = [*mutants(good), *mutants(gzip.compress(good, mtime=0), 20)]
    assert fuzz(use, contents, tmp_path / "references") == BOTH


def test_settings(tmp_path):
    def use(path):
        options.make_groups(watch.main, {"run_dir": "run"}, options.read_config(path, known), path)

    known = known_settings()
    text = 'out = "~/o"\nsamples = ["a", "b"]\nthreads = 4\nsettle = 1.5\ncalls-only = true\ndevice = "cpu"\n'
    assert fuzz(use, mutants(text.encode(), 200), tmp_path / "settings.toml") == BOTH


@pytest.mark.parametrize("part", ["value", "key", "run", "batch_id"])
def test_messages_of_reads(tmp_path, part):
    good = {
        "value": READS["MinKNOW"],
        "key": b"a" * 990,
        "run": b"b" * 990,
        "batch_id": reads_format.batch_id("0" * 32, 7),
    }

    def use(path):
        parts = good | {part: path.read_bytes()}
        value, key = parts.pop("value"), parts.pop("key") if part == "key" else None
        message = SimpleNamespace(value=value, key=key, headers=list(parts.items()), partition=0, offset=0)
        reads = reads_format.decode(message, "topic")
        assert sum(span.reads for span in reads.spans) == len(reads.batch)

    assert fuzz(use, mutants(good[part]), tmp_path / "message") == ({"read"} if part == "batch_id" else BOTH)


def test_messages_of_calls(tmp_path):
    batch, versions = batch_of([barcode_of(ANIMALS[0])[:130], "GG"], ["I" * 130, "##"]), {"model": "m", "library": "l"}
    called = calls_format.Called(batch, calls_of(batch), np.zeros(2), [Span("file", 4, 6, 2)], versions, True)
    good = calls_format.Encoder(default_classifier().taxonomy).calls("monday", called)

    def use(path):
        if back := calls_format.decode(path.read_bytes()).called:
            assert len(back.batch) == len(back.calls) == sum(span.reads for span in back.spans)
            assert back.batch.offsets[-1] == len(back.batch.bases)
            assert back.batch.sample_of.max() < len(back.batch.samples)

    assert fuzz(use, mutants(good, 300), tmp_path / "message") == BOTH


def test_a_damaged_library_is_refused_or_is_the_same(tmp_path):
    references = put(tmp_path / "r.fasta", sintax((lineage_of(name), barcode_of(name)) for name in ANIMALS))
    assert main(["library", "build", str(references), "-o", str(tmp_path / "good.lib")]) == 0
    good = Classifier.open(tmp_path / "good.lib", device="cpu")
    content, rng = (tmp_path / "good.lib").read_bytes(), seeded()

    def use(path):
        library = Library.load(path, good.model.version)
        for (name, found), expected in zip(library._arrays().items(), good.library._arrays().values(), strict=True):
            np.testing.assert_array_equal(found, expected, name)

    with zipfile.ZipFile(tmp_path / "good.lib") as archive:  # most bytes are numbers, so aim at the rest
        places = [part.header_offset for part in archive.infolist()] + list(range(archive.start_dir, len(content), 200))
    aimed = (
        content[:at] + damaged + content[at + 200 :]
        for at in rng.sample(places, 20)
        for damaged in mutants(content[at : at + 200], 8)
    )
    assert fuzz(use, [content, *mutants(content, 10)], tmp_path / "a.lib") == BOTH
    assert "refused" in fuzz(use, aimed, tmp_path / "a.lib")
