package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/termtext"
)

// turnOptions is what run and send have in common.
type turnOptions struct {
	prompt                *ocrun.Prompt
	files                 []string
	schema                string
	detach, quiet, stream bool
}

func (o *turnOptions) addFlags(cmd *cobra.Command, prompt *ocrun.Prompt) {
	o.prompt = prompt
	flags := cmd.Flags()
	flags.BoolVarP(&o.detach, "detach", "d", false, "Print the session's id once the message is stored, and return")
	flags.BoolVarP(&o.quiet, "quiet", "q", false, "Show no progress")
	flags.BoolVar(&o.stream, "stream", false, "Print the turn's events as JSON, one a line")
	flags.StringArrayVarP(&o.files, "file", "f", nil, "Attach `FILE`; repeatable. \"-\" waits for stdin")
	flags.StringVar(&o.schema, "schema", "", "Make the answer fit the JSON Schema in `FILE`")
	flags.StringVar(&prompt.Command, "command", "", "Expand the slash command `NAME`, with PROMPT as its arguments")
	flags.StringVar(&prompt.Key, "key", "", "Make a repeat with the same `KEY` return the first result")
	flags.Var(costLimit(&prompt.MaxCostUSD), "max-cost", "End the turn at this cost (default no cap)")
	flags.Var(countLimit(&prompt.MaxSteps), "max-steps", "End the turn after so many model calls (default 1000)")
	flags.Var(timeLimit(&prompt.Timeout), "timeout", "End the turn after this long (default 2h)")
	flags.Var(timeLimit(&prompt.IdleTimeout), "idle-timeout", "End the turn when the model is silent this long (default 10m)")
	excludes(cmd, "detach", "stream")
}

// takeTurn submits a message and, unless it is detached, sees its turn through.
func (a *app) takeTurn(ctx context.Context, opts *turnOptions, submit func() (ocrun.Receipt, error)) error {
	opts.prompt.Attached = !opts.detach
	view := newProgress(a.stderr, "starting", opts.quiet || opts.stream || opts.detach)
	defer view.close()
	receipt, err := submit()
	if err != nil {
		return err
	}
	view.warn(receipt.Warnings...)
	if receipt.Attend {
		release := view.hold()
		receipt, err = a.attend(ctx, receipt)
		if release(); err != nil {
			return err
		}
	}
	if opts.detach || receipt.Message == "" {
		return a.report(receipt, func() { a.stdout.println(termtext.Line(receipt.Session)) })
	}

	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	defer context.AfterFunc(ctx, view.interrupting)()
	inbox := newInbox(a, view, a.stderr.terminal && !opts.stream)
	result, err := a.client.Watch(ctx, receipt, func(event ocrun.Event) {
		if opts.stream && a.printJSONLine(event) != nil {
			interrupt() // the reader is gone, and only -d outlives its caller
		}
		inbox.observe(ctx, event)
		view.observe(event)
	})
	inbox.close()
	if err != nil {
		return fmt.Errorf("%w\n`ocrun wait %s` tells how the turn ended", err, receipt.Session)
	}
	return a.conclude(opts, view, result)
}

// conclude reports a turn's Result.
func (a *app) conclude(opts *turnOptions, view *progress, result ocrun.Result) (err error) {
	view.warn(result.Warnings...)
	view.close()

	switch {
	case opts.stream:
	case a.json:
		err = a.printJSON(result)
	case a.stdout.terminal && a.stdout.sameFile(a.stderr) && view.endedWith(answer(result)):
	default:
		a.stdout.document(answer(result))
	}
	summed := a.stderr.terminal && !opts.quiet
	if summed {
		a.stderr.println("\n" + a.stderr.summary(result))
	}
	if !summed || result.Error != nil {
		a.explain("", result)
	}
	return errors.Join(err, exitWith(result.Outcome.ExitCode()))
}

// answer is what a script wants of a Result. With a schema that is the JSON
// alone, which the model's text may have wrapped in a code fence.
func answer(result ocrun.Result) string {
	if len(result.Structured) > 0 {
		return string(result.Structured)
	}
	return result.Text
}

// explain says why a turn did not end well. -q does not silence it.
func (a *app) explain(session string, result ocrun.Result) {
	if result.Outcome == ocrun.OutcomeOK {
		return
	}
	why := joined(": ", session, string(result.Outcome))
	if failure := result.Error; failure != nil {
		why += "/" + failure.Error()
		if !failure.ResetAt.IsZero() {
			why += " (resets at " + failure.ResetAt.Local().Format(time.RFC3339) + ")"
		}
	}
	if a.stdout.midLine && a.stdout.sameFile(a.stderr) {
		a.stderr.println("") // a log has both streams, and the answer left its line open
	}
	a.stderr.println(a.stderr.paint(status(result.Outcome).style, "ocrun:") + " " + termtext.Clean(why))
}

// summary is a Result on one line.
func (s *stream) summary(result ocrun.Result) string {
	mark, denied := "✗ ", ""
	if result.Outcome == ocrun.OutcomeOK {
		mark = "✓ "
	}
	if len(result.Denied) > 0 {
		denied = fmt.Sprintf("%d denied", len(result.Denied))
	}
	elapsed := time.Duration(result.DurationMS) * time.Millisecond
	took := span(elapsed)
	if elapsed < 10*time.Second {
		took = fmt.Sprintf("%.1fs", elapsed.Seconds())
	}
	var delegated string
	if result.DelegatedUSD > 0 {
		delegated = dollars(&result.DelegatedUSD) + " delegated"
	}
	facts := joined(" · ", took, usageText(result.Usage), delegated, denied, "session "+result.Session, result.Branch)
	return s.paint(status(result.Outcome).style, mark+termtext.Line(string(result.Outcome))) + s.paint(dim, " · "+termtext.Line(facts))
}
