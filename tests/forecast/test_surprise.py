from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from support.barcodes import batch_of, default_classifier
from support.pseudogenes import KINDS
from support.runs import dna, put, table
from support.survey import fastq_of, fly, reads_of, stranger, survey
from taxastream.cli.main import main
from taxastream.forecast import surprise
from taxastream.forecast.codons import UNALIGNED, next_bases
from taxastream.forecast.model import Forecaster
from taxastream.metrics import Metrics
from taxastream.references.formats import Record, read_fasta
from taxastream.sequence.taxonomy import RANKS
from taxastream.survey import checks
from taxastream.survey.checks import Check
from taxastream.survey.watchlist import Watchlist
from taxastream_training.forecaster.corpus import by_family
from taxastream_training.forecaster.markov import Chains


def surprises(sequences):
    return surprise.surprises(Forecaster(), sequences, default_classifier().align(batch_of(sequences)))


def damaged(barcode, codons):
    """With a C, or else a G, in the middle of these codons: other amino acids, and no stop."""
    bases = list(barcode)
    for at in 2 + 3 * np.array(codons):
        bases[at] = "G" if bases[at] == "C" else "C"
    return "".join(bases)


@pytest.fixture(scope="module")
def tuning(data):
    sequences = dict(read_fasta(data / "benchmark/tune/clean.fasta.gz"))
    rows = table(data / "benchmark/tune/truth.tsv")
    return [Record(row["kind"], tuple(row[rank] for rank in RANKS), sequences[row["read_id"]]) for row in rows]


@pytest.mark.parametrize(("kind", "least"), [("decayed", 0.99), ("one frameshift", 0.9)])
def test_real_barcodes_of_unseen_genera_surprise_less_than_their_pseudogenes(tuning, kind, least):
    real, rng = [record.sequence for record in tuning if record.name == "new_genus"], np.random.default_rng(1)
    bits = np.array([each.bits for each in surprises(real + [KINDS[kind](sequence, rng) for sequence in real])])
    assert roc_auc_score(np.arange(len(bits)) >= len(real), bits) > least
    assert np.mean(bits[: len(real)] > checks.MOST_SURPRISE) < 0.01


def test_on_families_that_it_never_saw_it_beats_every_markov_chain(tuning):
    corpus = by_family(tuning)
    records, chains = corpus.test.draw(200, 660, np.random.default_rng(0)), Chains(corpus.training, 8)
    own = next_bases(Forecaster().codons(records.bases, records.numbers), records.bases).reshape(200, 660, 4)
    aligned = np.repeat(records.numbers != UNALIGNED, 3, axis=1)
    odds = [own, *(chains.next_bases(records, order) for order in range(9))]
    model, *rivals = (np.mean((each.argmax(axis=2) == records.bases)[aligned]) for each in odds)
    assert model > max(rivals) + 0.02


@pytest.mark.parametrize("first", [20, 100, 180])
def test_the_surprise_is_where_the_damage_is(first):
    sound, copy = surprises([fly(), damaged(fly(), range(first, first + 6, 2))])
    assert copy.bits > sound.bits + 10
    assert copy.start <= 3 * first + 9 <= copy.end == copy.start + 29


def test_a_surprise_does_not_depend_on_its_batch():
    sequences = [dna(300, 0), *(stranger(seed)[: 658 - 50 * (seed % 5 == 0)] for seed in range(30))]
    assert surprises(sequences) == [None, *(surprises([sequence])[0] for sequence in sequences[1:])]


def test_a_decayed_copy_with_no_stop_or_frameshift_is_never_confirmed():
    result = survey(reads_of(damaged(stranger(), range(10, 210, 12)), 60))
    assert [(taxon.status, taxon.flags) for taxon in result.taxa] == [("novel", ["decayed"])]
    assert {event.level for event in result.events} == {"provisional"}
    [alert] = result.alerts
    assert alert.summary.endswith("may be a pseudogene")
    assert alert.surprise["bits"] > checks.MOST_SURPRISE
    assert f"bases {alert.surprise['start']} to {alert.surprise['end']}" in alert.checks["decay"]["detail"]


def test_decay_holds_back_no_watched_animal(tmp_path, monkeypatch):
    monkeypatch.setattr(checks, "MOST_SURPRISE", -1000)
    watchlist = Watchlist.read(put(tmp_path / "list.txt", "Drosophila suzukii"), default_classifier().taxonomy)
    [alert] = survey(reads_of(fly(), 40), watchlist=watchlist).alerts
    assert (alert.kind, alert.level, alert.checks["decay"]["passed"]) == ("watchlist", "confirmed", False)


def test_a_frameshift_by_read_error_is_not_taken_for_decay():
    class Shifted:
        shifts = ((300, 303),)

    high = surprises([fly()])[0]._replace(bits=99)
    assert checks.decay(Shifted, high, Check("frameshift", True, "")).passed
    assert not checks.decay(Shifted, high, Check("frameshift", False, "")).passed


def test_an_unchanged_consensus_is_not_scored_again(monkeypatch):
    scored, codons = [], Forecaster.codons
    monkeypatch.setattr(Forecaster, "codons", lambda *given: scored.append(given) or codons(*given))
    assert len(survey(reads_of(stranger(), 400, error=0.002, indel_share=0)).events) == 3
    assert len(scored) == 1


def test_the_surprise_is_in_the_table_and_the_metrics(tmp_path):
    reads = reads_of(stranger(), 40)
    assert main(["classify", str(put(tmp_path / "pond.fastq", fastq_of(reads))), "-o", str(tmp_path / "out")]) == 0
    [alert], [row] = survey(reads).alerts, table(tmp_path / "out/taxa.tsv")
    assert float(row["surprise"]) == alert.surprise["bits"] == surprises([stranger()])[0].bits < 0
    metrics = Metrics()
    metrics.alert(alert)
    metrics.alert(replace(alert, surprise={"bits": 30, "start": 1, "end": 30}))
    value = metrics.registry.get_sample_value
    assert [value("taxastream_alert_surprise_bucket", {"le": bound}) for bound in ("0.0", "40.0")] == [1, 2]
    assert value("taxastream_alert_surprise_position_sum") == alert.surprise["start"] + 14.5 + 15.5
