-- +goose Up

-- Times are Unix milliseconds.

CREATE TABLE sessions (
	ordinal INTEGER PRIMARY KEY,
	id      TEXT NOT NULL UNIQUE,
	project TEXT NOT NULL,
	parent  TEXT NOT NULL,
	state   TEXT NOT NULL,
	summary TEXT NOT NULL -- ocrun.Session
) STRICT;
CREATE INDEX sessions_by_project ON sessions (project);
CREATE INDEX sessions_by_parent ON sessions (parent);
CREATE INDEX sessions_by_state ON sessions (state);

-- What was fixed when a session started. It is apart so that listing stays cheap.
CREATE TABLE specs (
	session TEXT PRIMARY KEY REFERENCES sessions (id) ON DELETE CASCADE,
	spec    TEXT NOT NULL
) STRICT;

-- The outbox. A message is open until result_seq names its turn.ended event.
CREATE TABLE messages (
	ordinal    INTEGER PRIMARY KEY,
	id         TEXT NOT NULL UNIQUE,
	session    TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
	key        TEXT UNIQUE,
	digest     TEXT NOT NULL,
	summary    TEXT NOT NULL,
	steer      INTEGER NOT NULL,
	attached   INTEGER NOT NULL,
	accepted   INTEGER NOT NULL,
	after_seq  INTEGER NOT NULL,
	status     TEXT NOT NULL,
	turn       INTEGER NOT NULL DEFAULT 0,
	outcome    TEXT NOT NULL DEFAULT '',
	result_seq INTEGER NOT NULL DEFAULT 0,
	prompt     TEXT -- ocrun.Prompt, until OpenCode's store has it for good
) STRICT;
CREATE INDEX messages_by_session ON messages (session);
CREATE INDEX messages_open ON messages (session) WHERE result_seq = 0;

CREATE TABLE turns (
	session  TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
	number   INTEGER NOT NULL,
	progress TEXT NOT NULL, -- Turn
	PRIMARY KEY (session, number)
) STRICT, WITHOUT ROWID;

CREATE TABLE events (
	session TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
	seq     INTEGER NOT NULL,
	event   TEXT NOT NULL, -- ocrun.Event
	PRIMARY KEY (session, seq)
) STRICT, WITHOUT ROWID;

-- The audit and the ledger outlive their sessions.

CREATE TABLE audit (
	id         INTEGER PRIMARY KEY AUTOINCREMENT,
	time       INTEGER NOT NULL,
	session    TEXT NOT NULL,
	subagent   TEXT NOT NULL,
	call       TEXT NOT NULL,
	tool       TEXT NOT NULL,
	capability TEXT NOT NULL,
	verdict    TEXT NOT NULL,
	summary    TEXT NOT NULL,
	rule       TEXT NOT NULL,
	reason     TEXT NOT NULL,
	decided_by TEXT NOT NULL,
	ended      TEXT NOT NULL,
	arguments  TEXT NOT NULL
) STRICT;
CREATE INDEX audit_by_session ON audit (session);
CREATE INDEX audit_by_time ON audit (time);
CREATE INDEX audit_denied ON audit (verdict) WHERE verdict = 'deny';
CREATE INDEX audit_unended ON audit (session) WHERE verdict = 'allow' AND ended = '';

CREATE TABLE ledger (
	time    INTEGER NOT NULL,
	session TEXT NOT NULL,
	title   TEXT NOT NULL,
	project TEXT NOT NULL,
	model   TEXT NOT NULL,
	account TEXT NOT NULL,
	engaged INTEGER NOT NULL,
	cost    REAL,
	usage   TEXT NOT NULL -- ocrun.Usage
) STRICT;
CREATE INDEX ledger_by_time ON ledger (time, cost);

CREATE TABLE trust (
	root TEXT NOT NULL,
	hash TEXT NOT NULL,
	PRIMARY KEY (root, hash)
) STRICT, WITHOUT ROWID;

CREATE TABLE accounts (
	name            TEXT PRIMARY KEY,
	pool            TEXT NOT NULL,
	exhausted_until INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;
