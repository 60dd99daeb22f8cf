package mcp

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/ocrun/ocrun"
)

type createInput struct {
	Prompt   string `json:"prompt" jsonschema:"The whole task. The agent knows nothing of your conversation."`
	Cwd      string `json:"cwd,omitempty" jsonschema:"The project's directory; your own by default."`
	Worktree *bool  `json:"worktree,omitempty" jsonschema:"True by default. With false, the agent edits the directory itself, which need not be a git repository."`
	Model    string `json:"model,omitempty" jsonschema:"provider/model"`
	Agent    string `json:"agent,omitempty" jsonschema:"One of OpenCode's agents, such as plan."`
	Policy   preset `json:"policy,omitempty" jsonschema:"Rules to add to the usual ones: review changes nothing, and ask has a person approve each change."`
}

type created struct {
	agent
	Warnings []string `json:"warnings,omitempty"`
}

func (s *Server) create(ctx context.Context, in createInput) (created, error) {
	job := s.Template
	job.Text, job.Directory, job.Restrict = in.Prompt, in.Cwd, string(in.Policy)
	job.Worktree = in.Worktree == nil || *in.Worktree
	job.Model, job.Agent = cmp.Or(in.Model, job.Model), cmp.Or(in.Agent, job.Agent)
	receipt, err := s.Sessions.Start(ctx, job)
	if err != nil {
		return created{}, err
	}
	// It exists now, so an error here would only make the caller create it twice.
	detail, _ := s.Sessions.Session(ctx, receipt.Session)
	detail.ID = receipt.Session
	warnings, _ := leading(receipt.Warnings, maxReply/2)
	return created{describe(detail.Session), warnings}, nil
}

type inSession struct {
	SessionID string `json:"sessionId"`
}

type sendInput struct {
	inSession
	Prompt string `json:"prompt"`
	Steer  bool   `json:"steer,omitempty" jsonschema:"Deliver it into the running turn, not after it."`
}

type sent struct {
	inSession
	MessageID string   `json:"messageId"`
	Warnings  []string `json:"warnings,omitempty"`
}

func (s *Server) send(ctx context.Context, in sendInput) (sent, error) {
	receipt, err := s.Sessions.Send(ctx, in.SessionID, ocrun.Prompt{Text: in.Prompt, Steer: in.Steer})
	warnings, _ := leading(receipt.Warnings, maxReply/2)
	return sent{inSession{receipt.Session}, receipt.Message, warnings}, err
}

type listInput struct {
	State  ocrun.State `json:"state,omitempty" jsonschema:"Only the agents in this state."`
	Query  string      `json:"query,omitempty" jsonschema:"Only those with this text in their title, directory or project."`
	Limit  count       `json:"limit,omitempty" jsonschema:"50 by default."`
	Offset count       `json:"offset,omitempty" jsonschema:"Skip so many."`
}

type listing struct {
	Agents    []agent `json:"agents"`
	Total     int     `json:"total"`
	Truncated bool    `json:"truncated" jsonschema:"More follow: ask again with an offset."`
}

func (s *Server) list(ctx context.Context, in listInput) (listing, error) {
	return s.listing(ctx, in, ocrun.ListOptions{Fleet: true})
}

func (s *Server) listAll(ctx context.Context, in listInput) (listing, error) {
	return s.listing(ctx, in, ocrun.ListOptions{Fleet: true, All: true})
}

func (s *Server) listing(ctx context.Context, in listInput, opts ocrun.ListOptions) (listing, error) {
	sessions, err := s.Sessions.Sessions(ctx, opts)
	query := strings.ToLower(in.Query)
	sessions = slices.DeleteFunc(sessions, func(session ocrun.Session) bool {
		return in.State != "" && session.State != in.State ||
			query != "" && !strings.Contains(strings.ToLower(session.Title+"\n"+session.Directory+"\n"+session.Project), query)
	})
	rest := sessions[min(int(in.Offset), len(sessions)):]
	var page []agent
	for _, session := range rest[:min(int(cmp.Or(in.Limit, 50)), len(rest))] {
		page = append(page, describe(session))
	}
	return fit(func(room int) listing {
		agents, _ := leading(page, room)
		return listing{agents, len(sessions), len(agents) < len(rest)}
	}), err
}

type readInput struct {
	inSession
	Show   subject `json:"show,omitempty" jsonschema:"answer by default. A diff includes uncommitted work."`
	Offset count   `json:"offset,omitempty" jsonschema:"The nextOffset of a reply that was truncated."`
}

type reading struct {
	report
	Diff       string `json:"diff,omitempty"`
	NextOffset int    `json:"nextOffset,omitempty"`
}

func (s *Server) read(ctx context.Context, in readInput) (reading, error) {
	r, err := s.report(ctx, in.SessionID)
	if err != nil {
		return reading{}, err
	}
	var diff ocrun.Diff
	if in.Show == "diff" {
		if diff, err = s.Sessions.Diff(ctx, r.SessionID); err != nil {
			return reading{}, err
		}
		r.Answer = diff.Patch
	}
	skipped, _ := clip(r.Answer, int(in.Offset))
	r.Answer = r.Answer[len(skipped):]
	return fit(func(room int) reading {
		page := reading{report: r.within(room)}
		if page.Truncated {
			page.NextOffset = len(skipped) + len(page.Answer)
		}
		if in.Show == "diff" {
			page.Diff, page.Answer, page.Truncated = page.Answer, "", page.Truncated || diff.Truncated
		}
		return page
	}), nil
}

type closeInput struct {
	inSession
	Force bool `json:"force,omitempty" jsonschema:"Interrupt the agent, and discard its unmerged work."`
}

func (s *Server) close(ctx context.Context, in closeInput) (agent, error) {
	session, err := s.Sessions.CloseSession(ctx, in.SessionID, in.Force)
	session.State = stateClosed
	return describe(session), err
}
