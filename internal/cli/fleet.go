package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/config"
	"github.com/ocrun/ocrun/internal/fleet/hub"
)

func newFleetCommand(a *app) *cobra.Command {
	cmd := parent("fleet", "Pool machines, and run sessions on them",
		newFleetServeCommand(a),
		newFleetInviteCommand(a),
		newFleetRevokeCommand(a),
		newFleetJoinCommand(a),
		newFleetNodesCommand(a),
		newFleetDrainCommand(a),
		newFleetLeaveCommand(a),
	)
	cmd.Long = `A fleet is machines that share a queue of jobs. One runs the hub, and each that
joins dials out to it. Run serve, invite and revoke on the hub's machine.`
	cmd.Example = `  ocrun fleet serve
  ocrun fleet invite builder | ssh builder ocrun fleet join - --capacity 8
  ocrun fleet invite laptop | ocrun fleet join - --capacity 0
  ocrun run --fleet "Fix the failing test"`
	return cmd
}

// onHub completes a command that works on this machine's hub, without the daemon.
func (a *app) onHub(cmd *cobra.Command, run func(ctx context.Context, dir hub.Dir, args []string) error) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = takes, cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		layout, err := a.layout()
		if err != nil {
			return err
		}
		return run(cmd.Context(), hub.Dir(filepath.Join(layout.State, "hub")), args)
	}
	return cmd
}

func newFleetServeCommand(a *app) *cobra.Command {
	var listen, advertise, roots string
	var cluster hub.Cluster
	cmd := a.onHub(&cobra.Command{
		Use:   "serve",
		Short: "Run the hub in the foreground",
		Long: `Run the hub: a NATS server with JetStream on disk, and TLS with a certificate
of its own. With --nats, set up a cluster that exists already instead, and return.`,
	}, func(ctx context.Context, dir hub.Dir, _ []string) error {
		if cluster.URLs != "" {
			return a.adoptCluster(ctx, dir, cluster, roots)
		} else if roots != "" || cluster.Replicas != 0 {
			return ocrun.ErrRefused.Errorf("--ca and --replicas describe a cluster: add --nats")
		}
		server, err := dir.Serve(ctx, listen, advertise)
		if err != nil {
			return err
		}
		defer server.Close()
		err = a.confirm(server, "The hub is listening on %s. Members will dial %s: invite one with `ocrun fleet invite NAME`.", server.Address, strings.Join(server.URLs, ", "))
		if err == nil {
			<-ctx.Done()
		}
		return err
	})
	flags := cmd.Flags()
	flags.StringVar(&listen, "listen", hub.DefaultListen, "Listen on `ADDR`")
	flags.StringVar(&advertise, "advertise", "", "Have members dial `HOST:PORT` (default this machine's name)")
	flags.StringVar(&cluster.URLs, "nats", "", "Use the NATS servers at `URLS`, with commas between")
	flags.StringVar(&roots, "ca", "", "With --nats, trust the certificates in `FILE`")
	flags.Var(countLimit(&cluster.Replicas), "replicas", "With --nats, keep `N` copies (default one a URL, up to 3)")
	excludes(cmd, "nats", "listen", "advertise")
	return cmd
}

func (a *app) adoptCluster(ctx context.Context, dir hub.Dir, cluster hub.Cluster, roots string) error {
	if roots != "" {
		text, err := config.ReadFile(a.path(roots))
		if err != nil {
			return ocrun.ErrRefused.Errorf("cannot read --ca: %v", err)
		}
		cluster.Roots = string(text)
	}
	slog.SetLogLoggerLevel(slog.LevelError) // the note says once what each attempt would log
	urls, err := dir.Adopt(ctx, cluster, func(cause error) {
		a.note("%v\nInclude %s in the accounts block of each server, and reload them. Waiting for that...", cause, dir.Accounts())
	})
	if err != nil {
		return err
	}
	return a.confirm(hub.Server{URLs: urls}, "The cluster is ready, and needs no hub process. Invite a member with `ocrun fleet invite NAME`.")
}

func (a *app) remindToReload(change hub.Change) {
	if change.Reload != "" {
		a.warn("this counts only once every NATS server has reloaded " + change.Reload)
	}
}

