package cli

import (
	"context"
	"fmt"
	"os/exec"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ocrun/ocrun"
)

func newAccountCommand(a *app) *cobra.Command {
	cmd := parent("account", "Keep several OpenCode logins apart",
		newAccountAddCommand(a),
		newAccountLoginCommand(a),
		newAccountListCommand(a),
		newAccountRemoveCommand(a),
	)
	cmd.Long = `An account is an OpenCode data directory with logins of its own. A pool gives
each new session an account that has not hit its quota.`
	cmd.Example = `  ocrun account add work --pool team && ocrun account login work
  ocrun run --account team "Fix the failing test"`
	return cmd
}

func newAccountAddCommand(a *app) *cobra.Command {
	var pool string
	cmd := &cobra.Command{
		Use:               "add NAME",
		Short:             "Make an account",
		Args:              takes,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			account, err := a.client.AddAccount(cmd.Context(), args[0], pool)
			if err != nil {
				return err
			}
			return a.confirm(account, "Added the account. Log in with `ocrun account login %s`.", account.Name)
		},
	}
	cmd.Flags().StringVar(&pool, "pool", "", "Put it in the pool `NAME`")
	return cmd
}

func newAccountLoginCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "login [NAME]",
		Short:             "Run OpenCode's own login for an account",
		Long:              "Run OpenCode's own login for an account. Without a name it is \"default\", ocrun's\ncopy of your own logins.",
		Args:              takes,
		ValidArgsFunction: a.completeFirst(a.accountNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			name := append(args, "default")[0]
			login, err := a.client.Login(cmd.Context(), name)
			if err != nil {
				return err
			}
			// 1.x would wait for ever for a key to be pressed.
			if !isTerminal(a.stdin) {
				return ocrun.ErrRefused.Errorf("OpenCode's login needs a terminal: run this in one, or export the provider's key")
			}
			if err := a.launch(cmd.Context(), login); err != nil {
				return fmt.Errorf("OpenCode's login did not finish: %w", err)
			}
			return a.report(map[string]string{"name": name}, func() {})
		},
	}
}

// launch runs a program on this terminal, until it exits.
func (a *app) launch(ctx context.Context, launch ocrun.Launch) error {
	cmd := exec.CommandContext(ctx, launch.Args[0], launch.Args[1:]...)
	cmd.Env, cmd.Dir = launch.Env, launch.Dir
	cmd.Stdin, cmd.Stdout, cmd.Stderr = a.stdin, a.stdout.to, a.stderr.to
	if a.json {
		cmd.Stdout = cmd.Stderr
	}
	// Killed outright, it would leave the terminal in raw mode.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd.Run()
}

func newAccountListCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the accounts",
		Args:    takes,
		RunE: func(cmd *cobra.Command, _ []string) error {
			accounts, err := a.client.Accounts(cmd.Context())
			if err != nil {
				return err
			}
			return a.report(accounts, func() {
				t := newTable(a.stdout, "NAME", "POOL", "QUOTA RETURNS", "DIRECTORY")
				for _, account := range accounts {
					t.add(cell{account.Name, cyan}, cell{text: account.Pool}, cell{a.stdout.when(account.ExhaustedUntil), yellow}, cell{account.Directory, dim})
				}
				a.printTable(t, "No accounts: sessions use your own OpenCode logins.")
			})
		},
	}
}

func newAccountRemoveCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "rm NAME",
		Short:             "Remove an account and its logins",
		Args:              takes,
		ValidArgsFunction: a.completeFirst(a.accountNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			account, err := a.client.RemoveAccount(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return a.confirm(account, "Removed the account %s.", account.Name)
		},
	}
}
