package cli

import (
	"fmt"
	"iter"
	"path/filepath"
	"strings"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/termtext"
)

// dollars shows a cost. One that is not known is never shown as nothing.
func dollars(usd *float64) string {
	switch {
	case usd == nil:
		return "-"
	case *usd > 0 && *usd < 1:
		return fmt.Sprintf("$%.4f", *usd)
	default:
		return fmt.Sprintf("$%.2f", *usd)
	}
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// span shows a duration as precisely as a person cares.
func span(d time.Duration) string {
	switch {
	case d >= 48*time.Hour:
		return fmt.Sprintf("%dd", int(d.Hours()/24))
	case d >= time.Hour:
		return fmt.Sprintf("%dh%02dm", int(d.Hours()), int(d.Minutes())%60)
	case d >= time.Minute:
		return fmt.Sprintf("%dm%02ds", int(d.Minutes()), int(d.Seconds())%60)
	default:
		return fmt.Sprintf("%ds", max(int(d.Round(time.Second).Seconds()), 0))
	}
}

// when shows a time relative to now on a terminal, and in RFC 3339 elsewhere.
func (s *stream) when(t time.Time) string {
	switch {
	case t.IsZero():
		return ""
	case !s.terminal:
		return t.Format(time.RFC3339)
	case time.Until(t) > 0:
		return "in " + span(time.Until(t))
	default:
		return span(time.Since(t)) + " ago"
	}
}

// joined puts a separator between those parts that are not empty.
func joined(separator string, parts ...string) string {
	var text string
	for _, part := range parts {
		if text != "" && part != "" {
			text += separator
		}
		text += part
	}
	return text
}

func usageText(usage ocrun.Usage) string {
	var steps, cost string
	if usage.Steps != nil {
		steps = count(*usage.Steps, "step")
	}
	if usage.CostUSD != nil {
		cost = dollars(usage.CostUSD)
	}
	return joined(" · ", steps, cost)
}

func declarationText(d *ocrun.Declaration) string {
	if d == nil {
		return ""
	}
	return joined(": ", joined(", proposes ", string(d.Intent), d.Propose), d.Note)
}

// status colours one of the words that say how things stand.
func status[Word ~string](word Word) cell {
	switch word {
	case "ok", "allow", "running":
		return cell{string(word), green}
	case "failed", "fail", "error", "deny":
		return cell{string(word), red}
	case "blocked", "limit", "interrupted", "asking", "awaiting", "ask", "warn", "unknown":
		return cell{string(word), yellow}
	default:
		return cell{string(word), plain}
	}
}

// patch colours a unified diff and makes it safe, with indent before each line.
func (s *stream) patch(diff, indent string) string {
	var painted strings.Builder
	for line := range strings.Lines(termtext.Clean(diff)) {
		with := plain
		switch {
		case strings.HasPrefix(line, "diff "), strings.HasPrefix(line, "+++ "), strings.HasPrefix(line, "--- "):
			with = bold
		case strings.HasPrefix(line, "@@"):
			with = cyan
		case strings.HasPrefix(line, "+"):
			with = green
		case strings.HasPrefix(line, "-"):
			with = red
		}
		painted.WriteString(indent + s.paint(with, strings.TrimSuffix(line, "\n")) + "\n")
	}
	return painted.String()
}

// place shows a directory by its name on a terminal, and whole elsewhere.
func (s *stream) place(dir string) string {
	if s.terminal && dir != "" {
		return filepath.Base(dir)
	}
	return dir
}

// printJSONArray prints JSON values as they come, one a line. It leaves the array
// open after a failure, so that no reader takes a part for the whole.
func (a *app) printJSONArray(values iter.Seq2[[]byte, error]) error {
	out := a.stdout.buffered()
	before, end := "[\n", "[]\n"
	for value, err := range values {
		if err == nil {
			_, _ = out.WriteString(before) // a bufio.Writer keeps its first error
			_, err = out.Write(termtext.JSON(value))
		}
		if err != nil {
			return err
		}
		before, end = ",\n", "\n]\n"
	}
	_, _ = out.WriteString(end)
	return out.Flush()
}
