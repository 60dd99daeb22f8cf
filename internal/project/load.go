package project

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Load reads the content that applies in dir, from [Root] down to dir, the nearer file winning.
// It looks wherever either major of OpenCode does. Nothing outside the root is read, and {file:} and
// {env:} stay as they are. A file that cannot be used gives a warning; only a missing dir fails.
func Load(dir string) (Content, error) { return loadProject(dir, false) }

// LoadTrusted is [Load] for a project that OpenCode reads by itself, beyond the root too. It leaves
// out the instructions, and warns only of commands, which OpenCode is never asked to expand.
func LoadTrusted(dir string) (Content, error) { return loadProject(dir, true) }

func loadProject(dir string, trusted bool) (Content, error) {
	dir, err := resolveDir(dir)
	if err != nil {
		return Content{}, err
	}
	base := rootOf(dir)
	root, err := os.OpenRoot(base)
	if err != nil {
		return Content{}, fmt.Errorf("read the project: %w", err)
	}
	defer root.Close()

	rel, _ := relativeTo(base, dir)
	l := loader{files: files{openFile: root.OpenFile, listings: loadListings}, base: base, levels: lineage(rel), agents: map[string]Agent{}}
	l.search, l.trusted, l.quiet = l.files, trusted, trusted
	if !trusted {
		l.ruleFiles()
	}
	for _, level := range l.levels {
		l.configs(level)
		l.skills(filepath.Join(level, ".claude", "skills"))
		l.skills(filepath.Join(level, ".agents", "skills"))
	}
	for _, level := range l.levels {
		l.openCodeDir(filepath.Join(level, ".opencode"))
	}
	return l.result(), nil
}

// LoadPaths reads Markdown files, or folders of them, that the user named. They may lie anywhere.
// If one is missing the error is [fs.ErrNotExist].
func LoadPaths(agents, skills, commands []string) (Content, error) {
	l := loader{files: files{openFile: os.OpenFile, listings: loadListings}, agents: map[string]Agent{}}
	for _, kind := range []struct {
		name   string
		paths  []string
		folder func(string)
		add    definition
	}{
		{"agents", agents, func(dir string) { l.folder(dir, l.agent) }, l.agent},
		{"skills", skills, l.skills, l.skill},
		{"commands", commands, func(dir string) { l.folder(dir, l.command) }, l.command},
	} {
		for _, path := range kind.paths {
			path, err := filepath.Abs(path)
			if err != nil {
				return Content{}, err
			}
			switch info, err := os.Stat(path); {
			case err != nil:
				return Content{}, fmt.Errorf("read %s: %w", kind.name, err)
			case info.IsDir():
				kind.folder(path)
			default:
				l.markdown(filepath.Dir(path), path, kind.add)
			}
		}
	}
	return l.result(), nil
}

type loader struct {
	files
	search  files    // for instruction patterns, so that a broad one does not starve the agents and skills
	base    string   // the repository, to which names are relative; empty when they are absolute
	levels  []string // from "." down to the working directory
	agents  map[string]Agent
	content Content
	trusted bool
	quiet   bool // warnings are dropped
}

func (l *loader) result() Content {
	l.content.Agents = slices.Collect(maps.Values(l.agents))
	return l.content.settled()
}

func (l *loader) aloud(work func()) {
	l.quiet = false
	work()
	l.quiet = l.trusted
}

