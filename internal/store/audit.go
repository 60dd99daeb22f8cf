package store

import (
	"iter"
	"strings"

	"github.com/ocrun/ocrun"
)

// AddAudit stores a decision, and returns its id.
func (tx *Tx) AddAudit(e ocrun.AuditEntry) (int64, error) {
	return one(tx.db, plain[int64], `INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id`, auditFields(&e)[1:]...)
}

// EndAudit records how an allowed call ended.
func (tx *Tx) EndAudit(id int64, ended string) error {
	return tx.db.exec(`UPDATE audit SET ended = ? WHERE id = ?`, ended, id)
}

// AbortAudit records that a session's calls with no end have been cut short.
func (tx *Tx) AbortAudit(session string) error {
	return tx.db.exec(`UPDATE audit SET ended = 'aborted' WHERE session = ? AND verdict = 'allow' AND ended = ''`, session)
}

func auditFields(e *ocrun.AuditEntry) []any {
	return []any{
		&e.ID, asMillis{&e.Time}, &e.Session, &e.Subagent, &e.Call, &e.Tool, &e.Capability, &e.Verdict,
		&e.Summary, &e.Rule, &e.Reason, &e.DecidedBy, &e.Ended, asJSON{&e.Arguments},
	}
}

// Audited reports whether the audit has a session whose id starts with prefix.
func (r Reader) Audited(prefix string) (bool, error) {
	return one(r.db, plain[bool], `SELECT EXISTS (SELECT 1 FROM audit WHERE session >= ?1 AND session < ?1 || '~')`, prefix)
}

// Audit yields the entries that a filter selects, the oldest first.
func (r Reader) Audit(filter ocrun.AuditFilter) iter.Seq2[ocrun.AuditEntry, error] {
	return func(yield func(ocrun.AuditEntry, error) bool) {
		where, args, err := r.auditConditions(filter)
		var after int64
		if err == nil {
			after, err = r.auditStart(filter, where, args)
		}
		if err != nil {
			yield(ocrun.AuditEntry{}, err)
			return
		}
		pages(yield, func(last *ocrun.AuditEntry) ([]ocrun.AuditEntry, error) {
			if last != nil {
				after = last.ID
			}
			return all(r.db, auditFields, `SELECT * FROM audit WHERE `+where+` AND id > ? ORDER BY id LIMIT ?`, append(args, after, pageRows)...)
		})
	}
}

// auditStart returns the id after which a filter's entries begin, so that a
// look at recent ones does not read all the others.
func (r Reader) auditStart(filter ocrun.AuditFilter, where string, args []any) (after int64, err error) {
	if !filter.Since.IsZero() && filter.Session == "" {
		// A private daemon's entries are added late, so the earliest need not have the least id.
		after, err = one(r.db, plain[int64], `SELECT coalesce(min(+id) - 1, (SELECT max(id) FROM audit), 0) FROM audit WHERE time >= ?`, asMillis{&filter.Since})
	}
	if after = max(after, filter.After); err != nil || filter.Last == 0 {
		return after, err
	}
	skipped, err := orZero(one(r.db, plain[int64], `SELECT id FROM audit WHERE `+where+` AND id > ? ORDER BY id DESC LIMIT 1 OFFSET ?`, append(args, after, filter.Last)...))
	return max(after, skipped), err
}

func (r Reader) auditConditions(filter ocrun.AuditFilter) (where string, args []any, err error) {
	if filter.Session != "" {
		// Closed sessions are in no other table, so a prefix is resolved here.
		ids, err := all(r.db, plain[string], `SELECT DISTINCT session FROM audit WHERE session >= ?1 AND session < ?1 || '~' LIMIT 2`, filter.Session)
		if err != nil {
			return "", nil, err
		}
		if len(ids) > 1 {
			return "", nil, ocrun.ErrRefused.Errorf("%q matches several sessions, such as %s: give more of the id", filter.Session, strings.Join(ids, " and "))
		}
		if len(ids) == 1 {
			filter.Session = ids[0]
		}
	}
	// The plus keeps SQLite off the index by time, with which it would sort for each page.
	where, args = `+time >= ?`, []any{asMillis{&filter.Since}}
	for _, test := range [][2]string{
		{"session", filter.Session}, {"tool", filter.Tool}, {"capability", filter.Capability}, {"verdict", filter.Verdict},
	} {
		if test[1] != "" {
			where, args = where+` AND `+test[0]+` = ?`, append(args, test[1])
		}
	}
	return where, args, nil
}
