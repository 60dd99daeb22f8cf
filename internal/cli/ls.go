package cli

import (
	"cmp"
	"iter"

	fastjson "github.com/segmentio/encoding/json"
	"github.com/spf13/cobra"

	"github.com/ocrun/ocrun"
)

func newListCommand(a *app) *cobra.Command {
	var opts ocrun.ListOptions
	cmd := &cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List sessions, the newest first",
		Example: `  ocrun ls
  ocrun ls --json | jq -r '.[] | select(.state == "asking") | .id'`,
		Args: takes,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case !a.json:
				return a.sessionTable(a.client.SessionsJSON(cmd.Context(), opts))
			case !a.stdout.terminal:
				return a.printJSONArray(a.client.SessionsJSON(cmd.Context(), opts))
			}
			sessions, err := a.client.Sessions(cmd.Context(), opts)
			if err != nil {
				return err
			}
			return a.printJSON(sessions)
		},
	}
	cmd.Flags().BoolVarP(&opts.All, "all", "a", false, "Include the conversations that ocrun did not start")
	cmd.Flags().BoolVar(&opts.Fleet, "fleet", false, "Include the sessions on other nodes")
	cmd.Flags().VarP(countLimit(&opts.Limit), "limit", "n", "List only the newest so many")
	return cmd
}

func (a *app) sessionTable(sessions iter.Seq2[[]byte, error]) error {
	t := newTable(a.stdout, "ID", "STATE", "LIVENESS", "COST", "UPDATED", "PROJECT", "TITLE")
	var s ocrun.Session
	for data, err := range sessions {
		if s = (ocrun.Session{}); err == nil {
			err = fastjson.Unmarshal(data, &s)
		}
		if err != nil {
			return err
		}
		t.add(
			cell{cmp.Or(s.ID, s.NativeID), cyan},
			status(s.State),
			status(s.Liveness),
			cell{text: dollars(s.CostUSD)},
			cell{a.stdout.when(s.Updated), dim},
			cell{text: joined(":", s.Node, a.stdout.place(cmp.Or(s.Project, s.Directory)))},
			cell{text: joined(" · ", declarationText(s.Declaration), s.Title)},
		)
	}
	a.printTable(t, `No sessions. Start one with: ocrun run "..."`)
	return nil
}
