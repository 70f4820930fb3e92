"""One sample's reads into clusters, each with a consensus. No sample needs another's reads."""
