-- +goose Up

-- Times are milliseconds since 1970. Money is billionths of a dollar.

-- Single facts, as JSON: this database's identity, the profile in force, and so on.
CREATE TABLE facts (name TEXT PRIMARY KEY, doc TEXT NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE repos (repo TEXT PRIMARY KEY, doc TEXT NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE holds (scope TEXT PRIMARY KEY, doc TEXT NOT NULL) STRICT, WITHOUT ROWID;

-- doc is the issue. The other columns, but for spent, are derived from it for the indexes.
CREATE TABLE issues (
    repo        TEXT    NOT NULL,
    number      INTEGER NOT NULL,
    status      TEXT    NOT NULL CHECK (status IN ('new', 'scoped', 'awaiting-approval', 'running', 'pr-open', 'parked', 'done')),
    stage       TEXT    NOT NULL,
    slot        TEXT    NOT NULL,
    tier        TEXT    NOT NULL,
    tier_order  INTEGER NOT NULL,
    priority    INTEGER NOT NULL, -- this and the next are under the label rules named in repos.doc
    excluded    INTEGER NOT NULL,
    open        INTEGER NOT NULL,
    live        INTEGER NOT NULL,
    pinned      INTEGER NOT NULL, -- Plan must see it whatever its place in the order
    park_reason TEXT    NOT NULL CHECK ((park_reason != '') = (status = 'parked')),
    since       INTEGER NOT NULL,
    updated_at  INTEGER NOT NULL,
    not_before  INTEGER NOT NULL,
    edited_at   INTEGER NOT NULL,
    spent       INTEGER NOT NULL DEFAULT 0 CHECK (spent >= 0),
    title       TEXT    NOT NULL,
    doc         TEXT    NOT NULL,
    UNIQUE (repo, number)
) STRICT;

CREATE INDEX issues_in_order ON issues (stage, tier_order, priority DESC, updated_at DESC, repo, number) WHERE NOT excluded;
-- Its last columns let a list be filtered and searched without reading the rows.
CREATE INDEX issues_by_status ON issues (status, park_reason, open, since, repo, number, tier, title);
CREATE INDEX issues_live ON issues (stage) WHERE live;
CREATE INDEX issues_pinned ON issues (stage) WHERE pinned;
CREATE INDEX issues_backing_off ON issues (not_before) WHERE not_before > 0;
CREATE INDEX issues_edited ON issues (edited_at) WHERE edited_at > 0;

-- Counts of like issues, so that no count takes longer as the backlog grows.
CREATE TABLE tally (
    repo TEXT NOT NULL, status TEXT NOT NULL, stage TEXT NOT NULL, slot TEXT NOT NULL, tier TEXT NOT NULL,
    excluded INTEGER NOT NULL, open INTEGER NOT NULL, park_reason TEXT NOT NULL,
    n INTEGER NOT NULL CHECK (n >= 0),
    PRIMARY KEY (repo, status, stage, slot, tier, excluded, open, park_reason)
) STRICT, WITHOUT ROWID;

-- +goose StatementBegin
CREATE TRIGGER tally_insert AFTER INSERT ON issues BEGIN
    INSERT INTO tally VALUES (new.repo, new.status, new.stage, new.slot, new.tier, new.excluded, new.open, new.park_reason, 1)
    ON CONFLICT DO UPDATE SET n = n + 1;
END;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE TRIGGER tally_update AFTER UPDATE OF status, stage, slot, tier, excluded, open, park_reason ON issues
WHEN (old.status, old.stage, old.slot, old.tier, old.excluded, old.open, old.park_reason)
  != (new.status, new.stage, new.slot, new.tier, new.excluded, new.open, new.park_reason) BEGIN
    UPDATE tally SET n = n - 1 WHERE (repo, status, stage, slot, tier, excluded, open, park_reason)
        = (old.repo, old.status, old.stage, old.slot, old.tier, old.excluded, old.open, old.park_reason);
    INSERT INTO tally VALUES (new.repo, new.status, new.stage, new.slot, new.tier, new.excluded, new.open, new.park_reason, 1)
    ON CONFLICT DO UPDATE SET n = n + 1;
END;
-- +goose StatementEnd

-- An issue's texts, packs and patches, by digest, for as long as it refers to them.
CREATE TABLE blobs (repo TEXT NOT NULL, number INTEGER NOT NULL, digest TEXT NOT NULL, data BLOB NOT NULL, UNIQUE (repo, number, digest)) STRICT;

-- Other people's open pull requests, and the issues that they would close.
CREATE TABLE claims (repo TEXT NOT NULL, pull INTEGER NOT NULL, number INTEGER NOT NULL, PRIMARY KEY (repo, pull, number)) STRICT, WITHOUT ROWID;
CREATE INDEX claims_by_issue ON claims (repo, number);

CREATE TABLE turns (
    id         INTEGER PRIMARY KEY,
    name       TEXT    NOT NULL UNIQUE,
    repo       TEXT    NOT NULL,
    number     INTEGER NOT NULL,
    kind       TEXT    NOT NULL,
    day        TEXT    NOT NULL,
    revision   TEXT    NOT NULL,
    cap        INTEGER NOT NULL CHECK (cap >= 0), -- its reservation
    spent      INTEGER NOT NULL DEFAULT 0 CHECK (spent >= 0),
    revoked    INTEGER NOT NULL DEFAULT 0,        -- its token no longer works
    started_at INTEGER NOT NULL,
    ended_at   INTEGER,
    outcome    TEXT CHECK ((outcome IS NULL) = (ended_at IS NULL)),
    terms      TEXT    NOT NULL,                  -- JSON: its model and price
    result     TEXT    NOT NULL DEFAULT '{}',     -- JSON, without the pack or patch
    log        BLOB                               -- the end of its log
) STRICT;

CREATE INDEX turns_by_issue ON turns (repo, number);
CREATE INDEX turns_live ON turns (kind) WHERE ended_at IS NULL;
CREATE INDEX turns_scopes ON turns (day) WHERE kind = 'scope';
CREATE INDEX turns_logged ON turns (ended_at) WHERE log IS NOT NULL;

-- The ledger. amount is the hold until the call settles, so a call that a crash leaves open is
-- already booked at its hold, on the day that it began.
CREATE TABLE calls (
    id     INTEGER PRIMARY KEY,
    turn   INTEGER NOT NULL REFERENCES turns,
    at     INTEGER NOT NULL,
    day    TEXT    NOT NULL,
    held   INTEGER NOT NULL CHECK (held >= 0),
    amount INTEGER NOT NULL CHECK (amount >= 0),
    usage  TEXT -- JSON, once the provider has reported it
) STRICT;

-- The ledger's totals. turns counts those that ended having spent something.
CREATE TABLE spend (
    day TEXT NOT NULL, repo TEXT NOT NULL, kind TEXT NOT NULL,
    amount INTEGER NOT NULL DEFAULT 0, calls INTEGER NOT NULL DEFAULT 0, turns INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (day, repo, kind)
) STRICT, WITHOUT ROWID;

-- +goose StatementBegin
CREATE TRIGGER book_hold AFTER INSERT ON calls BEGIN
    UPDATE turns SET spent = spent + new.amount WHERE id = new.turn;
    UPDATE issues SET spent = spent + new.amount WHERE (repo, number) = (SELECT repo, number FROM turns WHERE id = new.turn);
    INSERT INTO spend (day, repo, kind, amount, calls) SELECT new.day, repo, kind, new.amount, 1 FROM turns WHERE id = new.turn
    ON CONFLICT DO UPDATE SET amount = amount + new.amount, calls = calls + 1;
END;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE TRIGGER book_settlement AFTER UPDATE OF amount ON calls BEGIN
    UPDATE turns SET spent = spent + new.amount - old.amount WHERE id = new.turn;
    UPDATE issues SET spent = spent + new.amount - old.amount WHERE (repo, number) = (SELECT repo, number FROM turns WHERE id = new.turn);
    UPDATE spend SET amount = amount + new.amount - old.amount WHERE (day, repo, kind) = (SELECT new.day, repo, kind FROM turns WHERE id = new.turn);
END;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE TRIGGER count_turn AFTER UPDATE OF ended_at ON turns WHEN new.spent > 0 BEGIN
    INSERT INTO spend (day, repo, kind, turns) VALUES (new.day, new.repo, new.kind, 1) ON CONFLICT DO UPDATE SET turns = turns + 1;
END;
-- +goose StatementEnd

-- Rows are never deleted and a rollback takes its numbers back, so seq has no gaps.
CREATE TABLE events (
    seq         INTEGER PRIMARY KEY,
    at          INTEGER NOT NULL,
    repo        TEXT    NOT NULL,
    number      INTEGER NOT NULL,
    kind        TEXT    NOT NULL,
    from_status TEXT    NOT NULL,
    to_status   TEXT    NOT NULL,
    turn        TEXT    NOT NULL,
    actor       TEXT    NOT NULL,
    revision    TEXT    NOT NULL,
    detail      TEXT    NOT NULL
) STRICT;

CREATE INDEX events_by_issue ON events (repo, number);
CREATE INDEX events_rejected ON events (at) WHERE kind = 'config-rejected';
CREATE INDEX events_milestones ON events (to_status, repo, number, at) WHERE to_status NOT IN ('', 'new', 'parked');

-- What commands ask of the controller. Numbers are never reused, so nobody reads another's answer.
CREATE TABLE requests (id INTEGER PRIMARY KEY AUTOINCREMENT, at INTEGER NOT NULL, doc TEXT NOT NULL, answer TEXT) STRICT;
