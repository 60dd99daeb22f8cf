package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/config"
	"github.com/ocrun/ocrun/internal/policy"
	"github.com/ocrun/ocrun/internal/workspace"
)

// CheckPrompt refuses a message that no session could accept.
func (s *Supervisor) CheckPrompt(prompt ocrun.Prompt) error { return refuse(checkPrompt(prompt)) }

// Pack resolves a job against this machine's settings and repository. It also
// returns the job's real directory, and warnings of what stays behind.
func (s *Supervisor) Pack(ctx context.Context, job ocrun.Job) (packed ocrun.FleetJob, dir string, warnings []string, err error) {
	defer func() { err = refuse(err) }()
	if job.Account != "" || job.Mode != "" || job.Tmux {
		return packed, "", nil, errors.New("--account, --mode and --tmux are each node's own choice: leave them out with --fleet")
	}
	if job.Directory, err = s.checkDirectory(job.Directory); err != nil {
		return packed, "", nil, err
	}
	env, err := s.Environment(ctx, job.Env)
	if err = cmp.Or(checkPrompt(job.Prompt), err); err != nil {
		return packed, "", nil, err
	}
	_, profile, err := s.profileFor(job, env)
	if err != nil {
		return packed, "", nil, err
	}
	if packed, err = s.packProfile(profile, job); err != nil {
		return packed, "", nil, err
	}
	var left string
	var looking sync.WaitGroup
	// Origin reports whatever is wrong with the repository.
	looking.Go(func() {
		packed.Subdir, _ = workspace.Subdir(ctx, job.Directory, env)
		left, _ = workspace.Uncommitted(ctx, job.Directory, env)
	})
	packed.Remote, packed.Commit, err = workspace.Origin(ctx, job.Directory, job.Base, env)
	if looking.Wait(); left != "" {
		warnings = append(warnings, "uncommitted changes stay behind, and the agent will not see them: "+left)
	}
	if len(profile.MCP)+len(profile.Agents)+len(profile.Skills)+len(profile.Commands) > 0 {
		warnings = append(warnings, "the profile's MCP servers, agents, skills and commands stay behind: a node has its own, and the repository's")
	}
	return packed, job.Directory, warnings, err
}

func (s *Supervisor) packProfile(profile config.Profile, job ocrun.Job) (ocrun.FleetJob, error) {
	packed := ocrun.FleetJob{
		Prompt: job.Prompt, Model: profile.Model, Variant: profile.Variant, Agent: profile.Agent,
		Setup: profile.Setup, Check: profile.Check, Declare: profile.Declare, Retry: profile.Retry, Without: job.Without,
	}
	packed.Env, packed.Attached = nil, false
	// A limit that nobody chose is left to the node.
	usual, _ := config.Settings{}.Named("")
	packed.MaxCostUSD = profile.MaxCostUSD
	packed.MaxSteps = cmp.Or(job.MaxSteps, unless(profile.MaxSteps, usual.MaxSteps))
	packed.Timeout = cmp.Or(job.Timeout, unless(profile.Timeout, usual.Timeout))
	packed.IdleTimeout = cmp.Or(job.IdleTimeout, unless(profile.IdleTimeout, usual.IdleTimeout))
	packed.ApprovalTimeout = cmp.Or(job.ApprovalTimeout, unless(profile.ApprovalTimeout, usual.ApprovalTimeout))

	if profile.Persona != "" {
		packed.System = append(packed.System, profile.Persona)
	}
	for _, path := range profile.Context {
		text, err := config.ReadFile(path)
		if err != nil {
			return packed, fmt.Errorf("cannot read the profile's context: %w", err)
		}
		packed.System = append(packed.System, string(text))
	}
	layers, _, err := s.rules(profile, job.Directory)
	if err != nil {
		return packed, err
	}
	own := &session{spec: spec{Rules: layers[:1]}}
	if err := own.restrict(job.Restrict); err != nil {
		return packed, err
	}
	for _, layer := range own.Rules {
		switch {
		case policy.IsPreset(layer.Name):
			packed.Presets = append(packed.Presets, layer.Name)
		case layer.Text == "": // a file without rules leaves all to the default
			packed.Presets = append(packed.Presets, usual.Policy)
		default:
			packed.PolicyText = layer.Text
		}
	}
	return packed, nil
}

func unless[T comparable](value, usual T) (chosen T) {
	if value != usual {
		chosen = value
	}
	return chosen
}
