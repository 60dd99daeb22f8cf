package cli

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ocrun/ocrun"
)

func newCostCommand(a *app) *cobra.Command {
	var q ocrun.CostQuery
	var asCSV bool
	cmd := &cobra.Command{
		Use:   "cost",
		Short: "Show what agents have cost",
		Long: `Show what agents have cost, closed sessions and sub-agents included. History
that a fork inherited counts once. A model without a price has an unknown cost,
which is never shown as nothing.`,
		Example: `  ocrun cost --by day --since 30d
  ocrun cost --all --by model
  ocrun cost --by project --csv > cost.csv`,
		Args: takes,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.json && asCSV {
				return ocrun.ErrRefused.Errorf("give --json or --csv, not both")
			}
			report, err := a.client.Cost(cmd.Context(), q)
			if err != nil {
				return err
			}
			for _, gap := range report.Missing {
				a.warn(gap)
			}
			if asCSV {
				return a.costCSV(report)
			}
			return a.report(report, func() { a.costTable(report) })
		},
	}
	flags := cmd.Flags()
	choiceFlag(cmd, (*string)(&q.By), "by", "Group by `WHAT`: session (default), day, model, project or account", ocrun.Groupings()...)
	flags.Var(sinceFlag(&q.Since), "since", "Only since a date or time, or within a duration such as 7d")
	flags.BoolVarP(&q.All, "all", "a", false, "Include the conversations that ocrun did not start")
	flags.BoolVar(&asCSV, "csv", false, "Print CSV")
	return cmd
}

func (a *app) costTable(report ocrun.CostReport) {
	var dearest float64
	for _, row := range report.Rows {
		dearest = max(dearest, *cmp.Or(row.CostUSD, new(0.0)))
	}
	t := newTable(a.stdout, strings.ToUpper(string(report.By)), "COST", "STEPS", "TOKENS", "ENGAGED")
	if a.stdout.terminal {
		t.header = append(t.header, "")
	}
	if report.By == ocrun.BySession {
		t.header = append(t.header, "TITLE")
	}
	add := func(key cell, usd *float64, used ocrun.Consumption, chart, title string) {
		cells := []cell{
			key,
			{text: knownCost(usd, used.Unpriced)},
			{text: strconv.Itoa(used.Steps)},
			{text: a.stdout.quantity(used.Tokens.Input + used.Tokens.Output + used.Tokens.Reasoning + used.Tokens.CacheRead + used.Tokens.CacheWrite)},
			{text: span(time.Duration(used.EngagedMS) * time.Millisecond)},
		}
		if a.stdout.terminal {
			cells = append(cells, cell{chart, green})
		}
		t.add(append(cells, cell{text: title})[:len(t.header)]...)
	}
	for _, row := range report.Rows {
		key := cmp.Or(row.Key, "unknown")
		if a.stdout.terminal { // the bare id names it too, in half the width
			key = strings.TrimPrefix(key, ocrun.LocatorPrefix)
		}
		add(cell{key, cyan}, row.CostUSD, row.Consumption, bar(row.CostUSD, dearest), row.Title)
	}
	if len(report.Rows) > 0 {
		add(cell{"total", bold}, report.TotalUSD, report.Consumption, "", "")
	}
	a.printTable(t, "Nothing has been spent. With --all, your own OpenCode's sessions count too.")
	if report.Unpriced > 0 {
		a.note("The cost of %s is unknown: OpenCode has no price for the model, or the call was cut short.", count(report.Unpriced, "step"))
	}
}

// knownCost marks a sum that leaves out calls of unknown cost.
func knownCost(usd *float64, unpriced int) string {
	switch {
	case usd == nil:
		return "unknown"
	case unpriced > 0:
		return dollars(usd) + "+"
	default:
		return dollars(usd)
	}
}

// quantity rounds a large count on a terminal.
func (s *stream) quantity(n int64) string {
	switch {
	case !s.terminal || n < 1e4:
		return strconv.FormatInt(n, 10)
	case n < 1e6:
		return fmt.Sprintf("%.0fk", float64(n)/1e3)
	case n < 1e9:
		return fmt.Sprintf("%.1fM", float64(n)/1e6)
	default:
		return fmt.Sprintf("%.1fB", float64(n)/1e9)
	}
}

// bar draws a cost to scale, in eighths of a column. It is no wider than a
// table's narrowest column, so it is never cut.
func bar(usd *float64, dearest float64) string {
	const columns = 8
	if usd == nil || *usd <= 0 {
		return ""
	}
	eighths := max(int(math.Round(*usd/dearest*columns*8)), 1)
	return strings.Repeat("█", eighths/8) + []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
}

func (a *app) costCSV(report ocrun.CostReport) error {
	records := [][]string{{
		string(report.By), "title", "cost_usd", "steps", "unpriced_steps",
		"input_tokens", "output_tokens", "reasoning_tokens", "cache_read_tokens", "cache_write_tokens", "engaged_ms",
	}}
	for _, row := range report.Rows {
		record := []string{textCell(row.Key), textCell(row.Title), ""}
		if row.CostUSD != nil {
			record[2] = strconv.FormatFloat(*row.CostUSD, 'f', -1, 64)
		}
		used := row.Tokens
		for _, n := range []int64{int64(row.Steps), int64(row.Unpriced), used.Input, used.Output, used.Reasoning, used.CacheRead, used.CacheWrite, row.EngagedMS} {
			record = append(record, strconv.FormatInt(n, 10))
		}
		records = append(records, record)
	}
	return csv.NewWriter(a.stdout).WriteAll(records)
}
