package v1

import (
	"context"

	"github.com/ocrun/ocrun/internal/opencode"
)

func (st store) SavedOutput(ctx context.Context, session, path string) (saved bool, err error) {
	err = st.ViewSession(ctx, session, func(s opencode.Snapshot) (err error) {
		saved, err = s.Row(`WITH RECURSIVE tree(id) AS (
				SELECT ?1 UNION SELECT session.id FROM tree JOIN session ON parent_id = tree.id)
			SELECT 1 FROM tree CROSS JOIN part ON part.session_id = tree.id WHERE data ->> '$.state.metadata.outputPath' = ?2`,
			[]any{session, path}, new(int))
		return err
	})
	return saved, err
}
