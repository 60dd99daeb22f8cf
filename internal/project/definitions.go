package project

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// A definition records one agent, skill or command. name is the one that its place gives it.
type definition func(file, name string, f fields, body string)

// agent lays a definition over an earlier one of that name, field by field, as OpenCode does.
func (l *loader) agent(file, name string, f fields, body string) {
	if f["disable"] == true || f["disabled"] == true {
		delete(l.agents, name)
		return
	}
	old := l.agents[name]
	a := Agent{
		Name:        name,
		Description: cmp.Or(f.text("description"), old.Description),
		Mode:        cmp.Or(f.text("mode"), old.Mode),
		Prompt:      cmp.Or(body, f.text("prompt"), f.text("system"), old.Prompt),
		Model:       cmp.Or(f.model(), old.Model),
	}
	if !slices.Contains([]string{"", "primary", "subagent", "all"}, a.Mode) {
		l.warn(file, fmt.Errorf("agent %q has the mode %q: use primary, subagent or all", name, a.Mode))
		return
	}
	if strings.Contains(f.text("prompt")+f.text("system"), "{file:") {
		l.warn(file, fmt.Errorf("{file:} is not expanded in the prompt of agent %q: move it to .opencode/agents/%s.md", name, name))
	}
	if a != (Agent{Name: name}) {
		l.agents[name] = a
	}
}

func (l *loader) primaryAgent(file, name string, f fields, body string) {
	primary := fields{}
	maps.Copy(primary, f)
	primary["mode"] = "primary"
	l.agent(file, name, primary, body)
}

func (l *loader) skill(file, name string, f fields, body string) {
	path := filepath.Join(l.base, file)
	if name == "SKILL" {
		name = filepath.Base(filepath.Dir(path))
	}
	l.content.Skills = append(l.content.Skills, Skill{name, f.text("description"), path, body})
}

func (l *loader) command(file, name string, f fields, body string) {
	template := cmp.Or(body, f.text("template"))
	if template == "" {
		l.warn(file, fmt.Errorf("command %q has no template", name))
		return
	}
	l.content.Commands = append(l.content.Commands, Command{name, f.text("description"), template, f.text("agent"), f.model()})
}
