package cli

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/demo"
	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/termtext"
)

func newDemoCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Watch a governed turn, with no account or key",
		Long: `Watch the real OpenCode mend a failing test, against a scripted model and in a
throw-away home. It needs git, and npm if OpenCode has to be installed.`,
		Args: takes,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.demo(cmd.Context()) },
	}
}

func (a *app) demo(ctx context.Context) (err error) {
	out := a.stdout
	if a.json {
		out = a.stderr
	}
	view := newProgress(a.stderr, "preparing OpenCode", false)
	oc, err := demo.FindOpenCode(ctx, a.client.Env, func(dir string) {
		view.notice("Installing OpenCode with npm, into " + termtext.Line(dir))
	})
	view.close()
	if err != nil {
		return ocrun.ErrRefused.Errorf("%v", err)
	}
	stage, err := demo.New(oc)
	if err != nil {
		return err
	}
	staged := *a
	staged.client = &ocrun.Client{Env: stage.Env, Dir: stage.Project, Executable: a.client.Executable}
	defer func() { err = errors.Join(err, stopDaemonOf(ctx, stage), stage.Close()) }()

	out.println(out.paint(bold, "The model in this demo is scripted, and so is its price."))
	out.println("The rest is real: OpenCode " + termtext.Line(oc.Version) + ", the policy and the edits, in a throw-away home.")
	if !stage.Sandboxed {
		out.println("This kernel has no Landlock, so the demo's commands run without the sandbox.")
	}
	if err := staged.play(ctx, stage, out); err != nil {
		return err
	}
	login := "opencode auth login"
	if _, err := opencode.Find("", a.client.Env, ""); err != nil {
		login = "ocrun account login" // ocrun's own OpenCode is not on PATH
	}
	out.println("\n" + out.paint(bold, "Now on your own project and model:") + `
  ` + login + `      # or export your provider's key
  cd your-project
  ocrun run --model PROVIDER/MODEL "Fix the failing test"`)
	return nil
}

// play runs the turn as `ocrun run` does, and checks each claim that it makes.
func (a *app) play(ctx context.Context, stage *demo.Stage, out *stream) error {
	command := func(line string) {
		if out.midLine {
			out.println("")
		}
		out.println("\n" + out.paint(dim, "$ ") + out.paint(bold, line))
	}
	test := func(shouldPass bool, with style) error {
		command(demo.TestCommand)
		output, passed, err := stage.Test(ctx)
		out.println(out.paint(with, termtext.Clean(output)))
		if err == nil && passed != shouldPass {
			return errors.New("the demo's test did not end as it should: `ocrun doctor` may say why")
		}
		return err
	}
	if err := test(false, red); err != nil {
		return err
	}

	command(`ocrun run "` + demo.Prompt + `"`)
	var opts runOptions
	opts.prompt, a.stdin = &opts.job.Prompt, strings.NewReader("")
	if err := a.run(ctx, &opts, []string{demo.Prompt}); err != nil {
		return err
	}
	if err := stage.Contained(); err != nil {
		return err
	}
	if !a.stderr.terminal { // a terminal has had its summary
		result, err := a.client.Wait(ctx, "last")
		if err != nil {
			return err
		}
		out.println("\n" + out.summary(result))
	}

	command("git diff")
	diff, err := stage.Diff(ctx)
	if err != nil {
		return err
	}
	out.print(out.patch(diff, ""))
	return test(true, green)
}

func stopDaemonOf(ctx context.Context, stage *demo.Stage) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	client := ocrun.Client{Env: stage.Env, NoStart: true}
	if _, err := client.Shutdown(ctx); !errors.Is(err, ocrun.ErrUnavailable) {
		return err
	}
	return nil
}
