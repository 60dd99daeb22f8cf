package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/bench/storegen"
	"github.com/ocrun/ocrun/ocruntest"
)

func errorOf[T any](_ T, err error) error { return err }

func drain[T any](values iter.Seq2[T, error]) error {
	err := errors.New("the stream is empty")
	for _, err = range values {
	}
	return err
}

// readings are the commands that change nothing and need no OpenCode.
func readings() []command {
	transcript := func(id string, opts ocrun.TranscriptOptions) func(*world) error {
		return func(w *world) error { return errorOf(w.client.Transcript(w.ctx, id, opts)) }
	}
	search := func(session string, all bool) func(*world) error {
		return func(w *world) error {
			return errorOf(w.client.Search(w.ctx, ocrun.SearchQuery{Text: storegen.Needle, Session: session, All: all}))
		}
	}
	audit := func(filter ocrun.AuditFilter) func(*world) error {
		return func(w *world) error { return drain(w.client.Audit(w.ctx, filter)) }
	}
	hourAgo := time.Now().Add(-time.Hour)
	diff := func(name, session, want string) command {
		return command{
			name: name, want: want, cli: "diff {" + session + "}", http: "GET sessions/{" + session + "}/diff",
			mcp: `orchestration_read_agent {"sessionId":{` + session + `},"show":"diff"}`, console: "GET sessions/{" + session + "}/diff",
			client: func(w *world) error { return errorOf(w.client.Diff(w.ctx, w.values[session])) },
		}
	}
	return []command{{
		name: "daemon status", want: "pid", cli: "daemon status --json", http: "GET daemon",
		client: func(w *world) error { return errorOf(w.client.Status(w.ctx)) },
	}, {
		name: "ls", want: "long", cli: "ls", http: "GET sessions", mcp: "orchestration_list_agents {}", console: "GET ",
		client: func(w *world) error { return errorOf(w.client.Sessions(w.ctx, ocrun.ListOptions{})) },
	}, {
		name: "ls --all", want: "ses_", cli: "ls --all", http: "GET sessions?all=true", mcp: "agent_management_list_agents {}",
		client: func(w *world) error { return errorOf(w.client.Sessions(w.ctx, ocrun.ListOptions{All: true})) },
	}, {
		name: "show, long", want: "long", cli: "show long", http: "GET sessions/long", mcp: `orchestration_read_agent {"sessionId":"long"}`,
		client: func(w *world) error { return errorOf(w.client.Session(w.ctx, "long")) },
	}, {
		name: "wait, long", want: "Done.", cli: "wait long", http: "GET sessions/long/result", mcp: `orchestration_wait_agents {"sessionIds":["long"]}`,
		client: func(w *world) error { return errorOf(w.client.Wait(w.ctx, "long")) },
	}, {
		name: "events, long", want: "turn.ended", cli: "events long", http: "GET sessions/long/events",
		client: func(w *world) error { return drain(w.client.Events(w.ctx, "long", 0, false)) },
	}, {
		name: "transcript, long", want: storegen.Needle, cli: "transcript long", http: "GET transcript?session=long",
		client: transcript("long", ocrun.TranscriptOptions{}),
	}, {
		name: "transcript --tail, long", want: "go test", cli: "transcript long --tail 60", http: "GET transcript?session=long&tail=60",
		mcp: `agent_management_read_agent {"sessionId":"long","tail":60}`, console: "GET sessions/long",
		client: transcript("long", ocrun.TranscriptOptions{Tail: 60}),
	}, {
		name: "an overview, long", want: "shell", mcp: `agent_transcript_inspect_file {"path":"long"}`,
	}, {
		name: "transcript, huge output", want: "go test", cli: "transcript huge", http: "GET transcript?session=huge",
		mcp: `agent_transcript_read_file {"path":"huge"}`, console: "GET sessions/huge", client: transcript("huge", ocrun.TranscriptOptions{}),
	}, {
		name: "search --session, long", want: storegen.Needle, cli: "search --session long {needle}",
		http: "GET search?session=long&text={needle}", mcp: `agent_transcript_search_file {"path":"long","query":{needle}}`, client: search("long", false),
	}, {
		name: "search --all", want: "ses_", cli: "search --all {needle}", http: "GET search?all=true&text={needle}",
		console: "GET search?all=on&q={needle}", client: search("", true),
	}, {
		name: "cost", want: "Asleep", cli: "cost", http: "GET cost", console: "GET cost",
		client: func(w *world) error { return errorOf(w.client.Cost(w.ctx, ocrun.CostQuery{})) },
	}, {
		name: "cost --all", want: "ses_", cli: "cost --all", http: "GET cost?all=true", console: "GET cost?all=on&days=366",
		client: func(w *world) error { return errorOf(w.client.Cost(w.ctx, ocrun.CostQuery{All: true})) },
	}, {
		name: "approvals", cli: "approvals", http: "GET requests", console: "GET inbox",
		client: func(w *world) error { return errorOf(w.client.Requests(w.ctx, "")) },
	}, {
		name: "audit, long", want: "go test", cli: "audit long", http: "GET audit?session=long", console: "GET audit?session=long",
		client: audit(ocrun.AuditFilter{Session: "long"}),
	}, {
		name: "audit --last 100", want: "go test", cli: "audit --last 100", http: "GET audit?last=100", console: "GET audit",
		client: audit(ocrun.AuditFilter{Last: 100}),
	}, {
		name: "audit --verdict deny", want: "go test", cli: "audit --verdict deny", http: "GET audit?verdict=deny", console: "GET audit?verdict=deny",
		client: audit(ocrun.AuditFilter{Verdict: "deny"}),
	}, {
		name: "audit --since 1h", want: "go test", cli: "audit --since 1h", http: "GET audit?since=" + hourAgo.UTC().Format(time.RFC3339),
		console: "GET audit?hours=1", client: audit(ocrun.AuditFilter{Since: hourAgo}),
	}, {
		name: "audit, all of it", want: "long", cli: "audit --csv", http: "GET audit", client: audit(ocrun.AuditFilter{}),
	}, {
		name: "policy check", want: "git status", cli: "policy check --json -- git status",
		http: `POST policy/check {"directory":{dir},"command":"git status","env":{env}}`,
		client: func(w *world) error {
			return errorOf(w.client.CheckPolicy(w.ctx, ocrun.PolicyQuery{Command: "git status"}))
		},
	}, {
		name: "trust", want: "findings", cli: "trust --json", http: "GET trust?directory={dir}",
		client: func(w *world) error { return errorOf(w.client.Inspect(w.ctx, w.dir)) },
	}, {
		name: "account ls", cli: "account ls", http: "GET accounts",
		client: func(w *world) error { return errorOf(w.client.Accounts(w.ctx)) },
	}, {
		name: "gc, with nothing old", want: `"closed":[]`, cli: "gc --json", http: "POST gc?seconds=86400",
		client: func(w *world) error { return errorOf(w.client.Collect(w.ctx, 24*time.Hour, false)) },
	},
		diff("diff", "edited", "file0.go"), diff("diff, in a worktree", "tree", "file1.go"),
	}
}

