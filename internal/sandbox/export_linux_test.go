//go:build long

package sandbox

import "testing"

// ServedShim is for tests outside this package, which ocruntest imports. It returns a
// new workspace, the shim, and the variables with which that runs commands in a Box.
func ServedShim(t *testing.T) (workspace, shim string, env []string) {
	w := newWorld(t)
	env, _ = serveShim(w, w.open(w.bounds()).Box)
	return w.workspace, installed.Shell, env
}
