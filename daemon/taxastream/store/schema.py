"""The tables of a store. Their names and columns are part of its format, whatever the code calls them.

Format 2 records more of a run's identity, and holds haplotypes. The clusters of format 1 lack the reads to call those
from, so a run of that format goes on only by starting over (see identity.py), and its survey's tables are dropped.
"""

FORMAT = 2
SCHEMA = """
CREATE TABLE IF NOT EXISTS run (shelf, key, value, PRIMARY KEY (shelf, key)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS clusters (sample TEXT, serial INT, state BLOB, centre BLOB, PRIMARY KEY (sample, serial));
CREATE TABLE IF NOT EXISTS consensus (sample TEXT, serial INT, taxon_id TEXT, value TEXT, PRIMARY KEY (sample, serial));
CREATE TABLE IF NOT EXISTS kept_reads
    (sample TEXT, serial INT, bases TEXT, lead INT, tail INT, start INT, end INT, error REAL, reverse INT);
CREATE INDEX IF NOT EXISTS kept_reads_of_cluster ON kept_reads (sample, serial);
CREATE TABLE IF NOT EXISTS differences (sample TEXT, serial INT, reads BLOB, edits BLOB);
CREATE INDEX IF NOT EXISTS differences_of_cluster ON differences (sample, serial);
CREATE TABLE IF NOT EXISTS amplicon_ends (sample TEXT PRIMARY KEY, value TEXT);
CREATE TABLE IF NOT EXISTS otus (sample TEXT, final INT, taxon_id TEXT, cluster_id TEXT, counts TEXT, barcodes TEXT,
    PRIMARY KEY (sample, final, taxon_id));
CREATE TABLE IF NOT EXISTS survey_finished (sample TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS alerts (number INTEGER PRIMARY KEY, event TEXT);
CREATE TABLE IF NOT EXISTS deliveries (receiver TEXT PRIMARY KEY, done INTEGER);
CREATE TABLE IF NOT EXISTS counted (source TEXT, start INT, stop INT, PRIMARY KEY (source, stop)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS foreign_calls (source TEXT, start INT, stop INT, PRIMARY KEY (source, stop)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS updates (number INTEGER PRIMARY KEY, value TEXT);
CREATE TABLE IF NOT EXISTS early (sample TEXT, source TEXT, number INT, produced REAL, value);
CREATE INDEX IF NOT EXISTS early_of_sample ON early (sample);
""" + "".join(f"DROP TABLE IF EXISTS survey_{name};" for name in ("format", "clusters", "drafts", "reads", "findings"))
