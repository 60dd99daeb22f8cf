package gate

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ocrun/ocrun/internal/policy"
	"github.com/ocrun/ocrun/internal/sandbox"
)

// verdict is a decision, and who made it.
type verdict struct {
	policy.Decision
	by string
}

func refusal(by, rule, format string, args ...any) verdict {
	return verdict{policy.Decision{Effect: policy.Deny, Rule: rule, Reason: fmt.Sprintf(format, args...)}, by}
}

// Scope is where the policy sees a session with these bounds work.
func Scope(b sandbox.Bounds) policy.Scope {
	return policy.Scope{Workspace: b.Workspace, Home: b.Home, Writable: append([]string{b.Temp}, b.Write...), Resolve: sandbox.Resolve}
}

// judge applies the policy and the bounds. The strictest finding wins.
func (t *Turn) judge(c *call) verdict {
	a := c.action
	if a.capability == forbidden {
		return refusal("policy", "built-in", "ocrun manages this session's directory, agent and schedule, so this tool is not available.")
	}
	if reason := t.overreach(c); reason != "" {
		return refusal("sandbox", "built-in", "%s", reason)
	}
	strictest := verdict{policy.Decision{Effect: policy.Allow, Rule: "built-in"}, "policy"}
	var keys []string
	for i, request := range t.readings(slices.Concat(a.requests, t.implied(c))) {
		v := verdict{t.Policy.Decide(t.scope, request), "policy"}
		if v.Effect == policy.Deny {
			return v
		}
		if reason := t.outOfBounds(request, a.searches); reason != "" {
			return refusal("sandbox", "sandbox", "%s", reason)
		}
		keys = append(keys, v.Keys...)
		if i == 0 || v.Effect == policy.Ask && strictest.Effect == policy.Allow {
			v.Reason = cmp.Or(v.Reason, strictest.Reason)
			strictest = v
		}
	}
	strictest.Keys = keys
	return strictest
}

// readings makes each path absolute, in every way that a file tool might: 2.x
// expands a leading ~, and ".." may be applied before or after a symlink.
func (t *Turn) readings(requests []policy.Request) (all []policy.Request) {
	for _, request := range requests {
		if request.Path == "" {
			request.Dir = t.workdir(request.Dir)
			all = append(all, request)
			continue
		}
		paths := []string{t.absolute(request.Path)}
		if request.Path == "~" || strings.HasPrefix(request.Path, "~/") {
			paths = append(paths, t.Bounds.Home+request.Path[1:])
		}
		for _, path := range paths {
			for _, request.Path = range slices.Compact([]string{filepath.Clean(path), path}) {
				all = append(all, request)
			}
		}
	}
	return all
}

// workdir is where a command is judged and run. 2.x lets the model start it with ~.
func (t *Turn) workdir(dir string) string {
	if dir == "~" || strings.HasPrefix(dir, "~/") {
		dir = t.Bounds.Home + dir[1:]
	}
	return filepath.Clean(t.absolute(dir))
}

func (t *Turn) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return t.Directory + "/" + path
}

// outOfBounds holds the tools that run inside OpenCode, where Landlock does not
// reach, to the bounds of the session's commands.
func (t *Turn) outOfBounds(r policy.Request, searches bool) (reason string) {
	switch r.Capability {
	case policy.NetFetch:
		// Code mode's fetch() would read a file: address.
		if address, err := url.Parse(r.URL); r.URL != "" && (err != nil || address.Scheme != "http" && address.Scheme != "https") {
			return "Only http and https addresses can be fetched."
		}
	case policy.FileRead, policy.FileWrite:
		switch err := t.Bounds.Permit(r.Path, r.Capability == policy.FileWrite, searches); {
		case err == nil:
		case r.Capability == policy.FileRead && t.Outputs.hold(r.Path):
			if !t.Outputs.Own(r.Path) {
				return "Only a file that has the output of one of this session's own calls can be read there, by its whole path."
			}
		default:
			return fmt.Sprintf("The sandbox refuses this: %v. The user can grant a path under [sandbox] in ocrun's config.toml.", err)
		}
	}
	return ""
}
