package cli

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/policy"
	"github.com/ocrun/ocrun/internal/termtext"
)

type auditOptions struct {
	filter ocrun.AuditFilter
	csv    bool
}

// auditEntries are printed as they come: the audit of a year need not fit in memory.
type auditEntries = iter.Seq2[ocrun.AuditEntry, error]

func newAuditCommand(a *app) *cobra.Command {
	var opts auditOptions
	filter := &opts.filter
	cmd := &cobra.Command{
		Use:   "audit [ID]",
		Short: "List the gate's decisions",
		Long:  "List the gate's decisions, the oldest first, also those of closed sessions.\nSecrets in them are masked.",
		Example: `  ocrun audit last
  ocrun audit --verdict deny --since 7d
  ocrun audit --since 2027-01-01 --csv > audit.csv`,
		Args:              takes,
		ValidArgsFunction: a.completeFirst(a.sessionIDs),
		RunE: func(cmd *cobra.Command, args []string) error {
			filter.Session = strings.Join(args, "")
			entries := a.client.Audit(cmd.Context(), *filter)
			switch {
			case a.json && opts.csv:
				return ocrun.ErrRefused.Errorf("give --json or --csv, not both")
			case a.json:
				return a.auditJSON(entries)
			case opts.csv:
				return a.auditCSV(entries)
			default:
				return a.auditTable(entries)
			}
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&filter.Tool, "tool", "", "Only calls of the tool `NAME`")
	choiceFlag(cmd, &filter.Capability, "capability", "Only calls that need `CAPABILITY`",
		policy.ShellExec, policy.FileRead, policy.FileWrite, policy.NetFetch, policy.ConnectorCall, policy.AgentSpawn, policy.Unknown)
	choiceFlag(cmd, &filter.Verdict, "verdict", "Only calls with `VERDICT`: allow or deny", policy.Allow, policy.Deny)
	flags.Var(sinceFlag(&filter.Since), "since", "Only decisions since a date or time, or within a duration such as 7d")
	flags.Int64Var(&filter.After, "after", 0, "Only entries whose id is above `N`")
	flags.VarP(countLimit(&filter.Last), "last", "n", "Only the newest so many")
	flags.BoolVar(&opts.csv, "csv", false, "Print CSV")
	return cmd
}

func sinceFlag(into *time.Time) *parsedFlag {
	return &parsedFlag{kind: "WHEN", parse: func(text string) error {
		if d, err := parseDuration(text); err == nil {
			*into = time.Now().Add(-d)
			return nil
		}
		for _, layout := range []string{time.RFC3339, time.DateTime, time.DateOnly} {
			if t, err := time.ParseInLocation(layout, text, time.Local); err == nil {
				*into = t
				return nil
			}
		}
		return errors.New("write a duration like 90m or 7d, a date like 2027-01-31, or an RFC 3339 time")
	}}
}

func (a *app) auditJSON(entries auditEntries) error {
	return a.printJSONArray(func(yield func([]byte, error) bool) {
		var encoded bytes.Buffer
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false)
		for entry, err := range entries {
			if encoded.Reset(); err == nil {
				err = encoder.Encode(entry)
			}
			if !yield(bytes.TrimSpace(encoded.Bytes()), err) {
				return
			}
		}
	})
}

func (a *app) auditCSV(entries auditEntries) error {
	out := csv.NewWriter(a.stdout)
	_ = out.Write([]string{ // Error reports a failure
		"id", "time", "session", "subagent", "call", "tool", "capability", "summary", "arguments", "rule", "verdict", "reason", "decided_by", "ended",
	})
	for e, err := range entries {
		if err != nil {
			return err
		}
		record := []string{
			strconv.FormatInt(e.ID, 10), e.Time.Format(time.RFC3339Nano), e.Session, e.Subagent, e.Call, e.Tool, e.Capability,
			e.Summary, string(e.Arguments), e.Rule, e.Verdict, e.Reason, e.DecidedBy, e.Ended,
		}
		for i := range record {
			record[i] = textCell(record[i])
		}
		if err := out.Write(record); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

// textCell keeps a spreadsheet from running a cell as a formula.
func textCell(text string) string {
	text = termtext.Clean(text)
	if strings.IndexAny(strings.TrimSpace(text), "=+-@") == 0 {
		return "'" + text
	}
	return text
}

func (a *app) auditTable(entries auditEntries) error {
	out, t := a.stdout, newTable(a.stdout, "TIME", "SESSION", "VERDICT", "BY", "ENDED", "CALL")
	defer t.print()
	var widths []int // from the first entry, since the rows are not kept
	for e, err := range entries {
		if err != nil {
			return err
		}
		when := e.Time.Format(time.RFC3339)
		if out.terminal {
			when = e.Time.Local().Format("Jan 02 15:04:05")
		}
		if out.terminal && widths == nil {
			widths = []int{len(when), max(len(e.Session), len("SESSION")), len("VERDICT"), len("person:cli"), len("exit 127")}
			rest := out.width()
			for _, width := range widths {
				rest -= width + columnGap
			}
			widths = append(widths, max(rest, 20))
			t.write(headerRow(t.header), widths)
		}
		t.write([]cell{{when, dim}, {e.Session, cyan}, status(e.Verdict), {text: e.DecidedBy}, {text: e.Ended}, {text: joined(" ", e.Tool, e.Summary)}}, widths)
		if out.failed != nil {
			return out.failed
		}
	}
	if out.terminal && widths == nil {
		a.note("No decision matches.")
	}
	return nil
}
