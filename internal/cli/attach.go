package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/environ"
)

func newAttachCommand(a *app) *cobra.Command {
	var window bool
	cmd := a.onSession(&cobra.Command{
		Use:   "attach ID",
		Short: "Open OpenCode's TUI on a session",
		Long: `Open OpenCode's TUI on any session, even in the middle of a turn. What you type
there is governed like any other message, and leaving does not stop the turn.

Calls that already wait for approval are put to you first. A headless session
is taken over when its running turn ends.`,
		Example: "  ocrun attach last",
	}, func(ctx context.Context, id string) error {
		if !a.stdout.terminal {
			return ocrun.ErrRefused.Errorf("the TUI needs a terminal on stdout: `ocrun transcript %s` shows the conversation without one", id)
		}
		if window {
			// A window that opens as its daemon stops must not start another.
			probe := &ocrun.Client{Env: a.client.Env, NoStart: true}
			defer probe.Close()
			if _, err := probe.Status(ctx); err != nil {
				return err
			}
			// tmux's environment is not the caller's, which the daemon has kept.
			return a.attach(ctx, id, ocrun.AttachRequest{Env: []string{}})
		}
		if err := a.attach(ctx, id, ocrun.AttachRequest{RequestsFirst: true}); err != nil {
			return err
		}
		if session, err := a.client.Session(ctx, id); err == nil { // closing it also ends the TUI
			a.sayHowToReturn(session.ID)
		}
		return nil
	})
	cmd.Flags().BoolVar(&window, "window", false, "Be the TUI of the session's tmux window")
	cmd.Flags().Lookup("window").Hidden = true
	return cmd
}

// sayHowToReturn corrects the TUI's farewell, whose command looks in the user's own store.
func (a *app) sayHowToReturn(id string) {
	a.note("To come back, run `ocrun attach %s`: `opencode -s` does not know this session.", id)
}

// attach returns once the TUI has ended.
func (a *app) attach(ctx context.Context, id string, request ocrun.AttachRequest) error {
	view := newProgress(a.stderr, "", true)
	defer view.close()
	inbox := newInbox(a, view, true)
	defer inbox.close()
	var before ocrun.Handover
	return a.client.Attach(ctx, id, request, func(now ocrun.Handover) {
		announce := func(kind ocrun.EventType, requests, known []ocrun.Request) {
			for _, r := range requests {
				if !slices.ContainsFunc(known, func(other ocrun.Request) bool { return other.ID == r.ID }) {
					inbox.observe(ctx, ocrun.Event{Type: kind, Request: &r})
				}
			}
		}
		announce(ocrun.EventRequestClosed, before.Requests, now.Requests)
		if now.Busy && !before.Busy && request.RequestsFirst {
			view.notice("Waiting for the running turn. `ocrun interrupt " + id + "` ends it.")
		}
		announce(ocrun.EventRequestOpened, now.Requests, before.Requests)
		if before = now; now.Launch != nil {
			inbox.close()
		}
	}, a.runTUI)
}

func (a *app) runTUI(ctx context.Context, launch ocrun.Launch) error {
	screen := a.stdout.to.(*os.File) // it is a terminal
	// A TUI that is killed leaves the terminal in raw mode.
	if state, err := term.GetState(int(screen.Fd())); err == nil {
		defer func() { _ = term.Restore(int(screen.Fd()), state) }()
	}
	// The terminal is this one, wherever the rest of the environment is from.
	other := func(name string) bool { return !describesTerminal(name) }
	launch.Env = environ.With(environ.Without(launch.Env, describesTerminal), environ.Without(a.client.Env, other)...)
	// Stdin may have carried the prompt.
	onScreen := app{stdin: screen, stdout: a.stdout, stderr: a.stderr}
	if err := onScreen.launch(ctx, launch); err != nil && ctx.Err() == nil {
		return fmt.Errorf("OpenCode's TUI failed: %w", err)
	}
	return nil
}

func describesTerminal(name string) bool {
	return strings.HasPrefix(name, "TERM") || strings.HasPrefix(name, "TMUX") || name == "COLORTERM" || name == "COLUMNS" || name == "LINES"
}

// attend runs the TUI of a session that has just started, and returns the last
// message that the session has accepted by the time the person leaves, if any.
func (a *app) attend(ctx context.Context, first ocrun.Receipt) (last ocrun.Receipt, err error) {
	if first.Message != "" {
		// The first turn lasts only while it is watched. The caller reports how it ends.
		go func() { _, _ = a.client.Watch(ctx, first, nil) }()
	}
	err = a.attach(ctx, first.Session, ocrun.AttachRequest{})
	detail, lookErr := a.client.Session(context.WithoutCancel(ctx), first.Session)
	if err == nil && lookErr == nil {
		a.sayHowToReturn(first.Session)
	}
	last = ocrun.Receipt{Session: first.Session}
	if n := len(detail.Messages); n > 0 {
		last.Message = detail.Messages[n-1].ID
	}
	if errors.Is(lookErr, ocrun.ErrNotFound) || ctx.Err() != nil && last.Message != "" {
		return last, nil
	}
	return last, errors.Join(err, lookErr)
}