func newFleetInviteCommand(a *app) *cobra.Command {
	var address string
	cmd := a.onHub(&cobra.Command{
		Use:   "invite NAME",
		Short: "Print the invitation for one machine",
		Long:  "Print the invitation for one machine. It is that machine's credential, so keep\nit secret. The hub has no copy.",
	}, func(ctx context.Context, dir hub.Dir, args []string) error {
		change, err := dir.Invite(ctx, args[0], address)
		if err != nil {
			return err
		}
		a.remindToReload(change)
		return a.report(change, func() { a.stdout.println(change.Invitation) })
	})
	cmd.Flags().StringVar(&address, "address", "", "Have this machine dial `HOST:PORT`, as through a tunnel")
	return cmd
}

func newFleetRevokeCommand(a *app) *cobra.Command {
	return a.onHub(&cobra.Command{
		Use:   "revoke NAME",
		Short: "End a machine's credential and its connection",
	}, func(ctx context.Context, dir hub.Dir, args []string) error {
		change, err := dir.Revoke(ctx, args[0])
		if err != nil {
			return err
		}
		a.remindToReload(change)
		return a.confirm(change, "Revoked %s.", change.Name)
	})
}

func newFleetJoinCommand(a *app) *cobra.Command {
	membership := ocrun.Membership{Capacity: runtime.NumCPU()}
	cmd := &cobra.Command{
		Use:   "join INVITATION",
		Short: "Make this machine a node",
		Long: `Make this machine a node. "-" reads the invitation from stdin, which keeps it out
of the shell's history. Join again to change the labels or the capacity.

Any member can then run agents here: in the sandbox, under this machine's policy,
and with its OpenCode and git credentials. With --capacity 0, none can.`,
		Args:              takes,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if membership.Invitation = args[0]; args[0] == "-" {
				text, err := io.ReadAll(io.LimitReader(a.stdin, 1<<20))
				if err != nil {
					return err
				}
				membership.Invitation = string(text)
			}
			node, err := a.client.Join(cmd.Context(), membership)
			if err != nil {
				return err
			}
			return a.confirm(node, "Joined as %s, with a capacity of %d.", node.Name, node.Capacity)
		},
	}
	cmd.Flags().Var(countFlag(func(n int) { membership.Capacity = n }), "capacity", "Take jobs while fewer than `N` sessions work (default one a CPU)")
	cmd.Flags().StringArrayVar(&membership.Labels, "label", nil, "Also take the jobs that need `LABEL`; repeatable")
	return cmd
}

func newFleetNodesCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "nodes",
		Short: "List the fleet's machines",
		Args:  takes,
		RunE: func(cmd *cobra.Command, _ []string) error {
			nodes, err := a.client.Nodes(cmd.Context())
			if err != nil {
				return err
			}
			return a.report(nodes, func() {
				t := newTable(a.stdout, "NAME", "LIVENESS", "BUSY", "LABELS", "VERSION", "NOTE")
				for _, n := range nodes {
					var self, draining string
					if n.Self {
						self = "this machine"
					}
					if n.Draining {
						draining = "draining"
					}
					t.add(cell{n.Name, cyan}, status(n.Liveness), cell{text: fmt.Sprintf("%d/%d", n.Busy, n.Capacity)},
						cell{text: strings.Join(n.Labels, ",")}, cell{n.Version, dim}, cell{text: joined(", ", self, draining)})
				}
				a.printTable(t, "No nodes.")
			})
		},
	}
}

func newFleetDrainCommand(a *app) *cobra.Command {
	var undo bool
	cmd := &cobra.Command{
		Use:   "drain",
		Short: "Let this node finish its sessions, and give it no new job",
		Args:  takes,
		RunE: func(cmd *cobra.Command, _ []string) error {
			node, err := a.client.Drain(cmd.Context(), !undo)
			if err != nil {
				return err
			}
			if undo {
				return a.confirm(node, "%s takes jobs again.", node.Name)
			}
			return a.confirm(node, "%s takes no new job. Sessions still at work: %d.", node.Name, node.Busy)
		},
	}
	cmd.Flags().BoolVar(&undo, "undo", false, "Take jobs again")
	return cmd
}

func newFleetLeaveCommand(a *app) *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "leave",
		Short: "Take this machine out of its fleet",
		Args:  takes,
		RunE: func(cmd *cobra.Command, _ []string) error {
			node, err := a.client.Leave(cmd.Context(), force)
			if err != nil {
				return err
			}
			return a.confirm(node, "%s has left the fleet.", node.Name)
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "Leave even with fleet sessions here, which become local ones")
	return cmd
}
