// Package project reads what a repository offers OpenCode, as untrusted data.
//
// [Load] returns the part that is only text for the model: instructions, agents, skills and commands.
// [Inspect] lists and hashes the part that would run code or redirect a key, which stays off until
// the user trusts it. Both run before every prompt, so neither starts a process or walks the tree.
package project

import (
	"cmp"
	"slices"
)

// Content is the text that a repository or a profile offers the model.
// Agents, Skills and Commands are sorted by name, and no name is repeated.
type Content struct {
	Instructions []Instruction `json:"instructions,omitempty"`
	Agents       []Agent       `json:"agents,omitempty"`
	Skills       []Skill       `json:"skills,omitempty"`
	Commands     []Command     `json:"commands,omitempty"`
	Warnings     []string      `json:"warnings,omitempty"` // each names a file that was skipped, and why
}

// An Instruction is a file for the system prompt, such as AGENTS.md.
type Instruction struct {
	Path string `json:"path"` // absolute
	Text string `json:"text"`
}

// An Agent is an agent's definition without the permissions and tools that it asks for.
// An empty field leaves OpenCode's default, or the value of the built-in agent of that name.
type Agent struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Mode        string `json:"mode,omitempty"` // primary, subagent or all
	Prompt      string `json:"prompt,omitempty"`
	Model       string `json:"model,omitempty"` // provider/model
}

// A Skill is a SKILL.md.
type Skill struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Path        string `json:"path"`    // absolute
	Content     string `json:"content"` // without the front matter
}

// A Command is a slash command.
type Command struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Template    string `json:"template"`
	Agent       string `json:"agent,omitempty"`
	Model       string `json:"model,omitempty"`
}

// settled returns c with each instruction once, and the last definition of each name.
func (c Content) settled() Content {
	var instructions []Instruction
	for _, in := range c.Instructions {
		if !slices.Contains(instructions, in) {
			instructions = append(instructions, in)
		}
	}
	c.Instructions = instructions
	c.Agents = lastByName(c.Agents, func(a Agent) string { return a.Name })
	c.Skills = lastByName(c.Skills, func(s Skill) string { return s.Name })
	c.Commands = lastByName(c.Commands, func(c Command) string { return c.Name })
	return c
}

// lastByName sorts items in place and keeps the last of each name.
func lastByName[T any](items []T, name func(T) string) []T {
	slices.Reverse(items)
	slices.SortStableFunc(items, func(a, b T) int { return cmp.Compare(name(a), name(b)) })
	return slices.CompactFunc(items, func(a, b T) bool { return name(a) == name(b) })
}
