package store

import (
	"context"
	"time"
)

// Prune removes the audit entries from before a time whose sessions have been
// closed. It works in short transactions, so that no turn waits for it.
func (s *Store) Prune(ctx context.Context, before time.Time) (removed int, err error) {
	for after := int64(0); ctx.Err() == nil; {
		// Ids rise with time, so the first entry that is recent ends the search.
		old, err := all(s.db, plain[int64], `SELECT id FROM (SELECT id, time FROM audit WHERE id > ? ORDER BY id LIMIT ?) WHERE time < ?`,
			after, pageRows, asMillis{&before})
		if err != nil || len(old) == 0 {
			return removed, err
		}
		last := old[len(old)-1]
		err = s.Write(func(tx *Tx) error {
			gone, err := all(tx.db, plain[int], `DELETE FROM audit WHERE id > ? AND id <= ? AND +time < ?
				AND session NOT IN (SELECT id FROM sessions) RETURNING 1`, after, last, asMillis{&before})
			removed += len(gone)
			return err
		})
		if after = last; err != nil {
			return removed, err
		}
	}
	return removed, nil
}
