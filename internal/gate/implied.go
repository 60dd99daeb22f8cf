package gate

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/unicode/norm"

	"github.com/ocrun/ocrun/internal/patchtext"
	"github.com/ocrun/ocrun/internal/policy"
	"github.com/ocrun/ocrun/internal/sandbox"
)

// implied is what OpenCode would do to files on a call's behalf, with no hook of its own.
func (t *Turn) implied(c *call) (requests []policy.Request) {
	add := func(capability policy.Capability, paths ...string) {
		for _, path := range paths {
			if path != "" {
				requests = append(requests, policy.Request{Capability: capability, Tool: c.Tool, Path: path})
			}
		}
	}
	read := func(path string) {
		add(policy.FileRead, t.linkedInstructions(filepath.Clean(path))...)
		add(policy.FileRead, t.linkedInstructions(sandbox.Resolve(path))...)
	}
	switch c.Tool {
	case "read":
		for _, request := range t.readings(c.requests) {
			read(request.Path)
			add(policy.FileRead, lookAlikes(request.Path)...)
		}
	case "grep": // naming a file in include searches it even if it is ignored
		include := c.Text("include")
		if include == "" {
			break
		}
		for _, request := range t.readings(c.requests) {
			if info, err := os.Stat(request.Path); err == nil && info.IsDir() {
				add(policy.FileRead, request.Path+"/"+strings.ReplaceAll(include, "*", ""))
			}
		}
	case "task":
		for _, path := range t.mentioned(c.Text("prompt"), c.Worktree) {
			add(policy.FileRead, path)
			read(path)
		}
	case "edit": // one that misses shows the closest lines
		add(policy.FileRead, c.Text("filePath"), c.Text("path"))
	case "patch", "apply_patch": // a move gives the content another name
		for _, file := range patchtext.Split(c.Text("patchText")) {
			if file.Action == patchtext.Update {
				add(policy.FileRead, file.Path)
			}
		}
	case "experimental_image_generate":
		if path := c.Text("path"); path != "" {
			for _, request := range t.readings([]policy.Request{{Path: path}}) {
				add(policy.FileWrite, imageNames(request.Path)...)
			}
		}
		images, _ := c.Input["images"].([]any)
		for _, image := range images {
			path, _ := image.(string)
			add(policy.FileRead, path)
		}
	}
	return requests
}

// imageNames are the files that 2.x may save an image as: its format decides the extension.
func imageNames(path string) []string {
	stem := filepath.Clean(path)
	if extension := filepath.Ext(stem); extension != filepath.Base(stem) {
		stem = strings.TrimSuffix(stem, extension)
	}
	return []string{stem + ".png", stem + ".jpg", stem + ".webp", stem + ".gif"}
}

// lookAlikes are the files that 2.x may read in place of one that is missing.
func lookAlikes(path string) (found []string) {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	plain := strings.NewReplacer("\u00a0", " ", "\u202f", " ", "\u2018", "'", "\u2019", "'")
	fold := func(name string) string { return plain.Replace(norm.NFC.String(name)) }
	dir, name := filepath.Split(path)
	entries, _ := os.ReadDir(dir) // nor can OpenCode list it then
	for _, entry := range entries {
		if fold(entry.Name()) == fold(name) {
			found = append(found, dir+entry.Name())
		}
	}
	return found
}

// linkedInstructions finds the instruction files at and above a path that are
// symlinks, and may be the repository's or an agent's. OpenCode attaches them to
// a read, wherever they lead.
func (t *Turn) linkedInstructions(path string) (links []string) {
	for dir := path; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		for _, name := range []string{"AGENTS.md", "CLAUDE.md", "CONTEXT.md"} {
			link := filepath.Join(dir, name)
			if info, err := os.Lstat(link); err != nil || info.Mode()&os.ModeSymlink == 0 || !mayExist(link) {
				continue
			}
			if strings.HasPrefix(link, t.Bounds.Workspace+"/") || t.Bounds.CanWrite(filepath.Join(sandbox.Resolve(dir), name)) {
				links = append(links, link)
			}
		}
	}
	return links
}

// mayExist reports whether OpenCode could find a file at path. /proc has other
// entries for it than for us.
func mayExist(path string) bool {
	if _, err := os.Stat(path); err == nil {
		return true
	}
	_, err := sandbox.Follower()(path)
	return err != nil
}

// CheckInstructions fails if an instruction file that OpenCode reads by itself
// for each model call, as it does in a trusted project, leads to a file that the
// agent may not simply read. Configured has those that the project names.
func (t *Turn) CheckInstructions(configured []string) error {
	links := slices.DeleteFunc(configured, func(file string) bool { return sandbox.Resolve(file) == file || !mayExist(file) })
	for _, link := range append(links, t.linkedInstructions(t.Directory)...) {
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

// mention is 1.x's pattern, with JavaScript's idea of white space.
var mention = sync.OnceValue(func() *regexp.Regexp {
	const char = `[^\s\v\pZ\x{feff}\x60,.]`
	return regexp.MustCompile(`(?:^|[^\w\x60])@(\.?` + char + `*(?:\.` + char + `+)*)`)
})

// mentioned finds the files that a prompt names as @PATH, which 1.x attaches to a
// sub-agent's first message. A relative one starts at root.
func (t *Turn) mentioned(prompt, root string) (paths []string) {
	for _, match := range mention().FindAllStringSubmatch(prompt, -1) {
		name := match[1]
		path := filepath.Join("/", root, name)
		if below, ok := strings.CutPrefix(name, "~/"); ok {
			path = filepath.Join(t.Bounds.Home, below)
		} else if filepath.IsAbs(name) {
			path = filepath.Clean(name)
		}
		if name != "" && mayExist(path) {
			paths = append(paths, path)
		}
	}
	return paths
}
