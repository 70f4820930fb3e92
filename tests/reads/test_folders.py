import gzip
import os
import sys
import zlib
from collections import Counter

import pytest

from support.runs import Taken, append, bam, fastq, put, read, some_reads
from taxastream.base.errors import SettingError
from taxastream.base.settings import FollowSettings
from taxastream.reads import following, source
from taxastream.reads.bam import END_OF_FILE
from taxastream.reads.folder import FILES_A_POLL, Folder
from taxastream.reads.inputs import Inputs
from taxastream.reads.tail import STDIN

ONE = fastq(some_reads(1))


@pytest.mark.parametrize(
    ("path", "sample"),
    [
        ("fastq_pass/barcode01/a.fastq", "barcode01"),
        ("x/y/fastq_pass/Étang <1>/a.fastq.gz", "Étang <1>"),
        ("fastq_pass/unclassified/a.fq", "unclassified"),
        ("barcode02/a.fastq", "barcode02"),
        ("flowcell/fastq_pass/FAX1_pass_6181fd27_3e56e59d_12.fastq", "flowcell"),
        ("FAX1_pass_pond_2_6181fd27_3e56e59d_12.fastq", "pond_2"),
        ("pond/reads.fastq", "pond"),
        ("raw/pond.FASTQ", "raw/pond"),
        ("pond_1.fastq", "pond_1"),
        ("Pond_S12_L001_R1_001.fastq.gz", "Pond"),
    ],
)
def test_the_sample_of_a_file(tmp_path, path, sample):
    put(tmp_path / path, ONE)
    assert read(tmp_path).samples == [sample]


def test_files_of_one_name_are_samples_of_their_own(tmp_path):
    paths = [put(tmp_path / folder / "a.fastq", ONE) for folder in ("barcode01", "barcode02", "x", "y")]
    assert read(tmp_path).samples == read(*paths).samples == ["barcode01", "barcode02", "x/a", "y/a"]


def test_a_file_that_is_given_twice_is_read_once(tmp_path):
    path = put(tmp_path / "a.fastq", ONE)
    assert read(path, path, tmp_path).ids == ["r0"]


def test_a_renamed_minknow_file_keeps_its_name_unless_it_mixes_barcodes(tmp_path):
    reads = [(f"r runid=1 barcode=barcode0{number} barcode_alias=barcode0{number}", "ACGT") for number in (1, 1, 2)]
    assert read(put(tmp_path / "pond.fastq", fastq(reads[:2]))).samples == ["pond", "pond"]
    assert read(put(tmp_path / "all.fastq", fastq(reads))).samples == ["barcode01", "barcode01", "barcode02"]


