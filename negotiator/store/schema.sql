-- Version 1. `_MIGRATIONS` in database.py has what later versions add.
-- Columns of JSON hold ASCII text. In an ad, each name maps to an expression's text.

-- Single values: the ledger's header, the last cycles, the last cluster id.
CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

-- The name is a JSON string, since a name that a peer sent need not be valid Unicode.
CREATE TABLE accounts (
    kind TEXT NOT NULL CHECK (kind IN ('submitters', 'groups')),
    name TEXT NOT NULL,
    account TEXT NOT NULL,
    PRIMARY KEY (kind, name)
) WITHOUT ROWID;

-- What the jobs of a cluster have in common. Kept while one is in the queue or the history.
CREATE TABLE clusters (
    id INTEGER PRIMARY KEY,
    uid INTEGER NOT NULL,
    gid INTEGER NOT NULL,
    ad TEXT NOT NULL
);

-- `own` is what a job adds to its cluster's ad. `run` is set while it may have processes.
CREATE TABLE jobs (
    cluster INTEGER NOT NULL,
    proc INTEGER NOT NULL,
    status INTEGER NOT NULL,
    own TEXT NOT NULL,
    run TEXT,
    PRIMARY KEY (cluster, proc)
) WITHOUT ROWID;

CREATE TABLE history (
    sequence INTEGER PRIMARY KEY,
    cluster INTEGER NOT NULL,
    proc INTEGER NOT NULL,
    status INTEGER NOT NULL,
    own TEXT NOT NULL
);
CREATE INDEX history_by_job ON history (cluster, proc);

-- Claims that have ended, until the stored ledger has charged them.
CREATE TABLE ended_claims (ended REAL NOT NULL, lease TEXT NOT NULL);

-- Seconds of weight, cores and GPUs held, and of weight due, in the `grain` seconds from `start`.
CREATE TABLE usage (
    grain INTEGER NOT NULL,
    start INTEGER NOT NULL,
    is_group INTEGER NOT NULL,
    name TEXT NOT NULL,
    weight REAL NOT NULL,
    cpus REAL NOT NULL,
    gpus REAL NOT NULL,
    entitled REAL NOT NULL,
    PRIMARY KEY (grain, start, is_group, name)
) WITHOUT ROWID;
