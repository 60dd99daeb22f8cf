package cli

import (
	"context"

	"github.com/spf13/cobra"
)

func newRewindCommand(a *app) *cobra.Command {
	const beforeLast = -1
	to, force := beforeLast, false
	cmd := a.onSession(&cobra.Command{
		Use:   "rewind ID",
		Short: "Take a session's conversation and files back to an earlier turn",
		Long: `Take a session's conversation and files back to the end of an earlier turn.
Without --to, the last turn is undone. "ocrun show" lists the turns.`,
		Example: "  ocrun rewind last\n  ocrun rewind last --to 2",
	}, func(ctx context.Context, id string) error {
		rewound, err := a.client.Rewind(ctx, id, to, force)
		if err != nil {
			return err
		}
		for _, note := range rewound.Notes {
			a.warn(note)
		}
		return a.confirm(rewound, "Rewound to turn %d, and restored %s.", rewound.Turns, count(len(rewound.Restored), "file"))
	})
	cmd.Flags().Var(countFlag(func(n int) { to = n }), "to", "Go back to the end of `TURN`; 0 is the start")
	cmd.Flags().BoolVar(&force, "force", false, "Overwrite your own later edits")
	return cmd
}
