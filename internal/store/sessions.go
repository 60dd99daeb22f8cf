package store

import (
	"cmp"
	"encoding/json"
	"iter"
	"math"
	"time"

	"github.com/ocrun/ocrun"
)

// Session returns a session by its whole id.
func (r Reader) Session(id string) (ocrun.Session, error) {
	return one(r.db, document[ocrun.Session], `SELECT summary FROM sessions WHERE id = ?`, id)
}

// Summaries yields the newest so many sessions, or all of them for 0, as the
// JSON in which they are stored.
func (r Reader) Summaries(limit int) iter.Seq2[string, error] {
	type row struct {
		ordinal int64
		summary string
	}
	fields := func(found *row) []any { return []any{&found.ordinal, &found.summary} }
	return func(yield func(string, error) bool) {
		before, left := int64(math.MaxInt64), cmp.Or(limit, math.MaxInt)
		pages(func(found row, err error) bool { return yield(found.summary, err) }, func(last *row) ([]row, error) {
			if last != nil {
				before, left = last.ordinal, left-pageRows
			}
			return all(r.db, fields, `SELECT ordinal, summary FROM sessions WHERE ordinal < ? ORDER BY ordinal DESC LIMIT ?`, before, min(left, pageRows))
		})
	}
}

// Sessions returns the newest so many sessions, or all of them for 0.
func (r Reader) Sessions(limit int) ([]ocrun.Session, error) {
	count, err := one(r.db, plain[int], `SELECT count(*) FROM sessions`)
	if err != nil {
		return nil, err
	}
	sessions := make([]ocrun.Session, 0, min(count, cmp.Or(limit, count)))
	for summary, err := range r.Summaries(limit) {
		if sessions = append(sessions, ocrun.Session{}); err == nil {
			err = asJSON{&sessions[len(sessions)-1]}.Scan(summary)
		}
		if err != nil {
			return nil, err
		}
	}
	return sessions, nil
}

// SessionsIn returns the sessions that are in a state, the oldest first.
func (r Reader) SessionsIn(state ocrun.State) ([]ocrun.Session, error) {
	return all(r.db, document[ocrun.Session], `SELECT summary FROM sessions WHERE state = ? ORDER BY ordinal`, string(state))
}

// Children returns the sessions that a session's agent created, the oldest first.
func (r Reader) Children(id string) ([]ocrun.Session, error) {
	return all(r.db, document[ocrun.Session], `SELECT summary FROM sessions WHERE parent = ? ORDER BY ordinal`, id)
}

// Descendants returns the ids of the sessions that a session's agent created,
// and theirs in turn, parents first.
func (r Reader) Descendants(id string) ([]string, error) {
	return all(r.db, plain[string], `WITH RECURSIVE below(id) AS (
		SELECT id FROM sessions WHERE parent = ?1
		UNION SELECT sessions.id FROM below JOIN sessions ON parent = below.id) SELECT id FROM below`, id)
}

// Matching returns a few ids that start with prefix.
func (r Reader) Matching(prefix string) ([]string, error) {
	return all(r.db, plain[string], `SELECT id FROM sessions WHERE id >= ?1 AND id < ?1 || '~' ORDER BY id LIMIT 5`, prefix)
}

// Newest returns the id of the newest session that was started in a directory.
func (r Reader) Newest(project string) (string, error) {
	return one(r.db, plain[string], `SELECT id FROM sessions WHERE project = ? AND parent = '' ORDER BY ordinal DESC LIMIT 1`, project)
}

// Spec decodes what was fixed when a session started into spec.
func (r Reader) Spec(id string, spec any) error {
	text, err := one(r.db, plain[string], `SELECT spec FROM specs WHERE session = ?`, id)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(text), spec) // it holds a policy, so by the decoder that matches its encoder
}

// AddSession stores a new session.
func (tx *Tx) AddSession(session ocrun.Session, spec any) error {
	tx.changed = append(tx.changed, session.ID)
	err := tx.db.exec(`INSERT INTO sessions (id, project, parent, state, summary) VALUES (?, ?, ?, ?, ?)`,
		session.ID, session.Project, session.Parent, string(session.State), asJSON{session})
	if err != nil {
		return err
	}
	return tx.SetSpec(session.ID, spec)
}

// SetSpec replaces a session's spec.
func (tx *Tx) SetSpec(id string, spec any) error {
	return tx.db.exec(`INSERT INTO specs VALUES (?, ?) ON CONFLICT DO UPDATE SET spec = excluded.spec`, id, asJSON{spec})
}

// Update changes a session, and logs any change of its state or liveness.
func (tx *Tx) Update(id string, change func(*ocrun.Session)) (ocrun.Session, error) {
	session, err := tx.Session(id)
	if err != nil {
		return session, err
	}
	before := session
	change(&session)
	session.Updated = time.Now()
	tx.changed = append(tx.changed, id)
	err = tx.db.exec(`UPDATE sessions SET state = ?, summary = ? WHERE id = ?`, string(session.State), asJSON{session}, id)
	if err == nil && (session.State != before.State || session.Liveness != before.Liveness) {
		_, err = tx.Log(ocrun.Event{Session: id, Type: ocrun.EventState, State: session.State, Liveness: session.Liveness})
	}
	return session, err
}

// RemoveSession removes a session with its messages, turns and events.
func (tx *Tx) RemoveSession(id string) error {
	tx.changed = append(tx.changed, id)
	return tx.db.exec(`DELETE FROM sessions WHERE id = ?`, id)
}