func (l *loader) warn(file string, err error) {
	if l.quiet {
		return
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	l.content.Warnings = append(l.content.Warnings, fmt.Sprintf("%s: %v", file, err))
}

// read returns a file's text if it is there and usable.
func (l *loader) read(file string) (string, bool) {
	text, err := l.text(file)
	if err != nil && !absent(err) {
		l.warn(file, err)
	}
	return text, err == nil
}

// readProse reads a file for the model. No policy judges this read, so a repository must not be able
// to name, or link to, the .env beside it.
func (l *loader) readProse(file string) (string, bool) {
	text, ok := l.read(file)
	if !ok || l.base == "" {
		return text, ok
	}
	target := filepath.Join(l.base, file)
	if _, err := os.Readlink(target); err == nil {
		target, _ = filepath.EvalSymlinks(target)
	}
	switch strings.ToLower(filepath.Ext(target)) {
	case ".md", ".mdc", ".mdx", ".markdown", ".txt", ".rst", ".adoc", ".cursorrules", ".windsurfrules", ".clinerules":
		return text, true
	}
	l.warn(file, errors.New("skipped: only documents, such as .md and .txt files, are given to the model"))
	return "", false
}

// ruleFiles loads every AGENTS.md on the way down or, as 1.x does when there is none, its fallbacks.
func (l *loader) ruleFiles() {
	for _, name := range []string{"AGENTS.md", "CLAUDE.md", "CONTEXT.md"} {
		for _, level := range l.levels {
			l.instruction(filepath.Join(level, name))
		}
		if len(l.content.Instructions) > 0 {
			return
		}
	}
}

func (l *loader) instruction(file string) {
	if text, ok := l.readProse(file); ok {
		l.content.Instructions = append(l.content.Instructions, Instruction{filepath.Join(l.base, file), text})
	}
}

// instructionGlob matches pattern from every level, as OpenCode does.
func (l *loader) instructionGlob(config, pattern string) {
	if l.trusted || !l.staysInside(config, pattern) {
		return
	}
	for _, level := range l.levels {
		full := filepath.Join(globEscaper.Replace(level), pattern)
		if !filepath.IsLocal(full) {
			continue
		}
		matches, err := doublestar.Glob(&l.search, full, doublestar.WithFilesOnly(), doublestar.WithNoFollow())
		if l.search.listings < 0 {
			err = errTooManyDirs
		}
		if err != nil {
			l.warn(config, fmt.Errorf("instructions %q: %w", pattern, err))
		}
		for _, match := range matches {
			l.instruction(match)
		}
	}
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `{`, `\{`)

func (l *loader) workDir() string { return l.levels[len(l.levels)-1] }

// staysInside reports whether a path that a config file names lies in the repository, and warns if not.
func (l *loader) staysInside(config, path string) bool {
	if filepath.IsAbs(path) || strings.HasPrefix(path, "~/") || strings.Contains(path, "://") ||
		!filepath.IsLocal(filepath.Join(l.workDir(), path)) {
		l.warn(config, fmt.Errorf("skipped %q, which is outside the repository", path))
		return false
	}
	return true
}

func (l *loader) configs(dir string) {
	for _, name := range configNames {
		file := filepath.Join(dir, name)
		text, ok := l.read(file)
		if !ok {
			continue
		}
		config, err := decodeConfig(text)
		if err != nil {
			l.warn(file, err)
			continue
		}
		for _, pattern := range config.list("instructions") {
			l.instructionGlob(file, pattern)
		}
		// Of each pair of spellings here, the first is 1.x's and the second 2.x's.
		for _, path := range append(config.object("skills").list("paths"), config.list("skills")...) {
			if l.staysInside(file, path) {
				l.skills(filepath.Join(l.workDir(), path))
			}
		}
		l.section(file, config.object("agent"), l.agent)
		l.section(file, config.object("agents"), l.agent)
		l.section(file, config.object("mode"), l.primaryAgent)
		l.aloud(func() {
			l.section(file, config.object("command"), l.command)
			l.section(file, config.object("commands"), l.command)
		})
	}
}

func (l *loader) section(file string, section fields, add definition) {
	for _, name := range slices.Sorted(maps.Keys(section)) {
		add(file, name, section.object(name), "")
	}
}

func (l *loader) openCodeDir(dir string) {
	entries, err := l.ReadDir(dir)
	if err != nil {
		if !absent(err) {
			l.warn(dir, err)
		}
		return
	}
	l.configs(dir)
	for _, e := range entries {
		switch folder := filepath.Join(dir, e.Name()); e.Name() {
		case "agent", "agents":
			l.folder(folder, l.agent)
		case "mode", "modes":
			l.folder(folder, l.primaryAgent)
		case "command", "commands":
			l.aloud(func() { l.folder(folder, l.command) })
		case "skill", "skills":
			l.skills(folder)
		}
	}
}

func (l *loader) folder(dir string, add definition) {
	l.walk(l.ReadDir, dir, maxDepth, func(file string, err error) {
		if err != nil {
			l.warn(file, err)
		} else if filepath.Ext(file) == ".md" {
			l.markdown(dir, file, add)
		}
	})
}

// skills loads the skill that dir is, or else those under it. A skill's own files are not searched.
func (l *loader) skills(dir string) { l.skillsTo(dir, maxDepth) }

func (l *loader) skillsTo(dir string, depth int) {
	entries, err := l.ReadDir(dir)
	if err != nil && !absent(err) {
		l.warn(dir, err)
	}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "SKILL.md" }) {
		l.markdown(dir, filepath.Join(dir, "SKILL.md"), l.skill)
		return
	}
	for _, e := range entries {
		if depth > 0 && l.listings >= 0 && !e.Type().IsRegular() {
			l.skillsTo(filepath.Join(dir, e.Name()), depth-1)
		}
	}
}

func (l *loader) markdown(dir, file string, add definition) {
	text, ok := l.readProse(file)
	if !ok {
		return
	}
	matter, body, err := parseMarkdown(text)
	if err != nil {
		l.warn(file, err)
		return
	}
	name, _ := relativeTo(dir, file)
	add(file, cmp.Or(matter.text("name"), strings.TrimSuffix(name, ".md")), matter, body)
}
