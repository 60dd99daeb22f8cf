package console

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/paths"
)

// choice is what a person needs to pick a mode and a model.
type choice struct {
	// Name is the profile that was asked for, which is empty for the default.
	Name     string
	Profile  ocrun.Profile
	Profiles []ocrun.Profile
	// Diagnosis is nil on a page's first showing, since it starts OpenCode.
	Diagnosis *ocrun.Diagnosis
}

func (c *Console) choice(r *http.Request) (ch choice, err error) {
	ch.Name = r.URL.Query().Get("profile")
	if ch.Profiles, err = c.client.Profiles(r.Context()); err != nil {
		return ch, err
	}
	if ch.Profile, err = c.client.Profile(r.Context(), ch.Name); err != nil || !isRefresh(r) {
		return ch, err
	}
	diagnosis, err := c.client.Doctor(r.Context(), ch.Name)
	ch.Diagnosis = &diagnosis
	return ch, err
}

// Modes has every mode. One that the doctor did not find is not available.
func (ch choice) Modes() (modes []ocrun.Capabilities) {
	for _, mode := range []ocrun.Mode{ocrun.ModeServer, ocrun.ModeHeadless, ocrun.ModeTerminal} {
		found := ocrun.Capabilities{Mode: mode}
		if i := slices.IndexFunc(ch.Diagnosis.Modes, func(c ocrun.Capabilities) bool { return c.Mode == mode }); i >= 0 {
			found = ch.Diagnosis.Modes[i]
		}
		modes = append(modes, found)
	}
	return modes
}

// LacksOpenCode reports whether there is nothing to choose from until one is installed.
func (ch choice) LacksOpenCode() bool {
	return slices.ContainsFunc(ch.Diagnosis.Checks, func(c ocrun.Check) bool { return c.Name == "binary" && c.Status == "fail" })
}

// ModelIsMissing reports whether the profile names a model that cannot be used.
func (ch choice) ModelIsMissing() bool {
	return ch.Profile.Model != "" && !slices.Contains(ch.Diagnosis.Models, ch.Profile.Model)
}

func (c *Console) runtimes(r *http.Request) (view, error) {
	v := view{template: "runtimes", Title: "Runtimes", Section: "runtimes", Pending: !isRefresh(r)}
	ch, err := c.choice(r)
	if err != nil {
		return v, err
	}
	status, err := c.client.Status(r.Context())
	v.data = struct {
		Choice choice
		Daemon ocrun.Status
	}{ch, status}
	return v, err
}

func (c *Console) install(ctx context.Context, f form) (done, error) {
	installed, err := c.client.Install(ctx, f.Get("version"))
	return done{Notice: fmt.Sprintf("Installed OpenCode %s as %s, and it runs.", installed.Version, c.tilde(installed.Path))}, err
}

func (c *Console) setProfile(ctx context.Context, f form) (done, error) {
	_, err := c.client.SetProfile(ctx, f.Get("profile"), ocrun.ProfileChange{Mode: ocrun.Mode(f.Get("mode")), Model: new(f.Get("model"))})
	return done{Notice: "Saved. The next session will use it."}, err
}

func (c *Console) newSession(r *http.Request) (view, error) {
	v := view{template: "new", Title: "New session", Section: "new", Pending: !isRefresh(r)}
	ch, err := c.choice(r)
	if err != nil {
		return v, err
	}
	recent, err := c.client.Sessions(r.Context(), ocrun.ListOptions{Limit: 200})
	projects := []string{c.tilde(c.directory.Load().(string))}
	for _, session := range recent {
		if project := c.tilde(session.Project); !slices.Contains(projects, project) {
			projects = append(projects, project)
		}
	}
	v.data = struct {
		Choice   choice
		Projects []string
	}{ch, projects}
	return v, err
}

func (c *Console) start(ctx context.Context, f form) (done, error) {
	directory := strings.TrimSpace(f.Get("directory"))
	if !hasPrefix(directory, "/", "~") {
		return done{}, ocrun.ErrRefused.Errorf("give the project's whole path, from / or ~")
	}
	receipt, err := c.client.Start(ctx, ocrun.Job{
		Prompt: ocrun.Prompt{Text: f.Get("prompt")}, Directory: paths.Layout{Home: c.home}.Expand(c.home, directory), Worktree: f.Has("worktree"),
		Profile: f.Get("profile"), Mode: ocrun.Mode(f.Get("mode")), Model: f.Get("model"), Policy: f.Get("policy"),
	})
	return done{Notice: strings.Join(receipt.Warnings, " "), Next: sessionPage(receipt.Session)}, err
}
