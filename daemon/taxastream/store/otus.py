"""OTUs in a store, and the codec of their barcodes."""

import json
from typing import Any

from taxastream.classify.calls import Status
from taxastream.forecast.surprise import Surprise
from taxastream.store.alerts import AlertStore
from taxastream.store.codecs import AsList
from taxastream.survey.barcodes import Barcode, Near, Otu
from taxastream.survey.checks import Check

_NEAR = AsList(Near, "taxon", "name", "similarity", "identity", "tied")
_SURPRISE = AsList(Surprise, "bits", "start", "end")
_CHECK = AsList(Check, "name", "passed", "detail")
_OF_OTU = "WHERE sample = ? AND final = ? AND taxon_id = ?"


def encode_barcode(barcode: Barcode) -> dict[str, Any]:
    return {
        "sequence": barcode.sequence,
        "frame": barcode.aligned,
        "status": int(barcode.status),
        "taxon": barcode.taxon,
        "lineage": barcode.lineage,
        "novelty": barcode.novelty,
        "nearest": list(map(_NEAR.encode, barcode.nearest)),
        "surprise": barcode.surprise and _SURPRISE.encode(barcode.surprise),
        "checks": list(map(_CHECK.encode, barcode.checks)),
        "exact": barcode.exact,
    }


def decode_barcode(fields: dict[str, Any]) -> Barcode:
    return Barcode(
        sequence=fields["sequence"],
        aligned=fields["frame"],
        status=Status(fields["status"]),
        taxon=fields["taxon"],
        lineage=tuple(fields["lineage"]),
        novelty=fields["novelty"],
        nearest=tuple(map(_NEAR.decode, fields["nearest"])),
        surprise=fields["surprise"] and _SURPRISE.decode(fields["surprise"]),
        checks=tuple(map(_CHECK.decode, fields["checks"])),
        exact=fields["exact"],
    )


class SurveyStore(AlertStore):
    """The `SurveyStorage` of a store."""

    def samples(self) -> list[str]:
        return [sample for (sample,) in self._store.execute("SELECT DISTINCT sample FROM otus ORDER BY 1")]

    def finished_samples(self) -> set[str]:
        return {sample for (sample,) in self._store.execute("SELECT sample FROM survey_finished")}

    def otus(self, sample: str, final: bool) -> list[Otu]:
        query = "SELECT taxon_id, cluster_id, counts, barcodes FROM otus WHERE sample = ? AND final = ?"
        return [
            Otu(
                taxon_id=taxon_id,
                sample=sample,
                cluster_id=cluster_id,
                barcodes=tuple(map(decode_barcode, json.loads(barcodes))),
                counts=tuple(json.loads(counts)),
            )
            for taxon_id, cluster_id, counts, barcodes in self._store.execute(query, (sample, final))
        ]

    def put_otu(self, otu: Otu, final: bool) -> None:
        barcodes = json.dumps(list(map(encode_barcode, otu.barcodes)))
        row = (otu.sample, final, otu.taxon_id, otu.cluster_id, json.dumps(otu.counts))
        self._store.execute("INSERT OR REPLACE INTO otus VALUES (?, ?, ?, ?, ?, ?)", (*row, barcodes))

    def put_reads(self, otu: Otu, final: bool) -> None:
        row = (json.dumps(otu.counts), otu.sample, final, otu.taxon_id)
        self._store.execute(f"UPDATE otus SET counts = ? {_OF_OTU}", row)

    def drop_otu(self, otu: Otu, final: bool) -> None:
        self._store.execute(f"DELETE FROM otus {_OF_OTU}", (otu.sample, final, otu.taxon_id))

    def start_final(self, sample: str) -> None:
        copies = "SELECT sample, 1, taxon_id, cluster_id, counts, barcodes FROM otus WHERE sample = ?"
        self._store.execute("INSERT INTO survey_finished VALUES (?)", (sample,))
        self._store.execute(f"INSERT INTO otus {copies}", (sample,))

    def drop_final(self, sample: str) -> None:
        self._store.execute("DELETE FROM survey_finished WHERE sample = ?", (sample,))
        self._store.execute("DELETE FROM otus WHERE sample = ? AND final", (sample,))
