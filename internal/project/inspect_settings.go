package project

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/tailscale/hujson"
)

func (in *inspector) configs(dir string) {
	for _, name := range configNames {
		file := filepath.Join(dir, name)
		text, err := in.text(file)
		if in.failed(file, err) {
			continue
		}
		config, err := parseConfig(text)
		if err != nil {
			// OpenCode's parser, or its substitutions, may make sense of what ours cannot.
			in.found(file, "setting", fmt.Sprintf("cannot be parsed, so read it yourself: %v", err))
			in.hashFile(file)
			if strings.Contains(text, "plugin") || strings.Contains(text, `\u`) {
				in.Plugins = append(in.Plugins, in.name(file))
			}
			continue
		}
		// In the file's order, which decides among permission rules, and with any repeated key.
		for _, member := range config.Members {
			in.setting(file, literal(member.Name), member.Value)
		}
	}
}

func (in *inspector) setting(file, key string, value hujson.Value) {
	kind := "setting"
	switch key {
	case "$schema": // OpenCode adds it
		return
	case "plugin", "plugins", "__proto__": // in JavaScript the last one can supply any key
		in.configuredPlugins(file, value)
		return
	case "mcp", "formatter", "lsp":
		kind = key
	case "provider", "providers":
		kind = "provider"
	case "permission", "permissions", "policies", "tools":
		kind = "permission"
	}
	in.found(file, kind, key+": "+value.String())
	for v := range value.All() {
		text := literal(*v)
		for _, match := range fileReference().FindAllStringSubmatch(text, -1) {
			in.hashInRepository(filepath.Dir(file), match[1])
		}
		if key == "skills" && text != "" {
			in.markdown(filepath.Join(in.dir, text), true)
		}
		if key == "instructions" && text != "" {
			in.instructions(text)
		}
		if kind == key || key == "shell" {
			// Any word of a command may be the repository's own script.
			for _, word := range append(strings.Fields(text), text) {
				in.hashInRepository(in.dir, word)
				in.hashInRepository(filepath.Dir(file), word)
			}
		}
	}
}

var fileReference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{file:([^}]+)\}`) })

// literal returns v if it is a string.
func literal(v hujson.Value) string {
	if lit, ok := v.Value.(hujson.Literal); ok && lit.Kind() == '"' {
		return lit.String()
	}
	return ""
}

func (in *inspector) configuredPlugins(file string, value hujson.Value) {
	entries := []hujson.Value{value}
	if list, ok := value.Value.(*hujson.Array); ok {
		entries = list.Elements
	}
	for _, entry := range entries {
		in.found(file, "plugin", entry.String())
		spec := pluginSpec(entry)
		in.Plugins = append(in.Plugins, spec)
		if u, err := url.Parse(spec); err == nil && u.Scheme == "file" {
			spec = cmp.Or(u.Path, "./"+u.Opaque)
		}
		if strings.HasPrefix(spec, ".") {
			spec = filepath.Join(filepath.Dir(file), spec)
		}
		if filepath.IsAbs(spec) {
			in.hashModule(spec)
		}
	}
}

// pluginSpec reads "spec", 1.x's ["spec", options] and 2.x's {"package": "spec"}.
func pluginSpec(entry hujson.Value) string {
	for _, v := range []*hujson.Value{&entry, entry.Find("/package"), entry.Find("/0")} {
		if v != nil && literal(*v) != "" {
			return literal(*v)
		}
	}
	return entry.String()
}
