package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/termtext"
)

func newSearchCommand(a *app) *cobra.Command {
	var q ocrun.SearchQuery
	cmd := &cobra.Command{
		Use:   "search TEXT",
		Short: "Find text in conversations",
		Long: `Find text, literally and in any case, in what was said and in tools' arguments
and output. Sub-agents are included, and the most recently used session is first.`,
		Example: `  ocrun search "connection refused"
  ocrun search --all --since 7d go.mod`,
		Args: takes,
		RunE: func(cmd *cobra.Command, args []string) error {
			q.Text = args[0]
			found, err := a.client.Search(cmd.Context(), q)
			if err != nil {
				return err
			}
			if found.More {
				defer a.note("There are more matches: raise --limit, or narrow the search.")
			}
			return a.report(found.Matches, func() { a.printMatches(found.Matches, q) })
		},
	}
	flags := cmd.Flags()
	flags.BoolVarP(&q.All, "all", "a", false, "Include the conversations that ocrun did not start")
	flags.StringVar(&q.Session, "session", "", "Search only the session `ID`")
	completeFlag(cmd, "session", a.complete(a.sessionIDs))
	flags.Var(sinceFlag(&q.Since), "since", "Only messages since a date or time, or within a duration such as 7d")
	flags.VarP(countLimit(&q.Limit), "limit", "n", "Show at most so many matches (default 50)")
	flags.Var(countLimit(&q.Context), "context", "Show so many bytes on each side of a match (default 80)")
	return cmd
}

func (a *app) printMatches(matches []ocrun.Match, q ocrun.SearchQuery) {
	out := a.stdout
	switch {
	case len(matches) > 0:
	case q.All || q.Session != "":
		a.note("No matches.")
	default:
		a.note("No matches in ocrun's sessions. With --all, your own OpenCode's are searched too.")
	}
	piped := newTable(out)
	defer piped.print()
	for i, m := range matches {
		where := cmp.Or(m.Tool, string(m.Role))
		if m.Subagent != "" {
			where = "sub-agent " + where
		}
		if !out.terminal {
			piped.add(cell{text: m.Session}, cell{text: m.Message}, cell{text: where}, cell{text: m.Before + m.Text + m.After})
			continue
		}
		if i == 0 || matches[i-1].Session != m.Session {
			if i > 0 {
				out.println("")
			}
			out.println(out.paint(cyan, termtext.Line(m.Session)) + "  " + out.paint(bold, termtext.Line(m.Title)))
		}
		out.println("  " + out.paint(dim, termtext.Line(out.when(m.Time)+" · "+where)) + "  " +
			unfold(m.Before) + out.paint(yellow, unfold(m.Text)) + unfold(m.After))
	}
}

// unfold is [termtext.Line] for a piece of a line, whose outer spaces count.
func unfold(text string) string {
	line := termtext.Line("|" + text + "|")
	return line[1 : len(line)-1]
}