// control is a command that takes only a session.
func control[T any](verb, session string, method func(*ocrun.Client, context.Context, string) (T, error), before func(*world)) command {
	path := fmt.Sprintf("POST sessions/{%s}/%s", session, verb)
	return command{
		name: verb + ", " + session, before: before, cli: verb + " {" + session + "}", http: path + ` {"env":{env}}`, console: path,
		client: func(w *world) error { return errorOf(method(w.client, w.ctx, w.values[session])) },
	}
}

// send is a whole turn of a session.
func send(name, session string, step func(*world) ocruntest.Step) command {
	id := "{" + session + "}"
	return command{
		name: name, cli: "send -d " + id + " {prompt}", http: "POST sessions/" + id + `/messages {"prompt":{prompt},"env":{env}}`,
		mcp: `orchestration_send_prompt {"sessionId":` + id + `,"prompt":{prompt}}`, console: "POST sessions/" + id + "/send prompt={prompt}",
		client: func(w *world) error {
			return errorOf(w.client.Send(w.ctx, w.values[session], ocrun.Prompt{Text: w.values["prompt"]}))
		},
		before: func(w *world) { w.prompt(step(w)) },
		after:  func(w *world) { succeeded(w.client.Wait(w.ctx, w.values[session])) },
	}
}

// cliOnly is for slow work, to which a door adds no more than to the same work on less.
func (c command) cliOnly() command {
	return command{name: c.name, cli: c.cli, before: c.before, after: c.after}
}

