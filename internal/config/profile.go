package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/policy"
)

// Profile is a way to run sessions. A zero field has no opinion, unless the
// settings spell it out.
type Profile struct {
	Mode    ocrun.Mode `toml:"mode"`
	Model   string     `toml:"model"`
	Variant string     `toml:"variant"`
	Agent   string     `toml:"agent"`
	Account string     `toml:"account"`
	Policy  string     `toml:"policy"`

	MaxCostUSD      float64        `toml:"max_cost"`
	MaxSteps        int            `toml:"max_steps"`
	Timeout         ocrun.Duration `toml:"timeout"`
	IdleTimeout     ocrun.Duration `toml:"idle_timeout"`
	ApprovalTimeout ocrun.Duration `toml:"approval_timeout"`
	Retry           int            `toml:"retry"`

	Check   string `toml:"check"`
	Declare bool   `toml:"declare"`
	// Setup runs in a new worktree, before the first turn.
	Setup string `toml:"setup"`
	// Launcher is the command line that starts OpenCode.
	Launcher string `toml:"launcher"`

	// Delegate lets the agent create sessions: MaxDepth levels of them, and
	// MaxAgents at a time in all.
	Delegate  bool `toml:"delegate"`
	MaxDepth  int  `toml:"max_depth"`
	MaxAgents int  `toml:"max_agents"`

	// Persona and the Context files join the system prompt.
	Persona string   `toml:"persona"`
	Context []string `toml:"context"`
	// Agents, Skills and Commands name Markdown files, or folders of them.
	Agents   []string             `toml:"agents"`
	Skills   []string             `toml:"skills"`
	Commands []string             `toml:"commands"`
	MCP      map[string]MCPServer `toml:"mcp"`

	off []string // the keys that were written as false or ""
}

// MCPServer is a local server's command, or a remote one's address. Each value
// of Env and Headers may name variables of the caller, as in "Bearer ${TOKEN}".
type MCPServer struct {
	Command []string          `toml:"command"`
	Env     map[string]string `toml:"env"`
	URL     string            `toml:"url"`
	Headers map[string]string `toml:"headers"`
}

func defaults() Profile {
	return Profile{
		Mode:            ocrun.ModeServer,
		Policy:          "workspace",
		MaxSteps:        1000,
		MaxDepth:        2,
		MaxAgents:       8,
		Timeout:         ocrun.Duration(2 * time.Hour),
		IdleTimeout:     ocrun.Duration(10 * time.Minute),
		ApprovalTimeout: ocrun.Duration(3 * time.Minute),
	}
}

// Resolve fills in what a job leaves open: from the OCRUN_* variables of env,
// then its profile, then the top-level keys, then the defaults. It also returns
// the profile's name.
func (s Settings) Resolve(job ocrun.Job, env []string) (Profile, string, error) {
	// A misspelt name must not drop the policy, the hooks and the limits without a word.
	if s.missing && environ.Get(env, "OCRUN_CONFIG") != "" {
		return Profile{}, "", fmt.Errorf("OCRUN_CONFIG names %s, which does not exist: correct it, or unset it", s.path)
	}
	name := cmp.Or(job.Profile, environ.Get(env, "OCRUN_PROFILE"), s.DefaultProfile)
	named, err := s.Named(name)
	if err != nil {
		return Profile{}, "", err
	}
	variables, err := fromVariables(env)
	if err != nil {
		return Profile{}, "", err
	}
	for _, key := range job.Without {
		if !slices.Contains([]string{"check", "declare", "retry"}, key) {
			return Profile{}, "", fmt.Errorf("a job can go without check, declare or retry, but not %q", key)
		}
	}
	flags := Profile{
		Mode: job.Mode, Model: job.Model, Variant: job.Variant, Agent: job.Agent, Account: job.Account, Policy: job.Policy,
		MaxCostUSD: job.MaxCostUSD, MaxSteps: job.MaxSteps, Timeout: job.Timeout, IdleTimeout: job.IdleTimeout,
		ApprovalTimeout: job.ApprovalTimeout, Retry: job.Retry, Check: job.Check, Declare: job.Declare, off: job.Without,
	}
	resolved := flags.over(variables.over(named))
	return resolved, name, resolved.validate()
}

// Named returns a profile on top of the top-level keys and the defaults. The
// empty name is those alone.
func (s Settings) Named(name string) (Profile, error) {
	profile, ok := s.Profiles[name]
	if !ok && name != "" {
		known := cmp.Or(strings.Join(slices.Sorted(maps.Keys(s.Profiles)), ", "), "none")
		return profile, fmt.Errorf("there is no [profile.%s] in %s: it has %s", name, s.path, known)
	}
	return profile.over(s.Profile).over(defaults()), nil
}

// Limits returns the profile's limits.
func (p Profile) Limits() ocrun.Limits {
	return ocrun.Limits{MaxCostUSD: p.MaxCostUSD, MaxSteps: p.MaxSteps, Timeout: p.Timeout, IdleTimeout: p.IdleTimeout}
}

