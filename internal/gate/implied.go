package gate

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/ocrun/ocrun/internal/opencode/plugin"
	"github.com/ocrun/ocrun/internal/patchtext"
	"github.com/ocrun/ocrun/internal/policy"
	"github.com/ocrun/ocrun/internal/project"
	"github.com/ocrun/ocrun/internal/sandbox"
)

// impliedReads are the files that OpenCode would read on a call's behalf, with
// no hook of their own.
func (t *Turn) impliedReads(c plugin.Call, a action) (reads []policy.Request) {
	var paths []string
	switch c.Tool {
	case "read":
		for _, request := range t.readings(a.requests) {
			paths = append(paths, t.linkedInstructions(filepath.Clean(request.Path))...)
			paths = append(paths, t.linkedInstructions(sandbox.Resolve(request.Path))...)
		}
	case "task":
		paths = t.mentioned(c.Text("prompt"))
	}
	for _, path := range paths {
		reads = append(reads, policy.Request{Capability: policy.FileRead, Tool: c.Tool, Path: path})
	}
	return reads
}

// onlyFile returns the glob that keeps a grep to its path, unless that is a
// directory. Given a file, or nothing that exists, 1.x searches all that is beside it.
func (t *Turn) onlyFile(c plugin.Call) string {
	if c.Tool != "grep" {
		return ""
	}
	path := filepath.Clean(t.absolute(c.Text("path")))
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return ""
	} else if err == nil {
		path = sandbox.Resolve(path)
	}
	glob := []rune{'/'}
	for _, r := range filepath.Base(path) {
		glob = append(glob, '\\', r)
	}
	return string(glob)
}

// linkedInstructions finds the instruction files at and above a path that are
// symlinks. OpenCode attaches them to a read, wherever they lead.
func (t *Turn) linkedInstructions(path string) (links []string) {
	for dir := path; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if !strings.HasPrefix(dir+"/", t.Bounds.Workspace+"/") {
			continue
		}
		for _, name := range []string{"AGENTS.md", "CLAUDE.md", "CONTEXT.md"} {
			if info, err := os.Lstat(filepath.Join(dir, name)); err == nil && info.Mode()&os.ModeSymlink != 0 {
				links = append(links, filepath.Join(dir, name))
			}
		}
	}
	return links
}

// CheckInstructions fails if an instruction file that OpenCode reads by itself
// for each model call, as it does in a trusted project, leads to a file that the
// agent may not simply read.
func (t *Turn) CheckInstructions() error {
	for _, link := range t.linkedInstructions(t.Directory) {
		if err := t.Bounds.Permit(link, false, false); err != nil {
			return err
		}
		// A rule that asks for every read is not about this link.
		read := func(path string) policy.Decision {
			return t.Policy.Decide(t.scope, policy.Request{Capability: policy.FileRead, Tool: "read", Path: path})
		}
		if d := read(link); d.Effect == policy.Deny || d.Effect == policy.Ask && read(t.Directory).Effect == policy.Allow {
			return fmt.Errorf("the policy does not allow reading %s (%s)", sandbox.Resolve(link), d.Rule)
		}
	}
	return nil
}

// mentioned finds the files that a prompt names as @PATH, which 1.x attaches to a
// sub-agent's first message. A relative one starts at the repository's root, or
// outside a repository at the file system's.
func (t *Turn) mentioned(prompt string) (paths []string) {
	const longestPath = 4096
	root := project.Root(t.Directory)
	for rest := prompt; ; {
		var found bool
		if _, rest, found = strings.Cut(rest, "@"); !found {
			return paths
		}
		name := rest[:min(len(rest), longestPath)]
		if end := strings.IndexFunc(name, endsMention); end >= 0 {
			name = name[:end]
		}
		// After its start, dots belong to it only one at a time, and not at its end.
		if end := strings.Index(name[min(1, len(name)):], ".."); end >= 0 {
			name = name[:end+1]
		}
		name = strings.TrimSuffix(name, ".")
		candidates := []string{filepath.Join(root, name), filepath.Join("/", name)}
		if below, ok := strings.CutPrefix(name, "~/"); ok {
			candidates = []string{filepath.Join(t.Bounds.Home, below)}
		}
		for _, path := range candidates {
			// /proc has other entries for OpenCode than for us.
			if _, err := os.Lstat(path); name != "" && (err == nil || t.Bounds.Permit(path, false, false) != nil) {
				paths = append(paths, path)
			}
		}
	}
}

// endsMention follows JavaScript's idea of white space.
func endsMention(r rune) bool { return r == '`' || r == ',' || patchtext.TrimSpace(string(r)) == "" }
