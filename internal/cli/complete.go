package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/config"
	"github.com/ocrun/ocrun/internal/termtext"
)

// completer lists candidates. A failure gives none: a shell has nowhere to show it.
type completer func(context.Context) []cobra.Completion

func (a *app) complete(list completer) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		a.client.NoStart = true
		ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
		defer cancel()
		return list(ctx), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

// completeFirst completes a command's first argument only.
func (a *app) completeFirst(list completer) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return a.complete(list)(cmd, args, typed)
	}
}

func completeFlag(cmd *cobra.Command, name string, with cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(name, with); err != nil {
		panic(err) // the flag is misspelt in this package
	}
}

func oneOf(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

func described(word, description string) cobra.Completion {
	return cobra.CompletionWithDesc(termtext.Line(word), termtext.Truncate(description, 60))
}

func (a *app) sessionIDs(ctx context.Context) []cobra.Completion {
	ids := []cobra.Completion{described("last", "This directory's newest session")}
	sessions, _ := a.client.Sessions(ctx, ocrun.ListOptions{Limit: 200})
	for _, session := range sessions {
		ids = append(ids, described(session.ID, session.Title))
	}
	return ids
}

func (a *app) requestIDs(kinds ...ocrun.RequestKind) completer {
	return func(ctx context.Context) (ids []cobra.Completion) {
		requests, _ := a.client.Requests(ctx, "")
		for _, request := range requests {
			if slices.Contains(kinds, request.Kind) {
				ids = append(ids, described(request.ID, request.Summary))
			}
		}
		return ids
	}
}

func (a *app) accountNames(ctx context.Context) (names []cobra.Completion) {
	accounts, _ := a.client.Accounts(ctx)
	for _, account := range accounts {
		names = append(names, described(account.Name, account.Pool))
	}
	return names
}

// profileNames reads the settings itself, since a first run has no daemon to ask.
func (a *app) profileNames(context.Context) (names []cobra.Completion) {
	layout, _ := a.layout()
	settings, _ := config.Load(layout)
	for name := range settings.Profiles {
		names = append(names, termtext.Line(name))
	}
	slices.Sort(names)
	return names
}