// over returns p, with base's values where p has none. Lists and tables add up.
func (p Profile) over(base Profile) Profile {
	servers := map[string]MCPServer{}
	maps.Copy(servers, base.MCP)
	maps.Copy(servers, p.MCP)
	merged := Profile{
		Mode:            cmp.Or(p.Mode, base.Mode),
		Model:           cmp.Or(p.Model, base.Model),
		Variant:         cmp.Or(p.Variant, base.Variant),
		Agent:           cmp.Or(p.Agent, base.Agent),
		Account:         cmp.Or(p.Account, base.Account),
		Policy:          cmp.Or(p.Policy, base.Policy),
		MaxCostUSD:      cmp.Or(p.MaxCostUSD, base.MaxCostUSD),
		MaxSteps:        cmp.Or(p.MaxSteps, base.MaxSteps),
		Timeout:         cmp.Or(p.Timeout, base.Timeout),
		IdleTimeout:     cmp.Or(p.IdleTimeout, base.IdleTimeout),
		ApprovalTimeout: cmp.Or(p.ApprovalTimeout, base.ApprovalTimeout),
		Retry:           cmp.Or(p.Retry, base.Retry),
		Check:           cmp.Or(p.Check, base.Check),
		Declare:         p.Declare || base.Declare,
		Setup:           cmp.Or(p.Setup, base.Setup),
		Launcher:        cmp.Or(p.Launcher, base.Launcher),
		Delegate:        p.Delegate || base.Delegate,
		MaxDepth:        cmp.Or(p.MaxDepth, base.MaxDepth),
		MaxAgents:       cmp.Or(p.MaxAgents, base.MaxAgents),
		Persona:         cmp.Or(p.Persona, base.Persona),
		Context:         slices.Concat(base.Context, p.Context),
		Agents:          slices.Concat(base.Agents, p.Agents),
		Skills:          slices.Concat(base.Skills, p.Skills),
		Commands:        slices.Concat(base.Commands, p.Commands),
		MCP:             servers,
	}
	for _, key := range p.off {
		merged.field(key).SetZero()
	}
	return merged
}

// field returns the field that holds a key. It is not valid if there is none.
func (p *Profile) field(key string) reflect.Value {
	for field, value := range reflect.ValueOf(p).Elem().Fields() {
		if field.Tag.Get("toml") == key {
			return value
		}
	}
	return reflect.Value{}
}

func fromVariables(env []string) (p Profile, err error) {
	for _, key := range []string{
		"mode", "model", "variant", "agent", "account", "policy", "check", "retry",
		"max_cost", "max_steps", "timeout", "idle_timeout", "approval_timeout",
	} {
		name := "OCRUN_" + strings.ToUpper(key)
		// An empty variable is how CI passes one that is not set.
		if value := strings.TrimSpace(environ.Get(env, name)); value != "" {
			if err := cmp.Or(parseInto(p.field(key), value), p.markWritten(key)); err != nil {
				return p, fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return p, nil
}

func parseInto(field reflect.Value, text string) (err error) {
	switch into := field.Addr().Interface().(type) {
	case *ocrun.Duration:
		return into.UnmarshalText([]byte(text))
	case *int:
		if *into, err = strconv.Atoi(text); err != nil {
			return fmt.Errorf("%q is not a whole number", text)
		}
	case *float64:
		if *into, err = strconv.ParseFloat(text, 64); err != nil {
			return fmt.Errorf("%q is not an amount of dollars: write it like 0.50", text)
		}
	default:
		field.SetString(text)
	}
	return nil
}

func (p *Profile) expand(absolute func(string) string) {
	if p.Policy != "" && !policy.IsPreset(p.Policy) {
		p.Policy = absolute(p.Policy)
	}
	for _, list := range [][]string{p.Context, p.Agents, p.Skills, p.Commands} {
		expandAll(list, absolute)
	}
	for _, server := range p.MCP {
		expandHome(server.Command, absolute)
	}
}

func (p Profile) validate() error {
	provider, model, _ := strings.Cut(p.Model, "/")
	switch {
	case !slices.Contains([]ocrun.Mode{ocrun.ModeServer, ocrun.ModeHeadless, ocrun.ModeTerminal}, p.Mode):
		return fmt.Errorf("there is no mode %q: use server, headless or terminal", p.Mode)
	case p.Model != "" && (provider == "" || model == ""):
		return fmt.Errorf("the model %q is not of the form provider/model: `opencode models` lists them", p.Model)
	case math.IsInf(p.MaxCostUSD, 0) || !(p.MaxCostUSD >= 0):
		return errors.New("max_cost must be an amount of dollars, such as 5.0")
	case p.MaxSteps < 0 || p.Retry < 0 || p.MaxDepth < 0 || p.MaxAgents < 0:
		return errors.New("max_steps, retry, max_depth and max_agents cannot be negative")
	}
	for name, server := range p.MCP {
		if (len(server.Command) == 0) == (server.URL == "") {
			return fmt.Errorf("the MCP server %q needs either a command or a url", name)
		}
	}
	return nil
}
