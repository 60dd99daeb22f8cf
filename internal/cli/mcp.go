package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/mcp"
)

// Most clients give up on a call after a minute.
const usualMCPWait = 50 * time.Second

func newMCPCommand(a *app) *cobra.Command {
	var job ocrun.Job
	var announce bool
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Let another agent supervise sessions, over MCP",
		Long: `Serve the Model Context Protocol on stdin and stdout, so that another agent can
create sessions, wait for them and read any conversation.

The flags and the settings apply to every session that it creates. No tool
approves a request or loosens a policy. The sessions outlive the server.`,
		Example: `  claude mcp add --scope user ocrun -- ocrun mcp
  codex mcp add ocrun -- ocrun mcp --max-cost 2
  opencode mcp add ocrun -- ocrun mcp --policy review`,
		Args:              takes,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case announce:
				return mcp.Announce(cmd.Context(), a.stdin, a.stdout)
			// One of ocrun's own OpenCode processes has started this, from the user's
			// configuration. Its agents must not get the user's authority.
			case environ.Get(a.client.Env, "OCRUN_GATE_SOCKET") != "":
				return mcp.Withhold(cmd.Context(), a.stdin, a.stdout)
			}
			// A relative path would mean another file for each cwd that a tool is given.
			for name, absolute := range map[string]func(string) string{"OCRUN_POLICY": a.policyName, "OCRUN_CONFIG": a.path} {
				if value := environ.Get(a.client.Env, name); value != "" {
					a.client.Env = environ.With(a.client.Env, name+"="+absolute(value))
				}
			}
			job.Policy = a.policyName(job.Policy)
			server := mcp.Server{Sessions: a.client, Template: job, UsualWait: usualMCPWait}
			return server.Serve(cmd.Context(), a.stdin, a.stdout)
		},
	}
	flags := cmd.Flags()
	a.profileFlag(cmd, &job.Profile)
	policyFlag(cmd, &job.Policy)
	modelFlag(cmd, &job.Model, "Use the model `PROVIDER/MODEL`, unless a call names one")
	flags.Var(costLimit(&job.MaxCostUSD), "max-cost", "End each turn once it has cost `USD`")
	flags.BoolVar(&job.Fleet, "fleet", false, "Put each job on the fleet's queue")
	flags.BoolVar(&announce, "announce", false, "Only name the tools, for a session that delegates")
	flags.Lookup("announce").Hidden = true
	return cmd
}
