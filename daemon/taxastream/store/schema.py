"""The tables of a store. Their names and columns are part of its format, whatever the code calls them.

Format 2 records more of a run's identity (see identity.py), and has no version of the survey's own.
"""

FORMAT = 2
SCHEMA = """
CREATE TABLE IF NOT EXISTS run (shelf, key, value, PRIMARY KEY (shelf, key)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS survey_clusters
    (sample TEXT, serial INTEGER, state BLOB, centre BLOB, PRIMARY KEY (sample, serial));
CREATE TABLE IF NOT EXISTS survey_drafts
    (sample TEXT, serial INTEGER, taxon_id TEXT, draft TEXT, PRIMARY KEY (sample, serial));
CREATE TABLE IF NOT EXISTS survey_reads
    (sample TEXT, serial INTEGER, bases TEXT, lead INTEGER, tail INTEGER, start INTEGER, end INTEGER, error REAL);
CREATE INDEX IF NOT EXISTS survey_reads_of_cluster ON survey_reads (sample, serial);
CREATE TABLE IF NOT EXISTS survey_findings
    (sample TEXT, final INTEGER, taxon_id TEXT, reads INTEGER, barcode TEXT, PRIMARY KEY (sample, final, taxon_id));
CREATE TABLE IF NOT EXISTS survey_finished (sample TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS alerts (number INTEGER PRIMARY KEY, event TEXT);
CREATE TABLE IF NOT EXISTS deliveries (receiver TEXT PRIMARY KEY, done INTEGER);
CREATE TABLE IF NOT EXISTS counted (source TEXT, start INT, stop INT, PRIMARY KEY (source, stop)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS foreign_calls (source TEXT, start INT, stop INT, PRIMARY KEY (source, stop)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS updates (number INTEGER PRIMARY KEY, value TEXT);
CREATE TABLE IF NOT EXISTS early (sample TEXT, source TEXT, number INT, produced REAL, value);
CREATE INDEX IF NOT EXISTS early_of_sample ON early (sample);
DROP TABLE IF EXISTS survey_format
"""
