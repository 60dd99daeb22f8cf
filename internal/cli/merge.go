package cli

import (
	"context"

	"github.com/spf13/cobra"
)

func newMergeCommand(a *app) *cobra.Command {
	return a.onSession(&cobra.Command{
		Use:   "merge ID",
		Short: "Merge a session's worktree into your branch",
		Long: `Merge a session's worktree, uncommitted edits included, into the branch that is
checked out in its project. On a conflict or a dirty target nothing changes.`,
		Example: "  ocrun diff last && ocrun merge last",
	}, func(ctx context.Context, id string) error {
		merged, err := a.client.Merge(ctx, id)
		if err != nil {
			return err
		}
		if merged.UpToDate {
			return a.confirm(merged, "Nothing to merge: %s has all of %s.", merged.Into, merged.Branch)
		}
		return a.confirm(merged, "Merged %s into %s, now at %.12s.", merged.Branch, merged.Into, merged.Commit)
	})
}
