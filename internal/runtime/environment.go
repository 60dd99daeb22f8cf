package runtime

import (
	"cmp"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/opencode/majors"
	"github.com/ocrun/ocrun/internal/opencode/plugin"
	"github.com/ocrun/ocrun/internal/paths"
	"github.com/ocrun/ocrun/internal/sandbox/child"
)

// Site is what the daemon provides to every OpenCode that it starts.
type Site struct {
	Layout paths.Layout
	Gate   *plugin.Server
	// Plugin is the plugin's directory, and Shell the shim.
	Plugin, Shell string
	ShimSocket    string
}

// Environment is a spec's environment as OpenCode gets it, before governance.
// Commands do not run in it: each gets its own session's.
func (s Site) Environment(spec Spec) []string {
	env := environ.With(environ.Without(spec.Env, isIncidental), spec.Program.Env...)
	if spec.Account != "" {
		env = environ.With(env, "XDG_DATA_HOME="+s.Layout.Account(spec.Account))
	}
	slices.Sort(env)
	return env
}

// govern returns the environment of a process that answers to host.
func (s Site) govern(spec Spec, host plugin.Host, password string) (env []string, release func(), err error) {
	env, err = majors.Of(spec.Program.Version.Major).Govern(s.Environment(spec), opencode.Governance{
		Plugin:   s.Plugin,
		Shell:    s.Shell,
		Database: s.database(spec),
		Password: password,
		Trusted:  spec.Trust != "",
	})
	if err != nil {
		return nil, nil, err
	}
	gate, release := s.Gate.Register(host)
	return environ.With(env, append(gate, child.SocketVariable+"="+s.ShimSocket)...), release, nil
}

func (s Site) database(spec Spec) string {
	return s.Layout.Database(spec.Program.Version.Major, cmp.Or(spec.Account, spec.Realm))
}

// serverKey is equal for specs that can share a server.
func (s Site) serverKey(spec Spec) string {
	env := s.Environment(spec)
	// A server reads these once, so an edit or a login needs a new one.
	config := filepath.Join(paths.XDG(env, "XDG_CONFIG_HOME"), "opencode")
	files := []string{
		filepath.Join(config, "opencode.json"), filepath.Join(config, "opencode.jsonc"), filepath.Join(config, "config.json"),
		environ.Get(env, "OPENCODE_CONFIG"), filepath.Join(paths.XDG(env, "XDG_DATA_HOME"), "opencode", "auth.json"),
	}
	for _, folder := range []string{"agent", "agents"} {
		files = append(files, markdownIn(filepath.Join(config, folder))...)
	}
	for i, file := range files {
		files[i] = fileStamp(file)
	}
	return digest(spec.Program.Stamp, spec.Program.Flags, s.database(spec), spec.Logins.Stamp, spec.Trust != "", spec.Profile, env, files)
}

// markdownIn returns a folder, those below it, and their Markdown files.
func markdownIn(folder string) (found []string) {
	// The final slash leads through a link. What cannot be read, OpenCode cannot either.
	_ = filepath.WalkDir(folder+"/", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case entry.IsDir() || filepath.Ext(path) == ".md":
			found = append(found, path)
		}
		return nil
	})
	return found
}

// lastPicked changes when the user picks a model in their own TUI, which 1.x then defaults to.
func lastPicked(env []string) string {
	return fileStamp(filepath.Join(paths.XDG(env, "XDG_STATE_HOME"), "opencode", "model.json"))
}

// isIncidental reports whether a variable is particular to a terminal, a shell
// or a call, so that it must not cost a server of its own.
func isIncidental(name string) bool {
	switch name {
	case "_", "PWD", "OLDPWD", "SHLVL", "COLUMNS", "LINES", "COLORTERM", "COLORFGBG", "NO_COLOR", "LS_COLORS", "PS1", "PROMPT_COMMAND",
		"STY", "WINDOW", "WINDOWID", "GPG_TTY", "SSH_TTY", "SSH_CLIENT", "SSH_CONNECTION", "VTE_VERSION", "WT_SESSION", "MAKEFLAGS", "MAKELEVEL",
		"INVOCATION_ID", "JOURNAL_STREAM", "GITHUB_ACTION", "GITHUB_OUTPUT", "GITHUB_ENV", "GITHUB_PATH", "GITHUB_STATE", "GITHUB_STEP_SUMMARY":
		return true
	}
	return slices.ContainsFunc([]string{
		"OCRUN_", "TERM", "TMUX", "ITERM_", "KITTY_", "WEZTERM_", "ALACRITTY_", "GHOSTTY_", "KONSOLE_", "GNOME_TERMINAL_", "ZELLIJ",
		"VSCODE_", "XDG_SESSION_", "STARSHIP_", "ATUIN_", "DIRENV_", "HYPERFINE_",
	}, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
