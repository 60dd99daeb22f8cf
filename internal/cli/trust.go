package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/termtext"
)

type trustOptions struct {
	dir         string
	yes, revoke bool
}

func newTrustCommand(a *app) *cobra.Command {
	var opts trustOptions
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Let a repository's own OpenCode configuration take effect",
		Long: `Show what a repository's own OpenCode configuration would run or redirect, and
ask whether to trust it. Any later change to it withdraws the trust.

Without a terminal, and with --json, it only reports unless --yes is given.`,
		Example: "  ocrun trust\n  ocrun trust --yes -C ~/src/app\n  ocrun trust --revoke",
		Args:    takes,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.trust(cmd.Context(), opts) },
	}
	directoryFlag(cmd, &opts.dir)
	cmd.Flags().BoolVarP(&opts.yes, "yes", "y", false, "Trust it without asking")
	cmd.Flags().BoolVar(&opts.revoke, "revoke", false, "Withdraw the trust")
	excludes(cmd, "yes", "revoke")
	return cmd
}

func (a *app) trust(ctx context.Context, opts trustOptions) error {
	dir := a.path(opts.dir)
	if opts.revoke {
		trust, err := a.client.Trust(ctx, dir, "")
		if err != nil {
			return err
		}
		return a.confirm(trust, "%s is not trusted.", trust.Root)
	}
	trust, err := a.client.Inspect(ctx, dir)
	if err != nil {
		return err
	}
	// Beside the question, and never cut to fit: this is what the person agrees to.
	if !a.json {
		for _, finding := range trust.Findings {
			a.stdout.println(a.stdout.paint(bold, termtext.Line(finding.File)) + "  " + a.stdout.paint(yellow, termtext.Line(finding.Kind)) + "  " + termtext.Line(finding.Detail))
		}
	}
	switch {
	case trust.Hash == "":
		return a.confirm(trust, "%s has no configuration that needs trust.", trust.Root)
	case trust.Trusted:
	case !opts.yes && a.json:
		return a.printJSON(trust)
	case !opts.yes && !a.agrees(ctx, "Trust this configuration of "+trust.Root+"?"):
		return ocrun.ErrRefused.Errorf("%s is not trusted: `ocrun trust --yes` trusts it without asking", trust.Root)
	default:
		// The hash is that of what was shown, so a change meanwhile is not trusted.
		if trust, err = a.client.Trust(ctx, dir, trust.Hash); err != nil {
			return err
		}
	}
	return a.confirm(trust, "%s is trusted until its configuration changes.", trust.Root)
}

// agrees asks the person at the terminal. Without one, the answer is no.
func (a *app) agrees(ctx context.Context, question string) bool {
	if !a.stdout.terminal || !a.stderr.terminal {
		return false
	}
	keys, err := openKeyboard()
	if err != nil {
		return false
	}
	defer keys.close()
	line, _ := keys.ask(ctx, a.stderr, "\n"+termtext.Line(question)+" [y/N] ")
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(line))
}
