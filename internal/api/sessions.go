package api

import (
	"context"
	"time"

	"github.com/ocrun/ocrun"
)

type sessionFromCaller struct {
	InSession
	FromCaller
}

func (a *API) addSessions() {
	a.addList()

	handle(a, operation("show", "GET /v1/sessions/{id}", "Show a session"),
		func(ctx context.Context, in *InSession) (ocrun.Detail, error) { return a.supervisor.Show(ctx, in.ID) })

	handle(a, operation("stop", "POST /v1/sessions/{id}/stop", "Take a session offline"),
		func(ctx context.Context, in *InSession) (ocrun.Session, error) { return a.supervisor.Stop(ctx, in.ID) })

	handle(a, operation("resume", "POST /v1/sessions/{id}/resume", "Bring a session online"),
		func(ctx context.Context, in *sessionFromCaller) (ocrun.Session, error) {
			return a.supervisor.Resume(ctx, in.ID, in.env())
		})

	handle(a, operation("fork", "POST /v1/sessions/{id}/fork", "Copy a session's conversation and worktree"),
		func(ctx context.Context, in *sessionFromCaller) (ocrun.Session, error) {
			return a.supervisor.Fork(ctx, in.ID, in.env())
		})

	handle(a, operation("rewind", "POST /v1/sessions/{id}/rewind", "Take the conversation and the files back to an earlier turn"),
		func(ctx context.Context, in *struct {
			InSession
			FromCaller
			Turn  int  `query:"turn" required:"true" doc:"The last turn to keep: 0 is the start, and -1 undoes one turn."`
			Force bool `query:"force" doc:"Overwrite later edits that clash."`
		}) (ocrun.Rewound, error) {
			return a.supervisor.Rewind(ctx, in.ID, in.Turn, in.Force, in.env())
		})

	handle(a, operation("diff", "GET /v1/sessions/{id}/diff", "Show what the agent changed"),
		func(ctx context.Context, in *InSession) (ocrun.Diff, error) { return a.supervisor.Diff(ctx, in.ID) })

	handle(a, operation("merge", "POST /v1/sessions/{id}/merge", "Merge a session's worktree into the current branch"),
		func(ctx context.Context, in *sessionFromCaller) (ocrun.Merged, error) {
			return a.supervisor.Merge(ctx, in.ID, in.env())
		})

	handle(a, operation("close", "DELETE /v1/sessions/{id}", "Remove a session"),
		func(ctx context.Context, in *struct {
			InSession
			Force bool `query:"force" doc:"Also if it is busy, or has unmerged work."`
		}) (ocrun.Session, error) {
			return a.supervisor.CloseSession(ctx, in.ID, in.Force)
		})

	handle(a, operation("collect", "POST /v1/gc", "Close the sessions that have slept for long"),
		func(ctx context.Context, in *struct {
			Seconds int64 `query:"seconds" required:"true" minimum:"0" maximum:"3153600000"`
			Force   bool  `query:"force" doc:"Also those with unmerged work."`
		}) (ocrun.Collected, error) {
			return a.supervisor.Collect(ctx, time.Duration(in.Seconds)*time.Second, in.Force)
		})
}