// actions are the commands that change something, or need OpenCode.
func actions() []command {
	read := func(*world) ocruntest.Step { return ocruntest.Read("AGENTS.md") }
	closing := func(name string, before func(*world)) command {
		return command{
			name: name, before: before, cli: "close --force {doomed}", http: "DELETE sessions/{doomed}?force=true",
			mcp: `orchestration_close_agent {"sessionId":{doomed},"force":true}`, console: "POST sessions/{doomed}/close force=on",
			client: func(w *world) error { return errorOf(w.client.CloseSession(w.ctx, w.values["doomed"], true)) },
		}
	}
	return []command{
		{
			name: "doctor", want: "mock", cli: "doctor --json", http: `POST doctor {"env":{env}}`,
			client: func(w *world) error { return errorOf(w.client.Doctor(w.ctx, "")) },
		},
		send("send, reading", "edited", read),
		send("send, editing", "edited", func(*world) ocruntest.Step { return edit() }),
		send("send, huge output", "edited", func(w *world) ocruntest.Step {
			return ocruntest.Shell(fmt.Sprintf("yes 0123456789 | head -c %d", w.outputBytes))
		}).cliOnly(),
		{
			name: "rewind", before: func(w *world) { w.turn("edited", edit()) }, want: "file0.go",
			cli: "rewind --json {edited}", http: `POST sessions/{edited}/rewind?turn=-1 {"env":{env}}`,
			client: func(w *world) error { return errorOf(w.client.Rewind(w.ctx, w.values["edited"], -1, false)) },
		},
		{
			name: "approve", before: (*world).holdCall,
			cli: "approve {request}", http: `POST requests/{request}/reply {"action":"approve"}`, console: "POST requests/{request} action=approve",
			client: func(w *world) error {
				return errorOf(w.client.Reply(w.ctx, w.values["request"], ocrun.Reply{Action: ocrun.ActionApprove}))
			},
			after: func(w *world) { succeeded(w.client.Wait(w.ctx, w.values["held"])) },
		},
		control("interrupt", "held", (*ocrun.Client).Interrupt, (*world).holdCall),
		control("stop", "long", (*ocrun.Client).Stop, func(w *world) { must(w.client.Resume(w.ctx, "long")) }),
		control("resume", "long", (*ocrun.Client).Resume, func(w *world) { must(w.client.Stop(w.ctx, "long")) }),
		control("fork", "long", (*ocrun.Client).Fork, nil),
		closing("close, long", func(w *world) { w.values["doomed"] = must(w.client.Fork(w.ctx, "long")).ID }),
		send("send, long", "long", read).cliOnly(),
		control("merge", "tree", (*ocrun.Client).Merge, func(w *world) {
			output(w.home.Command(w.ctx, w.dir, "git", "checkout", "."))
			w.turn("tree", ocruntest.Shell("date +%N >> pkg0/file1.go"))
		}),
		{
			name: "run -w", before: func(w *world) { w.prompt(edit()) }, cli: "run -w {prompt}",
		},
		control("fork", "tree", (*ocrun.Client).Fork, nil).cliOnly(),
		closing("close, a worktree", func(w *world) { w.start("doomed", ocrun.Job{Worktree: true}) }).cliOnly(),
	}
}

// holdCall starts the session {held}, and returns once its {request} waits for a person.
func (w *world) holdCall() {
	receipt := must(w.client.Start(w.ctx, ocrun.Job{Prompt: w.prompt(ocruntest.Shell("touch approved")), Policy: "ask"}))
	for event, err := range w.client.Events(w.ctx, receipt.Session, 0, true) {
		if check(err); event.Result != nil {
			break
		}
		if event.Type == ocrun.EventRequestOpened {
			w.values["held"], w.values["request"] = receipt.Session, event.Request.ID
			return
		}
	}
	check(errors.New("a call was not held"))
}
