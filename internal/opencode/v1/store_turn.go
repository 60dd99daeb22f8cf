package v1

import (
	"context"
	"database/sql"
	"slices"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/opencode"
)

func (st store) Turn(ctx context.Context, session, message string) (turn opencode.TurnRecord, err error) {
	err = st.ViewSession(ctx, session, func(s opencode.Snapshot) error {
		var created, row int64
		found, err := s.Row(`SELECT time_created, rowid,
				EXISTS (SELECT 1 FROM part WHERE message_id = ?1 AND data ->> 'type' IN ('text', 'subtask'))
			FROM message WHERE id = ?1 AND session_id = ?2`, []any{message, session}, &created, &row, &turn.Stored)
		if !found {
			return err
		}
		if err := readTurn(s, session, created, row, &turn); err != nil {
			return err
		}
		return s.Calls(`WITH RECURSIVE below(id) AS (
				SELECT id FROM session WHERE parent_id = ?1
				UNION SELECT session.id FROM below JOIN session ON parent_id = below.id)
			SELECT CAST(m.data AS BLOB) FROM below CROSS JOIN message m ON m.session_id = below.id AND m.time_created >= ?2`,
			session, created, skimCall, turn.Count)
	})
	return turn, err
}

// readTurn goes through a session's messages from one row on. A caller's ids do
// not sort, so within a millisecond it is the rows' order that counts.
func readTurn(s opencode.Snapshot, session string, created, row int64, turn *opencode.TurnRecord) error {
	var (
		id, lastID string
		data       sql.RawBytes
		users      []string
		last       messageRecord
		// answers are the latest calls that have one parent, which is asked.
		answers []string
		asked   string
	)
	err := s.Each(`SELECT id, CAST(data AS BLOB) FROM message WHERE session_id = ? AND time_created >= ? AND +rowid >= ? ORDER BY time_created, rowid`,
		[]any{session, created, row}, []any{&id, &data}, func() error {
			r, err := decodeMessage(id, data)
			switch {
			case err != nil:
				return err
			case r.Role == ocrun.RoleUser:
				users = append(users, id)
				return nil
			}
			turn.Count(r.call())
			// A step that was already starting when the message came has not seen it.
			turn.Shown = turn.Shown || slices.Contains(users, r.ParentID)
			if last, lastID = r, id; !r.Summary {
				if r.ParentID != asked {
					answers, asked = nil, r.ParentID
				}
				answers = append(answers, id)
			}
			return nil
		})
	turn.Pending = len(users) > 0 && last.ParentID != users[len(users)-1]
	if err != nil || lastID == "" {
		return err
	}

	info := last.info(session, lastID)
	turn.Failure, turn.Aborted = info.Error, info.Aborted
	// OpenCode's loop goes on after these, and after any step that called a tool.
	goesOn := last.Finish == "" || last.Finish == "tool-calls" || last.Finish == "unknown"
	for _, id := range slices.Backward(answers) {
		answer, _, err := load(s, session, id, false)
		if err != nil {
			return err
		}
		if !opencode.FailedInSilence(*answer) {
			turn.Text, turn.Truncated = answer.Text(), answer.Info.Finish == "length"
			break
		}
	}
	if !goesOn {
		goesOn, err = s.Row(`SELECT 1 FROM part WHERE
			message_id = ?1 AND data ->> 'type' = 'tool' AND data ->> '$.metadata.providerExecuted' IS NOT 1 AND data ->> '$.state.metadata.interrupted' IS NOT 1
			OR message_id = ?2 AND data ->> 'type' = 'compaction' AND data ->> 'auto'`, []any{lastID, last.ParentID}, new(int))
	}
	turn.Finished = !info.Completed.IsZero() && (turn.Failure != nil || turn.Aborted || !goesOn)
	return err
}