def test_joined_files_of_barcodes_keep_them_apart(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BATCH", 2)
    text = fastq((f"r barcode=barcode0{number}", "ACGT") for number in (1, 1, 2))
    taken = read(put(tmp_path / "all.fastq", text))
    assert taken.samples == ["all", "all", "barcode02"]
    assert "the first, barcode01," in taken.notes["all.fastq"]
    with (tmp_path / "all.fastq").open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert read(STDIN).samples == ["barcode01", "barcode01", "barcode02"]


def test_failed_reads_and_second_copies_are_left_out_and_that_is_said(tmp_path):
    put(tmp_path / "fastq_pass/barcode01/a.fastq", ONE)
    put(tmp_path / "fastq_fail/barcode01/a.fastq", ONE)
    put(tmp_path / "bam_pass/barcode01/a.bam", bam([("r0", "ACGT", b"")]))
    taken = read(tmp_path)
    assert (taken.ids, set(taken.notes)) == (["r0"], {"fastq_fail", "bam_pass"})
    assert read(tmp_path / "fastq_fail").ids == ["r0"]


def test_a_file_and_its_gzipped_copy_are_read_once(tmp_path):
    path = put(tmp_path / "a.fastq", ONE)
    inputs = Inputs([tmp_path])
    taken = Taken(inputs.read(final=False))
    put(tmp_path / "a.fastq.gz", ONE)
    assert read(tmp_path).ids == ["r0"]
    path.unlink()
    inputs.poll()
    assert (taken.take(inputs.read()).ids, list(taken.notes)) == (["r0"], ["a.fastq.gz"])


def test_one_barcode_in_two_runs_is_two_samples_unless_the_run_was_restarted(tmp_path):
    def piece(run, number=0):
        put(tmp_path / f"20240101_{run}_6181fd27/fastq_pass/barcode01/{number}.fastq", ONE)

    piece("0900_X1_FAX2")
    taken = read(tmp_path)
    for run, number in (("0800_X2_FAX1", 0), ("1500_X1_FAX2", 0), ("0800_X2_FAX1", 1)):
        piece(run, number)
        taken.take(Inputs([tmp_path], positions=taken.positions).read())
    assert taken.samples == ["barcode01", "FAX1/barcode01"] * 2


def test_a_position_is_the_json_that_released_runs_store(tmp_path):
    paths = [put(tmp_path / run / "barcode01/a.fastq", "@r one\nACGT\n+\nIIII\n") for run in ("x", "y")]
    digests = [[zlib.crc32(part) for part in (b"r one\n", b"ACGT", b"IIII")]]
    first, second = (
        {"records": 1, "digests": digests, "stamps": [[path.stat().st_size, path.stat().st_mtime_ns]]} for path in paths
    )
    stored = {"x/barcode01/a.fastq": first, "y/barcode01/a.fastq": second | {"apart": True}}
    assert read(tmp_path).positions == stored


def test_a_folder_without_reads_is_refused(tmp_path):
    with pytest.raises(SettingError, match="holds no FASTQ"):
        Inputs([tmp_path]).require_reads()


def test_a_quiet_poll_of_many_files_looks_at_few_and_still_finds_every_change(tmp_path, monkeypatch):
    for number in range(5 * FILES_A_POLL):
        os.utime(put(tmp_path / f"{number}.fastq", b""), (number, number))
    folder, looks, stat = Folder(tmp_path, None), [], os.stat
    folder.poll()
    append(tmp_path / "0.fastq", ONE)
    append(tmp_path / f"{5 * FILES_A_POLL - 1}.fastq", ONE)
    monkeypatch.setattr(os, "stat", lambda path: looks.append(path) or stat(path))
    polls = [folder.poll() for _ in range(5)]
    monkeypatch.undo()
    assert polls == [[str(tmp_path / f"{5 * FILES_A_POLL - 1}.fastq")], [], [], [], [str(tmp_path / "0.fastq")]]
    assert len(looks) < 10 * FILES_A_POLL


class Follower(Taken):
    """Follows a folder by a clock that only its own sleeping moves."""

    now = 0.0

    def __init__(self, folder, monkeypatch, **settings):
        super().__init__()
        monkeypatch.setattr(following, "time", self)
        self.rounds = following.follow(Inputs([folder]), FollowSettings(**settings))

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds

    def ends_within(self, seconds):
        until = self.now + seconds
        for chunks in self.rounds:
            self.take(chunks)
            if self.now >= until:
                return False
        return True


def test_folders_that_appear_later_are_picked_up(tmp_path, monkeypatch):
    follower = Follower(tmp_path / "run", monkeypatch)
    assert not follower.ends_within(100)
    for count, barcode in enumerate(["barcode01", "barcode02"], 1):
        put(tmp_path / "run/fastq_pass" / barcode / "a.fastq", ONE)
        assert not follower.ends_within(0.5)
        assert len(follower.reads) == count
    put(tmp_path / "run/final_summary_x.txt", "fastq_files_in_final_dest=2\n")
    assert follower.ends_within(12)


def test_a_summary_that_comes_first_and_temporary_names_lose_nothing(tmp_path, monkeypatch):
    put(tmp_path / "final_summary_x.txt", "fastq_files_in_final_dest=2\n")
    put(tmp_path / "fastq_pass/barcode01/a_0.fastq", ONE)
    follower = Follower(tmp_path, monkeypatch)
    assert not follower.ends_within(50)
    temporary = put(tmp_path / "fastq_pass/barcode01/.a_1.fastq.Xy3kQz", b"")
    for one in some_reads(3, "s"):  # a slow copy
        append(temporary, fastq([one]))
        assert not follower.ends_within(50)
    temporary.rename(temporary.with_name("a_1.fastq"))
    assert follower.ends_within(12)
    assert (follower.ids, follower.problems) == (["r0", "s0", "s1", "s2"], {})


def test_a_long_copy_of_failed_reads_is_waited_out(tmp_path, monkeypatch):
    put(tmp_path / "final_summary_x.txt", "fastq_files_in_final_dest=5\n")
    follower = Follower(tmp_path, monkeypatch)
    for number in range(4):
        put(tmp_path / f"fastq_fail/{number}.fastq", ONE)
        assert not follower.ends_within(50)
    put(tmp_path / "fastq_pass/a.fastq", ONE)
    assert follower.ends_within(12)
    assert (follower.ids, follower.problems) == (["r0"], {})


def test_files_that_never_come_or_stay_cut_short_are_named(tmp_path, monkeypatch):
    put(tmp_path / "final_summary_x.txt", "fastq_files_in_final_dest=5\n")
    put(tmp_path / "fastq_fail/a.fastq", ONE)
    put(tmp_path / "fastq_pass/a.fastq.gz", b"").write_bytes(gzip.compress(ONE)[:-4])
    follower = Follower(tmp_path, monkeypatch)
    assert not follower.ends_within(50)
    assert follower.ends_within(30)
    assert follower.ids == ["r0"]
    assert "cut short" in follower.problems["fastq_pass/a.fastq.gz"]
    assert follower.problems["final_summary_x.txt"].startswith("3 of the files")


def test_one_flow_cell_that_has_ended_does_not_end_the_other(tmp_path, monkeypatch):
    for run in ("a", "ab"):
        put(tmp_path / run / "fastq_pass/x.fastq", ONE)
    put(tmp_path / "a/final_summary_x.txt", "fastq_files_in_final_dest=1\n")
    put(tmp_path / "reference.fasta", ">r\nACGT\n")
    follower = Follower(tmp_path, monkeypatch)
    assert not follower.ends_within(500)
    put(tmp_path / "ab/final_summary_x.txt", "fastq_files_in_final_dest=1\n")
    assert follower.ends_within(12)


def test_dorado_has_ended_when_it_closes_its_bam(tmp_path, monkeypatch):
    path = put(tmp_path / "calls.bam", bam([("r0", "ACGT", b"")]))
    follower = Follower(tmp_path, monkeypatch)
    assert not follower.ends_within(500)
    append(path, END_OF_FILE)
    assert follower.ends_within(80)
    assert follower.ids == ["r0"]


def test_an_idle_limit_ends_a_run_without_a_summary(tmp_path, monkeypatch):
    put(tmp_path / "a.fasta", ">r0\nACGT")
    follower = Follower(tmp_path, monkeypatch, idle_limit=30)
    assert not follower.ends_within(29)
    assert follower.ends_within(3)
    assert follower.ids == ["r0"]


def test_real_folders(data):
    assert Counter(read(data / "sequencer_formats/minknow_run").samples) == {"barcode01": 314, "barcode06": 100}
    illumina = read(data / "sequencer_formats/illumina")
    assert Counter(illumina.samples) == {"4774-1-MSITS3": 250, "K739J_Mock1": 50, "unclassified": 50}


def test_a_minknow_run_with_duplex_calling(tmp_path):
    for kind in ("pass_simplex", "pass_duplex", "fail_duplex"):
        name = f"{kind}/pond/FAX1_{kind}_pond_6181fd27_3e56e59d_0"
        put(tmp_path / f"fastq_{name}.fastq", fastq([(kind, "ACGT")]))
        put(tmp_path / f"bam_{name}.bam", bam([(kind, "ACGT", b"")]))
    assert read(tmp_path).reads == [("pass_duplex", "pond", "ACGT"), ("pass_simplex", "pond", "ACGT")]
    assert read(put(tmp_path / "x/FAX1_pass_duplex_pond_6181fd27_3e56e59d_0.fastq", ONE)).samples == ["pond"]


@pytest.mark.parametrize("header", ["r runid=1 sample_id=pond ch=1", "r\tPU:Z:FAX1\tLB:Z:pond\tch:i:1"])
def test_a_run_without_barcodes_has_the_name_that_minknow_was_given(tmp_path, header):
    put(tmp_path / "fastq_pass/a.fastq", fastq([(header, "ACGT")]))
    assert read(tmp_path).samples == ["pond"]


def test_reads_in_a_format_that_is_not_read_are_named(tmp_path):
    for name in ("a.fastq", "b.fastq.bz2", "c.cram", "notes.txt"):
        put(tmp_path / name, ONE)
    assert set(read(tmp_path).notes) == {"b.fastq.bz2", "c.cram"}
    assert "samtools fastq" in read(put(tmp_path / "d.sam", "@HD\tVN:1.6\n")).problems["d.sam"]
