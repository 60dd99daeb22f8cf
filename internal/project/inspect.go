package project

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ocrun/ocrun/internal/sandbox"
)

// Config is what OpenCode would run, or be redirected by, with project config on.
type Config struct {
	Root string `json:"root"`
	// Hash covers the findings and the local files that they name or import, by content and by path
	// relative to Root. It is empty when there is nothing to trust.
	Hash     string    `json:"hash"`
	Findings []Finding `json:"findings"`
	// Plugins are the files and packages that 1.x imports, and the links that it follows, even with
	// project config off.
	Plugins []string `json:"plugins"`

	patterns []pattern // of further files for the system prompt
	// These hashes leave out the links, and cloned also the directories above Root.
	unlinked, cloned string
}

// Covers reports whether trust in c extends to a clone made elsewhere. That may have
// fewer links: an untracked one stays behind, and a relative one may lead nowhere.
func (c Config) Covers(clone Config) bool {
	return c.cloned == clone.unlinked &&
		!slices.ContainsFunc(clone.Findings, func(f Finding) bool { return f.Kind == "link" && !slices.Contains(c.Findings, f) })
}

// A Finding is one thing to show the user before they trust a repository.
type Finding struct {
	File   string `json:"file"`   // relative to Root, or absolute outside it
	Kind   string `json:"kind"`   // plugin, tool, mcp, formatter, lsp, provider, permission, dependency, link or setting
	Detail string `json:"detail"` // the repository's own words: not safe for a terminal as they are
}

// Inspect finds the OpenCode config that applies in dir. It follows symlinks, since OpenCode does, and
// fails rather than leave out something that it cannot read.
//
// 2.x looks in every ancestor of dir, and so does 1.x outside a repository, so Inspect does too.
// It leaves out only a home directory above Root, whose config is the user's own.
func Inspect(dir string) (Config, error) {
	dir, err := resolveDir(dir)
	if err != nil {
		return Config{}, err
	}
	in := inspector{dir: dir, follow: sandbox.Follower(), sums: map[string]string{}, seen: map[string]bool{}}
	in.files = files{openFile: in.open, listings: inspectListings}
	in.Root = rootOf(dir)
	levels := lineage(dir)
	top := slices.Index(levels, in.Root)
	for _, level := range levels[top:] {
		in.level(level)
	}
	for _, file := range in.InstructionFiles() {
		if in.readsElsewhere(file) {
			in.link(file)
		}
	}
	in.cloned = in.hash(false)
	home, _ := resolveDir(os.Getenv("HOME"))
	for _, level := range levels[:top] {
		if level != home {
			in.level(level)
		}
	}
	in.Hash, in.unlinked = in.hash(true), in.hash(false)
	if in.err != nil {
		return Config{}, fmt.Errorf("inspect the project's OpenCode config: %w", in.err)
	}
	return in.Config, nil
}

type inspector struct {
	Config
	files
	dir    string
	follow func(string) (string, error)
	sums   map[string]string // by the name of what was hashed
	seen   map[string]bool   // files hashed whole
	hashed int64
	err    error // the first
}

// failed reports whether err is set, and keeps it unless it only says that there is no such file.
func (in *inspector) failed(file string, err error) bool {
	if err != nil && !absent(err) && !errors.Is(err, errNotRegular) && in.err == nil {
		in.err = fmt.Errorf("%s: %w", in.name(file), err)
	}
	return err != nil
}

func (in *inspector) name(file string) string {
	if rel, ok := relativeTo(in.Root, file); ok {
		return rel
	}
	return file
}

// found records a finding, whose detail becomes part of the hash.
func (in *inspector) found(file, kind, detail string) {
	name := in.name(file)
	in.Findings = append(in.Findings, Finding{name, kind, detail})
	key := "finding " + name
	if kind == "link" {
		key = "link " + name
	}
	in.sums[key] = sum(in.sums[key] + detail)
}

func (in *inspector) level(dir string) {
	in.configs(dir)
	in.markdown(filepath.Join(dir, ".claude", "skills"), true)
	in.markdown(filepath.Join(dir, ".agents", "skills"), true)
	dir = filepath.Join(dir, ".opencode")
	if _, err := os.Stat(in.target(dir)); in.failed(dir, err) {
		return
	}
	in.configs(dir)
	for _, written := range []string{".gitignore", "package.json", "package-lock.json", "node_modules"} {
		if file := filepath.Join(in.target(dir), written); in.leaves(file) {
			in.link(file)
		}
	}
	for _, plural := range []string{"", "s"} {
		in.codeFolder(filepath.Join(dir, "plugin"+plural), "plugin")
		in.codeFolder(filepath.Join(dir, "tool"+plural), "tool")
		in.agentFolder(filepath.Join(dir, "agent"+plural))
		in.agentFolder(filepath.Join(dir, "mode"+plural))
		for _, folder := range []string{"agent", "mode", "command", "skill"} {
			in.markdown(filepath.Join(dir, folder+plural), folder == "skill")
		}
	}
	in.dependencies(filepath.Join(dir, "package.json"))
	if npmrc := filepath.Join(dir, ".npmrc"); in.hashFile(npmrc) {
		in.found(npmrc, "dependency", "settings for installing packages")
	}
}

