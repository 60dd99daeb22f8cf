package hooks

import (
	"context"
	"maps"
	"slices"
	"sync"
)

// A Session is where hooks run. They are the user's own, and run unconfined.
type Session struct {
	ID, Dir, TranscriptPath string
	// Env is the hooks' whole environment, but for PWD and CLAUDE_PROJECT_DIR. Its PATH loses what an agent could write.
	Env []string
}

// SessionStart runs the hooks for a source such as "startup" or "resume". They cannot block.
func (s *Set) SessionStart(ctx context.Context, session Session, source string) Verdict {
	hooks := s.hooks(sessionStart)
	if hooks == nil {
		return Verdict{}
	}
	hooks = slices.DeleteFunc(slices.Clone(hooks), func(h *hook) bool { return !h.matcher.matches(source) })
	return fire(ctx, session, hooks, payload{"source": source})
}

// UserPromptSubmit runs before a prompt reaches the model. Block rejects the prompt, with a Reason for the user.
func (s *Set) UserPromptSubmit(ctx context.Context, session Session, prompt string) Verdict {
	hooks := s.hooks(userPromptSubmit)
	if hooks == nil {
		return Verdict{}
	}
	return fire(ctx, session, hooks, payload{"prompt": prompt})
}

// PreToolUse runs before a call. It blocks the call if a hook cannot start or does not finish.
func (s *Set) PreToolUse(ctx context.Context, session Session, call Call) Verdict {
	return s.toolEvent(ctx, preToolUse, session, call, "")
}

// PostToolUse runs after a call has succeeded. Block means that the model must read Reason with the result.
func (s *Set) PostToolUse(ctx context.Context, session Session, call Call, output string) Verdict {
	return s.toolEvent(ctx, postToolUse, session, call, output)
}

// Stop runs when the agent has given its answer. Block sends the agent back with Reason.
// Active says that a Stop hook has already done so in this turn.
func (s *Set) Stop(ctx context.Context, session Session, lastAnswer string, active bool) Verdict {
	hooks := s.hooks(stop)
	if hooks == nil {
		return Verdict{}
	}
	v := fire(ctx, session, hooks, payload{"last_assistant_message": lastAnswer, "stop_hook_active": active})
	v.Block = v.Block && !v.Halt
	return v
}

func (s *Set) hooks(event string) []*hook {
	if s == nil {
		return nil
	}
	return s.byEvent[event]
}

func (s *Set) toolEvent(ctx context.Context, event string, session Session, call Call, output string) (v Verdict) {
	hooks := s.hooks(event)
	if hooks == nil {
		return v
	}
	for _, use := range call.translate(session.Dir) {
		if event == postToolUse && use.removes { // a formatter would find no file
			continue
		}
		var runs []run
		for _, h := range hooks {
			i := slices.IndexFunc(use.names, h.matcher.matches)
			if i < 0 || !h.condition.holds(session, use) {
				continue
			}
			p := payload{"tool_name": use.names[i], "tool_input": use.input, "tool_use_id": call.ID}
			if call.AgentID != "" {
				p["agent_id"], p["agent_type"] = call.AgentID, call.AgentType
			}
			if event == postToolUse {
				p["tool_response"] = use.response(output)
			}
			runs = append(runs, run{h, p})
		}
		v.merge(runAll(ctx, session, runs))
		if v.Halt || v.Block && event == preToolUse {
			break
		}
	}
	return v
}

// A payload is the JSON object on a hook's standard input.
type payload map[string]any

func fire(ctx context.Context, session Session, hooks []*hook, p payload) Verdict {
	var runs []run
	for _, h := range hooks {
		if h.condition == nil { // Claude never runs a hook with a condition for an event without a tool
			runs = append(runs, run{h, maps.Clone(p)})
		}
	}
	return runAll(ctx, session, runs)
}

// runAll runs each distinct command once and all at the same time, as Claude does, and merges the verdicts in order.
func runAll(ctx context.Context, session Session, runs []run) (v Verdict) {
	verdicts := make([]Verdict, len(runs))
	var wg sync.WaitGroup
	for i, r := range runs {
		if !slices.ContainsFunc(runs[:i], func(earlier run) bool { return earlier.Command == r.Command && earlier.Async == r.Async }) {
			wg.Go(func() { verdicts[i] = r.verdict(ctx, session) })
		}
	}
	wg.Wait()
	for _, each := range verdicts {
		v.merge(each)
	}
	return v
}
