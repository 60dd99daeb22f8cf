package cli

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/config"
	"github.com/ocrun/ocrun/internal/daemon"
	"github.com/ocrun/ocrun/internal/paths"
)

// runAlone takes a job's turn with a daemon inside this process.
func (a *app) runAlone(ctx context.Context, opts *runOptions) (err error) {
	job := &opts.job
	if a.modeOf(*job) == ocrun.ModeTerminal {
		return ocrun.ErrRefused.Errorf("--no-daemon is for when nobody is there: use --mode server or headless")
	}
	// No inbox can see its requests.
	job.ApprovalTimeout = config.AtOnce
	slog.SetLogLoggerLevel(slog.LevelWarn) // the daemon's log is our standard error
	started := false
	kept, failure := daemon.RunPrivately(ctx, a.client.Env, func(env []string) {
		started, a.client = true, &ocrun.Client{Env: env, Dir: a.client.Dir, NoStart: true}
		defer a.client.Close()
		err = a.takeTurn(ctx, &opts.turnOptions, func() (ocrun.Receipt, error) { return a.client.Start(ctx, *job) })
	})
	if kept != "" {
		a.note("The worktree is kept. To merge or close its session, run ocrun with %s=%s.", paths.InstanceVariable, kept)
	}
	switch {
	case !started:
		return ocrun.ErrRefused.Errorf("cannot run without the daemon: %v", failure)
	case failure != nil:
		a.warn(failure.Error()) // the Result is out, and decides the exit code
	}
	return err
}

// modeOf is the mode that a job would get. Whatever is wrong with the settings is
// the daemon's to report.
func (a *app) modeOf(job ocrun.Job) ocrun.Mode {
	layout, _ := paths.From(a.client.Env)
	layout.Settings = layout.Expand(cmp.Or(job.Directory, a.client.Dir), layout.Settings)
	settings, _ := config.Load(layout)
	profile, _, _ := settings.Resolve(job, a.client.Env)
	return profile.Mode
}
