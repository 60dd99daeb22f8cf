package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// acpx is the ACP client of that name, with `opencode acp` as its agent. It runs
// on the Node.js on PATH, and asks for 22 or later.
type acpx struct {
	r       *rig
	program string
}

// acpx installs that program.
func (r *rig) acpx() acpx {
	dir := filepath.Join(must(os.UserCacheDir()), "ocruntest", "acpx")
	program := filepath.Join(dir, "node_modules", ".bin", "acpx")
	if _, err := os.Stat(program); err != nil {
		output(exec.CommandContext(r.ctx, "npm", "install", "--ignore-scripts", "--prefix", dir, "acpx@0.19.1"))
	}
	return acpx{r, program}
}

// run names the agent's binary, since acpx's own `opencode` goes through npx. It
// also spares OpenCode the model call for a title, as ocrun is spared.
func (a acpx) run(ctx context.Context, dir string, args ...string) string {
	flags := []string{"--agent", "opencode acp", "--approve-all", "--format", "quiet"}
	cmd := a.r.home.Command(ctx, dir, a.program, slices.Concat(flags, args)...)
	cmd.Env = append(cmd.Env, `OPENCODE_CONFIG_CONTENT={"agent":{"title":{"disable":true}}}`)
	return output(cmd)
}

func (a acpx) way(verb string) way {
	return func(dir, prompt string) {
		if answer := a.run(a.r.ctx, dir, verb, prompt); strings.TrimSpace(answer) != "Done." {
			check(fmt.Errorf("acpx answered %.200q", answer))
		}
	}
}

// oneShot is acpx's quickest way through a new session: it starts an OpenCode for each.
func (a acpx) oneShot() way { return a.way("exec") }

// warm keeps an OpenCode running in dir from the first turn until stop. acpx can
// do that only within one session, so this way is spared the making of a new one.
// After each turn it waits a second for late updates, which no option shortens.
func (a acpx) warm(dir string) (run way, stop func()) {
	a.run(a.r.ctx, dir, "sessions", "new")
	return a.way("prompt"), func() { a.run(context.WithoutCancel(a.r.ctx), dir, "sessions", "close") }
}
