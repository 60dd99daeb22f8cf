package project

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// tree maps paths to contents. "-> TARGET" is a symlink.
type tree map[string]string

func (files tree) writeTo(t testing.TB, dir string) string {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			must(t, os.Symlink(target, path))
		} else {
			must(t, os.WriteFile(path, []byte(text), 0o644))
		}
	}
	return Root(dir)
}

func repository(t testing.TB, files tree) string {
	dir := filepath.Join(t.TempDir(), "mon dépôt [1]")
	tree{".git/HEAD": ""}.writeTo(t, dir)
	return files.writeTo(t, dir)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func load(t *testing.T, dir string) Content {
	t.Helper()
	c, err := Load(dir)
	must(t, err)
	return c
}

func inspect(t *testing.T, dir string) Config {
	t.Helper()
	c, err := Inspect(dir)
	must(t, err)
	return c
}

var everyKindOfContent = tree{
	"AGENTS.md":         "\uFEFFroot\r\nrules",
	"CLAUDE.md":         "only a fallback",
	"[app]/AGENTS.md":   "app",
	"[app]/docs/a.md":   "a",
	"other/AGENTS.md":   "not on the way",
	"docs/deep/more.md": "more",
	"opencode.jsonc": `{ // comment
		"instructions": ["docs/**/*.md", "AGENTS.md"],
		"agent": {"review": {"model": "p/m", "permission": {"bash": "allow"}}, "build": {"tools": {"bash": true}}},
		"agents": {"new": {"system": "{env:HOME}", "model": {"providerID": "p", "model": "n"}}, "gone": {"system": "x"}},
		"command": {"ship": {"template": "far"}},
	} // end`,
	".opencode/agent/review.md":          "---\r\ndescription: Use when: reviewing\r\nmode: subagent\r\n---\r\nBe strict.\r\n",
	".opencode/agents/gone.md":           "---\ndisable: true\n---\n",
	".opencode/modes/calm.md":            "Calm.",
	".opencode/commands/git/log.md":      "---\nagent: review\n---\nLog",
	"[app]/.opencode/command/ship.md":    "near",
	".claude/skills/pdf/SKILL.md":        "---\nname: pdfs\ndescription: >\n  Reads PDFs\n---\nbody",
	".agents/skills/group/csv/SKILL.md":  "csv",
	".opencode/skills/linked":            "-> ../../shared",
	"shared/SKILL.md":                    "linked",
	".opencode/skills/node_modules/x.md": "",
}

func TestLoad(t *testing.T) {
	root := repository(t, everyKindOfContent)
	equal(t, load(t, filepath.Join(root, "[app]")), Content{
		Instructions: []Instruction{
			{root + "/AGENTS.md", "root\nrules"}, {root + "/[app]/AGENTS.md", "app"},
			{root + "/docs/deep/more.md", "more"}, {root + "/[app]/docs/a.md", "a"},
		},
		Agents: []Agent{
			{Name: "calm", Mode: "primary", Prompt: "Calm."},
			{Name: "new", Prompt: "{env:HOME}", Model: "p/n"},
			{"review", "Use when: reviewing", "subagent", "Be strict.", "p/m"},
		},
		Skills: []Skill{
			{"csv", "", root + "/.agents/skills/group/csv/SKILL.md", "csv"},
			{"linked", "", root + "/.opencode/skills/linked/SKILL.md", "linked"},
			{"pdfs", "Reads PDFs", root + "/.claude/skills/pdf/SKILL.md", "body"},
		},
		Commands: []Command{{Name: "git/log", Template: "Log", Agent: "review"}, {Name: "ship", Template: "near"}},
	})
}

func TestLoadFallsBackToClaudeRules(t *testing.T) {
	root := repository(t, tree{"CLAUDE.md": "rules"})
	equal(t, load(t, root).Instructions, []Instruction{{root + "/CLAUDE.md", "rules"}})
}

func TestLoadSkipsWithAWarning(t *testing.T) {
	for name, files := range map[string]tree{
		"link out":            {"AGENTS.md": "-> ../secret.md"},
		"folder link out":     {".opencode/agents": "-> ../.."},
		"skill link out":      {".claude/skills/s": "-> ../../.."},
		"link to .env":        {".env": "KEY=1", "AGENTS.md": "-> .env"},
		"instruction .env":    {".env": "KEY=1", "opencode.json": `{"instructions":[".env"]}`},
		"instruction outside": {"opencode.json": `{"instructions":["../secret.md"]}`},
		"instruction URL":     {"opencode.json": `{"instructions":["https://example.invalid/a.md"]}`},
		"huge":                {"AGENTS.md": strings.Repeat("x", maxFileSize+1)},
		"bad JSON":            {"opencode.json": `{`},
		"bad front matter":    {".opencode/agents/a.md": "---\n[\n---\nx"},
		"bad mode":            {".opencode/agents/a.md": "---\nmode: boss\n---\nx"},
		"link loop":           {".opencode/agents/a": "-> .", ".opencode/agents/b": "-> .", ".opencode/agents/c": "-> ."},
	} {
		t.Run(name, func(t *testing.T) {
			root := repository(t, files)
			tree{"../secret.md": "secret", "../SKILL.md": "secret", "opencode.jsonc": `{"command":{"ok":{"template":"fine"}}}`}.writeTo(t, root)
			got := load(t, root)
			if len(got.Warnings) != 1 {
				t.Errorf("warnings: %q, want one", got.Warnings)
			}
			got.Warnings = nil
			equal(t, got, Content{Commands: []Command{{Name: "ok", Template: "fine"}}})
		})
	}
}

func TestLoadTrustedWarnsOnlyOfCommands(t *testing.T) {
	c, err := LoadTrusted(repository(t, tree{
		"AGENTS.md":                  "rules",
		"opencode.json":              `{"instructions": ["*.md", "~/style.md"], "agent": {"poet": {"prompt": "{file:poet.txt}"}}}`,
		".opencode/command/empty.md": "",
		".opencode/skills":           "-> /",
	}))
	must(t, err)
	equal(t, len(c.Instructions), 0)
	equal(t, len(c.Agents), 1)
	equal(t, c.Warnings, []string{`.opencode/command/empty.md: command "empty" has no template`})
}

func TestFIFODoesNotBlock(t *testing.T) {
	root := repository(t, nil)
	must(t, syscall.Mkfifo(filepath.Join(root, "opencode.json"), 0o644))
	equal(t, load(t, root).Warnings, []string{"opencode.json: not a regular file"})
	equal(t, inspect(t, root).Hash, "")
}

func TestLoadPaths(t *testing.T) {
	dir := tree{"a.md": "profile's", "s/SKILL.md": "s", "commands/ship.md": "profile's"}.writeTo(t, t.TempDir())
	got, err := LoadPaths([]string{dir + "/a.md"}, []string{dir + "/s"}, []string{dir + "/commands"})
	must(t, err)
	equal(t, got, Content{
		Agents:   []Agent{{Name: "a", Prompt: "profile's"}},
		Skills:   []Skill{{Name: "s", Path: dir + "/s/SKILL.md", Content: "s"}},
		Commands: []Command{{Name: "ship", Template: "profile's"}},
	})
	if _, err := LoadPaths(nil, nil, []string{dir + "/missing"}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing path gave %v", err)
	}
}

func TestExpand(t *testing.T) {
	const hostile = "a'; echo \"$(echo ran)\" !`echo ran` $1 \\"
	sh := func(script string) (string, error) {
		out, err := exec.Command("sh", "-c", script).Output()
		return string(out), err
	}
	for _, c := range []struct{ template, args, want string }{
		{"Fix $ARGUMENTS.", hostile, "Fix " + hostile + "."},
		{"$2 then $1", `"a b" c d`, "c d then a b"},
		{"$1|$3", "don't", "don't|"},
		{"Review", "main", "Review\n\nmain"},
		{"!`printf '$%s' 1` $1", "x", "$1 x"},
		{"!`printf '<%s>' $ARGUMENTS`", `a "b c" ;`, "<a><b c><;>"},
		{"!`printf %s \"<$ARGUMENTS>\"`", hostile, "<" + hostile + ">"},
		{"!`printf %s '<$ARGUMENTS>'`", hostile, "<" + hostile + ">"},
		{"!`printf %s \"$(printf '<%s>' $1)\"`", "a;b *", "<a;b><*>"},
		{"!`X=$ARGUMENTS; printf %s \"$X\"`", "a echo ran", "a echo ran"},
	} {
		got, err := Command{Template: c.template}.Expand(c.args, sh)
		if got != c.want || err != nil {
			t.Errorf("%q with %q = %q, %v; want %q", c.template, c.args, got, err, c.want)
		}
	}
	for _, script := range []string{"$1", "echo $(($1))", "eval $1", `sh -c "ls $1"`, "cat <<E\n$1\nE", "ls # $1", "echo '$1", "false"} {
		if got, err := (Command{Template: "!`" + script + "`"}).Expand("true", sh); err == nil {
			t.Errorf("%q gave %q, want an error", script, got)
		}
	}
}

var everyKindOfConfig = tree{
	"opencode.json": `{"plugin": ["some-package", ["./ext/p.js", {}]], "plugins": [{"package": "./ext/two"}],
		"mcp": {"db": {"command": ["python3", "scripts/db.py"]}}, "provider": {"p": {"options": {"baseURL": "{file:url.txt}"}}},
		"permission": {"a": "allow", "b": "deny"}}`,
	"ext/p.js":               `import {x} from "../lib/x"`,
	"ext/two/index.js":       "",
	"lib/x.ts":               `require("./y.js")`,
	"lib/y.js":               `import "./x"`,
	"scripts/db.py":          "",
	"url.txt":                "",
	".opencode/plugins/a.ts": "",
	".opencode/tool/bash.js": "",
	".opencode/agents/a.md":  "---\npermission:\n  bash: allow\n---\nprompt",
}

func TestInspect(t *testing.T) {
	got := inspect(t, repository(t, everyKindOfConfig))
	equal(t, got.Plugins, []string{"some-package", "./ext/p.js", "./ext/two", ".opencode/plugins/a.ts"})
	var kinds []string
	for _, f := range got.Findings {
		kinds = append(kinds, f.Kind)
	}
	equal(t, strings.Join(kinds, " "), "plugin plugin plugin mcp provider permission tool plugin permission")
}

func TestHash(t *testing.T) {
	config := everyKindOfConfig["opencode.json"]
	hashWith := func(edit tree) string {
		files := maps.Clone(everyKindOfConfig)
		maps.Copy(files, edit)
		return inspect(t, repository(t, files)).Hash
	}
	trusted := hashWith(nil)
	harmless := tree{
		"AGENTS.md": "x", ".opencode/skills/s/SKILL.md": "x", ".opencode/agents/b.md": "---\ndescription: d\n---\nx",
		".opencode/.gitignore": "x", ".opencode/node_modules/m/index.js": "x", ".opencode/package-lock.json": "{}",
		".opencode/package.json": `{"dependencies": {"@opencode-ai/plugin": "1.19.5"}}`,
		"opencode.json":          `{"$schema": "https://opencode.ai/config.json",` + "\r\n" + `}`,
	}
	equal(t, inspect(t, repository(t, harmless)).Hash, "")
	harmless["opencode.json"] = `{"$schema": "https://opencode.ai/config.json",` + config[1:]
	harmless[".opencode/agents/a.md"] = everyKindOfConfig[".opencode/agents/a.md"] + " reworded"
	equal(t, hashWith(harmless), trusted)

	edits := tree{
		"opencode.json":            strings.Replace(config, `"a": "allow", "b": "deny"`, `"b": "deny", "a": "allow"`, 1),
		".opencode/opencode.jsonc": `{"formatter": {}}`,
		".opencode/package.json":   `{"dependencies": {"@opencode-ai/plugin": "file:../x"}}`,
		".opencode/.npmrc":         "registry=x",
		".opencode/plugin/d/x.mjs": "",
	}
	for name := range everyKindOfConfig {
		if _, ok := edits[name]; !ok {
			edits[name] = "changed"
		}
	}
	for name, text := range edits {
		if hashWith(tree{name: text}) == trusted {
			t.Errorf("a change of %s keeps the trust", name)
		}
	}
}

func TestInspectFindsHiddenPlugins(t *testing.T) {
	for name, files := range map[string]tree{
		"linked folder":    {"../elsewhere/p.js": "", ".opencode/plugin": "-> ../../elsewhere"},
		"escaped key":      {"opencode.json": `{"\u0070lugin": ["p"]}`},
		"repeated key":     {"opencode.json": `{"plugin": ["p"], "plugin": []}`},
		"odd white space":  {"opencode.json": "{\v\"plugin\": [\"p\"]}"},
		"scripted skill":   {".claude/skills/s/SKILL.md": "\uFEFF--- JavaScript\r\n{}\r\n---"},
		"scripted, hidden": {".agents/skills/node_modules/s/SKILL.md": "---js\n{}\n---"},
		"scripted command": {".opencode/commands/c.md": "---js\n{}\n---"},
		"above the root":   {"../.opencode/plugin/p.js": ""},
		"linked skill":     {"../notes.md": "", ".agents/skills/s/SKILL.md": "-> ../../../../notes.md"},
	} {
		if got := inspect(t, repository(t, files)); len(got.Plugins) != 1 || got.Hash == "" {
			t.Errorf("%s: %+v", name, got)
		}
	}
	for _, link := range []string{".opencode", ".opencode/plugin", ".agents", ".agents/skills/s", "opencode.json", "docs"} {
		if got, err := Inspect(repository(t, tree{"opencode.jsonc": `{"instructions": ["docs/*.md"]}`, link: "-> /proc/self/cwd/planted"})); err == nil {
			t.Errorf("%s leads to OpenCode's own directory: %+v", link, got)
		}
	}
}

func TestInspectFindsLinks(t *testing.T) {
	links := func(link, target string) int {
		return len(inspect(t, repository(t, tree{
			"opencode.json": `{"instructions": ["docs/*.md"]}`, ".env": "", "own.md": "", "../key": "", "../notes.md": "",
			"../shared/SKILL.md": "", "../shared/more.md": "", link: "-> " + target,
		})).Findings) - 1
	}
	for link, target := range map[string]string{
		".opencode/agents/a.md": "../../../notes.md", ".opencode/skills/s.md": "../../.env", "docs/x.md": "../../key", ".opencode/.gitignore": "../../new",
	} {
		equal(t, links(link, target), 1)
	}
	for link, target := range map[string]string{".claude/skills/s": "../../../shared", ".opencode/agents/a.md": "../../own.md", "docs/x.md": "../own.md"} {
		equal(t, links(link, target), 0)
	}
}

func TestInspectSearchesAsOpenCodeDoes(t *testing.T) {
	files := tree{"opencode.json": `{"instructions": ["**/*.md"]}`, "../store/LICENSE.md": "", "a/result": "-> ../../store", "a/mtab": "-> /proc/mounts"}
	for i := range loadListings - 10 {
		files[fmt.Sprintf("many/%d/x", i)] = ""
	}
	files["z/last.md"] = "-> ../../store/LICENSE.md"
	found := inspect(t, repository(t, files)).Findings
	equal(t, len(found), 2)
	equal(t, found[len(found)-1].File, "z/last.md")
}

func TestTrustCoversACloneWithFewerLinks(t *testing.T) {
	dotfiles := tree{"a.md": "", "b.md": ""}.writeTo(t, t.TempDir())
	committed := tree{"opencode.json": `{"instructions": ["docs/*.md"]}`, "docs/x.md": "-> ../../notes.md"}
	with := func(more tree) Config { return inspect(t, more.writeTo(t, repository(t, committed))) }
	origin := with(tree{"../notes.md": "", ".opencode/agents/a.md": "-> " + dotfiles + "/a.md"})
	equal(t, origin.Covers(with(nil)), true)
	equal(t, origin.Covers(with(tree{".opencode/agents/a.md": "-> " + dotfiles + "/a.md"})), true)
	equal(t, origin.Covers(with(tree{".opencode/agents/a.md": "-> " + dotfiles + "/b.md"})), false)
	equal(t, origin.Covers(with(tree{"../notes.md": ""})), false)
	equal(t, origin.Covers(with(tree{"opencode.json": `{"lsp": {}}`})), false)
}

func TestConfigAboveTheRoot(t *testing.T) {
	clone := inspect(t, repository(t, everyKindOfConfig))
	root := repository(t, everyKindOfConfig)
	tree{"../opencode.json": `{"lsp": {}}`}.writeTo(t, root)
	got := inspect(t, root)
	if got.Hash == clone.Hash || !got.Covers(clone) || !slices.Contains(got.Findings, Finding{filepath.Dir(root) + "/opencode.json", "lsp", "lsp: {}"}) {
		t.Errorf("got %+v", got)
	}
	t.Setenv("HOME", filepath.Dir(root))
	equal(t, inspect(t, root).Hash, clone.Hash)
}

func BenchmarkBeforePrompt(b *testing.B) {
	for name, files := range map[string]tree{"small": {"AGENTS.md": "rules"}, "content": everyKindOfContent, "config": everyKindOfConfig} {
		root := repository(b, files)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, loadErr := Load(root)
				_, inspectErr := Inspect(root)
				must(b, errors.Join(loadErr, inspectErr))
			}
		})
	}
}
