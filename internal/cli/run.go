package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/config"
)

type runOptions struct {
	turnOptions
	job      ocrun.Job
	noDaemon bool
}

func newRunCommand(a *app) *cobra.Command {
	var opts runOptions
	cmd := &cobra.Command{
		Use:   "run [PROMPT]",
		Short: "Start a session and wait for its turn",
		Long: `Start a session, wait for its turn, and print the answer on stdout.

The prompt is the argument, else stdin. Piped stdin is appended to the argument;
a pipe that stays silent for 3 seconds is skipped, unless "-f -" is given.

A flag that is left out takes its value from an OCRUN_* variable, the profile or
the settings. A signal interrupts the turn: only --detach outlives the caller.`,
		Example: `  ocrun run "Fix the failing test" --check "go test ./..."
  git diff | ocrun run --policy review "Review this change"
  ocrun run -d -w --max-cost 2 "Port the parser to the new API"
  ocrun run --json --schema bugs.schema.json "List the bugs" | jq .structured`,
		Args:              takes,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			job := &opts.job
			for name, off := range map[string]bool{"check": job.Check == "", "declare": !job.Declare, "retry": job.Retry == 0} {
				if off && cmd.Flags().Changed(name) {
					job.Without = append(job.Without, name)
				}
			}
			return a.run(cmd.Context(), &opts, args)
		},
	}
	job, flags := &opts.job, cmd.Flags()
	directoryFlag(cmd, &job.Directory)
	flags.BoolVarP(&job.Worktree, "worktree", "w", false, "Work in a private clone, on a branch of its own")
	flags.StringVar(&job.Base, "base", "", "Start the worktree from `REF` (default HEAD)")
	a.profileFlag(cmd, &job.Profile)
	flags.StringVar(&job.Account, "account", "", "Use the account or pool `NAME`")
	choiceFlag(cmd, (*string)(&job.Mode), "mode", "Drive OpenCode in `MODE`: server, headless or terminal",
		ocrun.ModeServer, ocrun.ModeHeadless, ocrun.ModeTerminal)
	flags.BoolVar(&job.Tmux, "tmux", false, "Show the session's turns in a tmux window")
	modelFlag(cmd, &job.Model, "Use the model `PROVIDER/MODEL`")
	flags.StringVar(&job.Variant, "variant", "", "Use the model's variant `NAME`, such as a reasoning effort")
	flags.StringVar(&job.Agent, "agent", "", "Use OpenCode's agent `NAME`")
	policyFlag(cmd, &job.Policy)
	// Zero would mean the default, where the user asks for no waiting at all.
	flags.Var(durationFlag(func(d time.Duration) { job.ApprovalTimeout = max(ocrun.Duration(d), config.AtOnce) }),
		"approval-timeout", "Deny a call that nobody approves in time (default 3m)")
	flags.StringVar(&job.Check, "check", "", "Send the agent back to work until `COMMAND` passes")
	flags.BoolVar(&job.Declare, "declare", false, "Make the agent declare why it stops")
	flags.Var(countFlag(func(n int) { job.Retry = n }), "retry", "Continue up to `N` times after a crash, an outage or a quota reset")
	flags.BoolVar(&job.Fleet, "fleet", false, "Put the job on the fleet's queue")
	flags.StringArrayVar(&job.Labels, "label", nil, "With --fleet, require a node that has `LABEL`; repeatable")
	flags.BoolVar(&opts.noDaemon, "no-daemon", false, "Leave nothing running, and ask nobody, as in CI")
	opts.addFlags(cmd, &job.Prompt)
	excludes(cmd, "no-daemon", "detach", "tmux", "fleet", "key")
	completeFlag(cmd, "account", a.complete(a.accountNames))
	return cmd
}

func (a *app) run(ctx context.Context, opts *runOptions, args []string) error {
	job := &opts.job
	job.Directory, job.Policy = a.path(job.Directory), a.policyName(job.Policy)
	job.Foreground = a.stdout.terminal && !opts.detach && !opts.stream
	// Only the daemon knows a mode that comes from the settings.
	optional := job.Command != "" || job.Mode == ocrun.ModeTerminal || job.Mode == "" && isTerminal(a.stdin)
	if err := a.readPrompt(ctx, &opts.turnOptions, args, optional); err != nil {
		return err
	}
	if opts.noDaemon {
		return a.runAlone(ctx, opts)
	}
	return a.takeTurn(ctx, &opts.turnOptions, func() (ocrun.Receipt, error) { return a.client.Start(ctx, *job) })
}
