// Package store is ocrun's own SQLite file: sessions, the outbox, events, the
// audit and the ledger. It rings those who wait for a change once it is committed.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"sync"

	"github.com/ncruces/go-sqlite3"
	_ "github.com/ncruces/go-sqlite3/driver" // registers "sqlite3"
	"github.com/pressly/goose/v3"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/filelock"
)

//go:embed migrations/*.sql
var migrations embed.FS

// ErrNotFound means that the store has no such row.
var ErrNotFound = errors.New("not found")

// Store is an open store. It is safe for concurrent use.
type Store struct {
	Reader
	path  string
	bells bells

	writing   sync.Mutex // guards writer and observers
	writer    *connection
	observers []func(ocrun.Event)
}

// Reader has the queries that a Store and a Tx share.
type Reader struct{ db *connection }

// Tx is a transaction. Writes take turns, so what a Tx reads stays true until
// it commits: every change of state is a compare-and-set.
type Tx struct {
	Reader
	events  []ocrun.Event
	logged  []string // sessions with new events
	changed []string // sessions whose summary changed
}

// Open opens the store at path, which it creates or migrates as needed.
func Open(ctx context.Context, path string) (*Store, error) {
	// A private daemon opens the user's store too, and two migrations would collide.
	unlock, err := filelock.Wait(ctx, path+".lock")
	if err != nil {
		return nil, err
	}
	defer unlock()
	writer, err := connect(path, 1, "journal_mode(wal)", "synchronous(normal)", "foreign_keys(on)")
	if err != nil {
		return nil, err
	}
	if err := migrate(ctx, writer.pool); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot open the store %s: %w", path, err), writer.close())
	}
	reader, err := connect(path, 4, "query_only(on)")
	if err != nil {
		return nil, errors.Join(err, writer.close())
	}
	return &Store{Reader: Reader{reader}, path: path, writer: writer}, nil
}

func connect(path string, connections int, pragmas ...string) (*connection, error) {
	query := url.Values{"_pragma": append([]string{"busy_timeout(10000)"}, pragmas...)}
	pool, err := sql.Open("sqlite3", (&url.URL{Scheme: "file", Path: path, RawQuery: query.Encode()}).String())
	if err != nil {
		return nil, err
	}
	pool.SetMaxOpenConns(connections)
	pool.SetMaxIdleConns(connections)
	return &connection{pool: pool}, nil
}

func migrate(ctx context.Context, db *sql.DB) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, files)
	if err != nil {
		return err
	}
	current, known, err := provider.GetVersions(ctx)
	switch {
	case err != nil:
		return err
	case current > known:
		return fmt.Errorf("a newer ocrun wrote it (format %d, and this one knows %d): upgrade ocrun", current, known)
	case current < known:
		_, err = provider.Up(ctx)
	}
	return err
}

// Close closes the store.
func (s *Store) Close() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return errors.Join(s.db.close(), s.writer.close())
}

// Write runs change in a transaction. What it commits survives the death of
// this process, and the store stays whole through a power cut.
func (s *Store) Write(change func(*Tx) error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.explain(s.write(change))
}

// WriteDurably is Write for what must survive a power cut too.
func (s *Store) WriteDurably(change func(*Tx) error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	// SQLite applies this pragma as it is prepared, so it cannot be cached.
	if _, err := s.writer.pool.Exec(`PRAGMA synchronous = full`); err != nil {
		return s.explain(err)
	}
	defer func() { _, _ = s.writer.pool.Exec(`PRAGMA synchronous = normal`) }() // staying at full is only slower
	return s.explain(s.write(change))
}

func (s *Store) write(change func(*Tx) error) error {
	if err := s.writer.exec(`BEGIN IMMEDIATE`); err != nil {
		return err
	}
	tx := &Tx{Reader: Reader{s.writer}}
	err := change(tx)
	if err == nil {
		err = s.writer.exec(`COMMIT`)
	}
	if err != nil {
		_ = s.writer.exec(`ROLLBACK`) // after an I/O error, SQLite has already rolled back
		return err
	}
	for _, observe := range s.observers {
		for _, event := range tx.events {
			observe(event)
		}
	}
	s.bells.ring(tx.logged, tx.changed)
	return nil
}

func (s *Store) explain(err error) error {
	if errors.Is(err, sqlite3.FULL) || errors.Is(err, sqlite3.IOERR) {
		return fmt.Errorf("cannot write to %s: the disk is full or failing (%w): free some space; what was stored is intact", s.path, err)
	}
	return err
}
