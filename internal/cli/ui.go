package cli

import (
	"errors"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/sandbox"
)

func newUICommand(a *app) *cobra.Command {
	var printOnly bool
	cmd := &cobra.Command{
		Use:   "ui [ID]",
		Short: "Open the web console",
		Long: `Open the web console: every session, the inbox, the audit and the cost. With an
ID, open that session.

It prints a link that works once, within five minutes. On a desktop's terminal
it also opens your browser. The daemon serves the console, on loopback only.`,
		Example:           "  ocrun ui\n  ocrun ui last\n  ocrun ui --no-open",
		Args:              takes,
		ValidArgsFunction: a.completeFirst(a.sessionIDs),
		RunE: func(cmd *cobra.Command, args []string) error {
			link, err := a.client.Console(cmd.Context(), strings.Join(args, ""))
			if err != nil {
				return err
			}
			return a.report(link, func() {
				a.stdout.println(link.URL)
				if printOnly || !a.stdout.terminal {
					return
				}
				if err := a.browse(link.URL); err != nil {
					a.note("Open that link in a browser: %v.", err)
				}
			})
		},
	}
	cmd.Flags().BoolVar(&printOnly, "no-open", false, "Only print the link")
	return cmd
}

// browse opens a link through a file that no agent can read. As an argument,
// every process could read it while the browser starts.
func (a *app) browse(link string) error {
	opener := "open"
	if runtime.GOOS != "darwin" {
		if opener = "xdg-open"; environ.Get(a.client.Env, "DISPLAY")+environ.Get(a.client.Env, "WAYLAND_DISPLAY") == "" {
			return errors.New("there is no desktop here")
		}
	}
	layout, err := a.layout()
	if err != nil {
		return err
	}
	page, address := filepath.Join(layout.State, "console.html"), html.EscapeString(link)
	redirect := `<!doctype html><title>ocrun</title><meta http-equiv="refresh" content="0;url=` + address + `"><a href="` + address + `">Open the console</a>`
	if err := os.WriteFile(page, []byte(redirect), 0o600); err != nil {
		return err
	}
	env := sandbox.HostEnv(a.client.Env)
	if opener, err = opencode.Find(opener, env, ""); err != nil {
		return errors.New("there is no program that opens links")
	}
	browser := exec.Command(opener, page)
	// A browser that this starts must outlive the terminal.
	browser.Env, browser.SysProcAttr = env, &syscall.SysProcAttr{Setsid: true}
	return browser.Start()
}
