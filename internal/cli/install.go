package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/opencode"
)

func newInstallCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "install [VERSION]",
		Short: "Install OpenCode with npm, into ocrun's own directory",
		Long: `Install OpenCode with npm into ocrun's own directory, and check that it runs.
VERSION is exact, or 1 or 2 for the newest of that major; the default is 2.

An opencode on PATH comes first. Without one, log in with "ocrun account login".`,
		Example:           "  ocrun install\n  ocrun install 1.19.5",
		Args:              takes,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			installed, err := busy(a, "installing OpenCode with npm", func() (ocrun.Installation, error) {
				return a.client.Install(cmd.Context(), strings.Join(args, ""))
			})
			if err != nil {
				return err
			}
			if first, err := opencode.Find(environ.Get(a.client.Env, "OCRUN_OPENCODE"), a.client.Env, ""); err == nil && first != installed.Path {
				a.warn("sessions still use " + first + ", which comes first: to use this one, set OCRUN_OPENCODE to its path")
			}
			return a.confirm(installed, "Installed OpenCode %s as %s.", installed.Version, installed.Path)
		},
	}
}
