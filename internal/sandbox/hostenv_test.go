package sandbox

import (
	"strings"
	"testing"

	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/paths"
)

func TestHostEnvLacksWhatAnyAgentCouldWrite(t *testing.T) {
	w := newWorld(t)
	w.user("git init -q; git init -q ~; git init -q ~/.nvm; mkdir sub ~/plain; ln -s /usr/bin system; ln -s \"$PWD/bin\" ~/linked")
	layout, err := paths.From(w.env)
	check(t, err)
	for _, dir := range []string{w.workspace + "/sub", w.home + "/plain", w.home} {
		check(t, Expose(layout, dir))
	}
	safe := strings.Join([]string{w.home + "/.nvm/bin", w.home + "/bin", w.workspace + "2/bin", "/usr/bin"}, ":")
	for _, entry := range []string{
		"", ".", "node_modules/.bin", w.workspace + "/.venv/bin", w.workspace + "/system", w.home + "/linked", w.home + "/bin/../plain",
		w.home + "/.cache/pypoetry/virtualenvs/app/bin", layout.Worktree("s1") + "/bin", layout.For("private").Scratch("s2"), "/dev/shm/bin",
	} {
		for _, name := range []string{"PATH", "LD_LIBRARY_PATH"} {
			if got := environ.Get(HostEnv(environ.With(w.env, name+"="+entry+":"+safe)), name); got != safe {
				t.Errorf("with %q, %s is %s", entry, name, got)
			}
		}
	}
	t.Setenv("HOME", w.home)
	t.Setenv("XDG_STATE_HOME", "")
	for _, env := range [][]string{nil, {"PATH="}, {"PATH=" + w.workspace}, {"HOME=/elsewhere", "PATH=" + w.workspace}} {
		if got := environ.Get(HostEnv(env), "PATH"); got != SystemPath {
			t.Errorf("%q gives the PATH %q", env, got)
		}
	}
}