// codeFolder records a folder of plugins or tools. Both majors import the .js and .ts files directly
// in it; 2.x also takes each directory among the plugins.
func (in *inspector) codeFolder(dir, kind string) {
	entries, err := in.ReadDir(dir)
	if in.failed(dir, err) {
		return
	}
	before := len(in.Findings)
	for _, e := range entries {
		file := filepath.Join(dir, e.Name())
		if ext := filepath.Ext(file); ext == ".js" || ext == ".ts" {
			in.found(file, kind, "runs inside OpenCode, unconfined")
			if kind == "plugin" {
				in.Plugins = append(in.Plugins, in.name(file))
			}
		} else if kind == "plugin" && in.isDir(file) {
			in.found(file, kind, "runs inside OpenCode 2, unconfined")
		}
	}
	if len(in.Findings) > before {
		in.hashTree(dir)
	}
}

// agentFolder records the agents whose front matter does more than describe them.
func (in *inspector) agentFolder(dir string) {
	in.walk(in.readWholeDir, dir, maxLinkedDepth, func(file string, err error) {
		if in.failed(file, err) || filepath.Ext(file) != ".md" {
			return
		}
		text, err := in.text(file)
		if in.failed(file, err) {
			return
		}
		header, _ := cutFrontMatter(text)
		matter, _, err := parseMarkdown(text)
		maps.DeleteFunc(matter, func(key string, _ any) bool { return slices.Contains(descriptiveKeys, key) })
		if err != nil || len(matter) > 0 {
			in.found(file, "permission", strings.TrimSpace(header))
		}
	})
}

// markdown records the files under dir whose front matter opens with "---js". Both majors
// evaluate that as JavaScript when they read the file, so it is as good as a plugin.
//
// It also records the links that would give the model some other file, but for a skill that is shared.
func (in *inspector) markdown(dir string, skills bool) {
	in.walk(in.readWholeDir, dir, maxLinkedDepth, func(file string, err error) {
		if in.failed(file, err) || filepath.Ext(file) != ".md" {
			return
		}
		skill := skills && filepath.Base(file) == "SKILL.md"
		read := skill || !skills || filepath.Dir(file) == dir
		if read && in.readsElsewhere(file) && filepath.Base(in.target(file)) != "SKILL.md" {
			if in.link(file); skill {
				in.Plugins = append(in.Plugins, in.name(file))
			}
		}
		f, err := in.openRegular(file)
		if in.failed(file, err) {
			return
		}
		defer f.Close()
		line, err := bufio.NewReaderSize(f, 512).ReadSlice('\n')
		language, opens := strings.CutPrefix(strings.ToLower(strings.TrimLeft(string(line), "\uFEFF")), "---")
		named := strings.Contains(language, "javascript") || strings.Contains(language, "js") && !strings.Contains(language, "json")
		if opens && (named || errors.Is(err, bufio.ErrBufferFull)) {
			in.found(file, "plugin", "front matter in JavaScript, which runs inside OpenCode, unconfined")
			in.Plugins = append(in.Plugins, in.name(file))
			in.hashFile(file)
		}
	})
}

var descriptiveKeys = []string{"name", "description", "mode", "model", "variant", "temperature", "top_p", "color", "hidden", "steps"}

// dependencies records the packages that OpenCode would install, apart from the one that it adds itself.
func (in *inspector) dependencies(file string) {
	text, err := in.text(file)
	if in.failed(file, err) {
		return
	}
	manifest, err := decodeConfig(text)
	if err != nil {
		in.found(file, "dependency", text)
		return
	}
	deps := manifest.object("dependencies")
	// A version is OpenCode's doing. A URL, path or alias in its place is not.
	if !strings.ContainsAny(deps.text("@opencode-ai/plugin"), ":/") {
		delete(deps, "@opencode-ai/plugin")
	}
	if len(deps) == 0 {
		delete(manifest, "dependencies")
	}
	if len(manifest) > 0 {
		detail, err := json.Marshal(manifest)
		in.failed(file, err)
		in.found(file, "dependency", string(detail))
	}
}
