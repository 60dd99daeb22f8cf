package v2

import (
	"context"
	"math"
	"time"

	"github.com/ocrun/ocrun/internal/opencode"
)

func (st store) Turn(ctx context.Context, session, message string) (turn opencode.TurnRecord, err error) {
	err = st.ViewSession(ctx, session, func(s opencode.Snapshot) error {
		message, err := storedID(s, session, message)
		if err != nil {
			return err
		}
		args := []any{message, session}
		var seq, created int64
		found, err := s.Row(`SELECT seq, time_created, EXISTS (SELECT 1 FROM session_inbox WHERE session_id = ?2 AND type = 'user')
			FROM session_message WHERE id = ?1 AND session_id = ?2`, args, &seq, &created, &turn.Pending)
		if err != nil {
			return err
		}
		if !found {
			turn.Stored, err = s.Row(`SELECT 1 FROM session_inbox WHERE id = ? AND session_id = ?`, args, new(int))
			turn.Pending = turn.Stored
			return err
		}
		turn.Stored = true
		if err := readTurn(s, session, seq, &turn); err != nil {
			return err
		}
		return s.Calls(`WITH RECURSIVE below(id) AS (
				SELECT id FROM session_v2 WHERE parent_id = ?1
				UNION SELECT session_v2.id FROM below JOIN session_v2 ON parent_id = below.id)
			SELECT CAST(m.data AS BLOB) FROM below CROSS JOIN session_message m
			ON m.session_id = below.id AND m.time_created >= ?2 AND +m.type IN ('assistant', 'compaction')`,
			session, created, skimCall, turn.Count)
	})
	return turn, err
}

// readTurn goes back from the end of a session to the row at seq.
func readTurn(s opencode.Snapshot, session string, seq int64, turn *opencode.TurnRecord) error {
	var answer opencode.Answer
	answering, atEnd := true, true
	err := eachRow(s, session, seq-1, math.MaxInt64, true, func(r row) error {
		record, err := r.decode()
		if err != nil {
			return err
		}
		if record.isCall() {
			turn.Count(record.call())
		}
		switch r.kind {
		case "idle":
			if atEnd {
				turn.Finished = true
				turn.Failure, turn.Aborted = Errors.At(record.Error, time.UnixMilli(record.Time.Created))
				turn.Aborted = turn.Aborted || record.Outcome == "interrupted"
				if record.Outcome == "failed" && turn.Failure == nil && !turn.Aborted {
					turn.Failure = opencode.ProviderError{}.TurnError()
				}
			}
		case "assistant":
			turn.Shown = true
			if atEnd { // an execution that a shutdown interrupts gets no idle row
				_, turn.Aborted = Errors.At(record.Error, time.Time{})
			}
		case "user":
			turn.Pending = turn.Pending || !turn.Shown
		case "synthetic", "compaction":
		default:
			return nil
		}
		atEnd = false
		if answering && r.kind != "idle" {
			answering = answer.Add(*record.message())
		}
		return nil
	})
	turn.Text, turn.Truncated = answer.Text(), answer.Truncated()
	return err
}
