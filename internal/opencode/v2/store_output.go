package v2

import (
	"context"
	"path/filepath"

	"github.com/ocrun/ocrun/internal/opencode"
)

// timeoutNote has the characters of what follows the output of a command that timed out.
const timeoutNote = "\nCommand exceeded timeout of 0123456789 ms. Retry with a larger timeout if the command is expected to take longer."

// SavedOutput has three cases. Most tools record the path, and a command in the
// background its id. Any other command's is only in the last words of its output,
// which are OpenCode's own if it has cut that. They are compared as bytes, since
// SQLite would end text at a NUL that the command printed.
func (st store) SavedOutput(ctx context.Context, session, path string) (saved bool, err error) {
	err = st.ViewSession(ctx, session, func(s opencode.Snapshot) (err error) {
		saved, err = s.Row(`WITH RECURSIVE tree(id) AS (
				SELECT ?1 UNION SELECT session_v2.id FROM tree JOIN session_v2 ON parent_id = tree.id)
			SELECT 1 FROM tree CROSS JOIN session_message m ON m.session_id = tree.id AND +m.type = 'assistant' AND instr(m.data, ?3),
				json_each(m.data, '$.content') call
			WHERE call.value ->> '$.state.metadata.outputPath' = ?2
				OR call.value ->> 'name' = 'shell' AND (
					(call.value ->> '$.state.metadata.shellID') || '.out' = ?3
					OR call.value ->> '$.state.metadata.truncated'
						AND substr(CAST(rtrim(call.value ->> '$.state.content[0].text', ?5) AS BLOB), -length(?4)) = ?4)`,
			[]any{session, path, filepath.Base(path), []byte("full output saved to " + path + "]"), timeoutNote}, new(int))
		return err
	})
	return saved, err
}
