"""Live classification of COI barcode reads. These names are the Python API, which docs/python.md describes."""

from typing import TYPE_CHECKING

from taxastream.base.errors import TaxastreamError

__all__ = [
    "Alert",
    "Call",
    "Haplotype",
    "Library",
    "Read",
    "Run",
    "TaxastreamError",
    "Taxon",
    "open_library",
    "read_run",
]

if TYPE_CHECKING:
    from taxastream.api import Alert, Call, Haplotype, Library, Read, Run, Taxon, open_library, read_run
else:

    def __getattr__(name):
        """NumPy, numba and onnxruntime are imported at first use, so that `taxastream --help` needn't wait for them."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        import taxastream.api

        return getattr(taxastream.api, name)
