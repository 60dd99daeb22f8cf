package session

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/ocrun/ocrun/internal/config"
	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/paths"
	"github.com/ocrun/ocrun/internal/runtime"
	"github.com/ocrun/ocrun/internal/sandbox"
)

// program finds the OpenCode that a profile would start. Its launcher means what
// it would mean at the user's prompt, but the caller's PATH comes first.
func (s *Supervisor) program(ctx context.Context, profile config.Profile, env []string) (runtime.Program, error) {
	if profile.Launcher == "" {
		return s.programs.Find(ctx, opencode.Launcher{}, env)
	}
	var last meaning
	line, err := opencode.ExpandAliases(profile.Launcher, func(word string) (string, error) {
		var err error
		last, err = s.meanings.of(ctx, word, s.loginBase())
		return last.said, err
	})
	if err != nil {
		return runtime.Program{}, err
	}
	launcher, err := opencode.ParseLauncher(line, env)
	if err != nil {
		return runtime.Program{}, err
	}
	name, own := launcher.Program[0], environ.With(env, launcher.Env...)
	if _, err := opencode.Find(name, own, s.programs.InstallDir); err != nil {
		switch {
		case last.said == name:
			return runtime.Program{}, fmt.Errorf("the launcher %q is a function of your shell, which ocrun cannot start: make it an alias or a script", name)
		case !filepath.IsAbs(last.said):
			return runtime.Program{}, fmt.Errorf("the launcher %q is neither a program nor an alias of your login shell: correct `launcher` in the settings", name)
		}
		// The program may be a script whose interpreter is also on that PATH alone.
		both := sandbox.HostEnv(environ.With(own, "PATH="+environ.Get(own, "PATH")+":"+last.path))
		launcher.Env = environ.With(launcher.Env, "PATH="+environ.Get(both, "PATH"))
	}
	return s.programs.Find(ctx, launcher, env)
}

// meaning is what the login shell's `command -v` said of a word, and its PATH.
type meaning struct{ said, path string }

// meanings remembers them until a start-up file changes: a login shell takes
// longer than a warm turn.
type meanings struct {
	mu     sync.Mutex
	stamp  string
	byWord map[string]meaning
}

func (m *meanings) of(ctx context.Context, word string, base []string) (meaning, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if stamp := startUpStamp(base); stamp != m.stamp || m.byWord == nil {
		m.stamp, m.byWord = stamp, map[string]meaning{}
	}
	if known, ok := m.byWord[word]; ok {
		return known, nil
	}
	output, err := environ.AskLoginShell(ctx, base, "printenv PATH; command -v "+word)
	path, said, _ := strings.Cut(strings.TrimSpace(output), "\n")
	found := meaning{said, path}
	if said != "" {
		m.byWord[word] = found
	}
	return found, err
}

func startUpStamp(env []string) (stamp string) {
	home := environ.Get(env, "HOME")
	files := []string{filepath.Join(paths.XDG(env, "XDG_CONFIG_HOME"), "fish", "config.fish")}
	for _, name := range []string{".profile", ".bash_profile", ".bashrc", ".bash_aliases", ".zshenv", ".zprofile", ".zshrc"} {
		files = append(files, filepath.Join(home, name))
	}
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			stamp += fmt.Sprintln(file, info.Size(), info.ModTime())
		}
	}
	return stamp
}
