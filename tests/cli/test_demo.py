import pytest

from support.runs import fastq, final_alerts, put, some_reads, summary, table, taxastream
from taxastream.cli.demo_reads import READS, STRANGER


@pytest.mark.slow
def test_the_demo_names_the_known_animals_and_alerts_once(tmp_path):
    for _ in range(2):  # the second finds it done
        result = taxastream("demo", "--exit", cwd=tmp_path)
        assert result.returncode == 0
        assert "SIMULATED" in result.stderr
    out = tmp_path / "taxastream-demo"
    assert summary(out)["inputs"]["simulated"]
    found = {(row["sample"], row["species"] or STRANGER) for row in table(out / "taxa.tsv")}
    assert found == {(sample, name) for sample, animals in READS.items() for name in animals}
    [alert] = final_alerts(out).values()
    assert (alert["kind"], alert["level"], alert["reads"]) == ("novel", "confirmed", 400)
    assert "simulated" in alert["sample"]


@pytest.mark.slow
def test_the_demo_leaves_a_real_run_alone(tmp_path):
    taxastream("classify", put(tmp_path / "reads.fastq", fastq(some_reads(3))), "-o", tmp_path / "out")
    before = sorted((tmp_path / "out").iterdir())
    assert taxastream("demo", "-o", tmp_path / "out").returncode == 2
    assert sorted((tmp_path / "out").iterdir()) == before
