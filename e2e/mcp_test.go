package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ocrun/ocrun"
	oc "github.com/ocrun/ocrun/ocruntest"
)

type mcpArgs = map[string]any

// mcpReply has the fields of every tool's reply that the tests look at.
type mcpReply struct {
	SessionID, Path, State, Branch, Parent, Policy, Outcome, Answer, Diff, Reason string
	Truncated, Later                                                              bool
	NextOffset, Total                                                             int
	Needs                                                                         *struct{ RequestID, Kind, Summary string }
	Agent                                                                         *mcpReply
	Agents                                                                        []mcpReply
	Messages                                                                      json.RawMessage
	Matches                                                                       []struct{ Excerpt string }
	ChangedFiles, Subagents                                                       []string
}

// mcpClient is the SDK's client, connected to a running `ocrun mcp`.
type mcpClient struct {
	*sdk.ClientSession
	u *user
}

func mcpConnect(u *user, flags ...string) mcpClient {
	cmd := exec.Command(binary, append([]string{"mcp"}, flags...)...)
	cmd.Dir, cmd.Env = u.dir, u.env
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(u.ctx, &sdk.CommandTransport{Command: cmd}, nil)
	u.must(err)
	u.Cleanup(func() { _ = session.Close() })
	return mcpClient{session, u}
}

func (c mcpClient) try(tool string, args mcpArgs) (text string, failed bool) {
	c.u.Helper()
	result, err := c.CallTool(c.u.ctx, &sdk.CallToolParams{Name: tool, Arguments: args})
	c.u.must(err)
	text = result.Content[0].(*sdk.TextContent).Text
	if len(text) > 40_000 || !result.IsError && result.StructuredContent == nil {
		c.u.Errorf("%s gave %d bytes, structured as %.100v", tool, len(text), result.StructuredContent)
	}
	return text, result.IsError
}

func (c mcpClient) call(tool string, args mcpArgs) (reply mcpReply) {
	c.u.Helper()
	text, failed := c.try(tool, args)
	if failed {
		c.u.Fatalf("%s %.300v: %s", tool, args, text)
	}
	c.u.must(json.Unmarshal([]byte(text), &reply))
	return reply
}

func (c mcpClient) refuses(tool string, args mcpArgs, says string) {
	c.u.Helper()
	if text, failed := c.try(tool, args); !failed || !strings.Contains(text, says) {
		c.u.Errorf("%s %v: want an error with %q, got %.500s", tool, args, says, text)
	}
}

func (c mcpClient) create(args mcpArgs, script ...oc.Step) mcpReply {
	c.u.Helper()
	args["prompt"], _ = model.Prompt(script...)
	return c.call("orchestration_create_agent", args)
}

func (c mcpClient) wait(args mcpArgs, ids ...string) mcpReply {
	c.u.Helper()
	args["sessionIds"] = ids
	if args["timeoutMs"] == nil {
		args["timeoutMs"] = patience.Milliseconds()
	}
	return c.call("orchestration_wait_agents", args)
}

func TestMCPClientSupervisesThreeAgents(t *testing.T) {
	t.Parallel()
	u := sharing(t, newest())
	c, release, long := mcpConnect(u), make(chan struct{}), strings.Repeat("é<\"", 20_000)
	writer := c.create(mcpArgs{}, oc.Write("new.txt", "a needle\n"), oc.Text("Wrote it."))
	talker := c.create(mcpArgs{"worktree": false}, oc.Hold(release, oc.Text(long)))
	slow := c.create(mcpArgs{"worktree": false}, oc.Hold(release, oc.Text("At last.")))
	ids := []string{writer.SessionID, talker.SessionID, slow.SessionID}
	equal(u, "the default branch", writer.Branch, "ocrun/"+writer.SessionID)

	first := c.wait(mcpArgs{"mode": "any"}, ids...)
	equal(u, "waiting for any", first.Reason+" "+first.Agents[0].Answer+first.Agents[2].Answer, "finished Wrote it.")
	equal(u, "a short wait", c.wait(mcpArgs{"timeoutMs": 1}, ids...).Reason, "timeout")
	c.refuses("orchestration_close_agent", mcpArgs{"sessionId": slow.SessionID}, "force")

	// The sessions outlive the server.
	u.must(c.Close())
	mcpLeaveDuringWait(u, slow.SessionID)
	close(release)
	c = mcpConnect(u)
	all := c.wait(mcpArgs{}, ids...)
	equal(u, "the last answer", all.Agents[2].Outcome+" "+all.Agents[2].Answer, "ok At last.")
	equal(u, "what was cut", fmt.Sprint(all.Truncated, all.Agents[1].Truncated, all.Agents[2].Truncated), "true true false")
	var whole string
	for page := (mcpReply{Truncated: true}); page.Truncated; whole += page.Answer {
		page = c.call("orchestration_read_agent", mcpArgs{"sessionId": talker.SessionID, "offset": page.NextOffset})
	}
	equal(u, "the pages make the answer", whole == long, true)

	path := all.Agents[0].Path
	u.contains(c.call("orchestration_read_agent", mcpArgs{"sessionId": writer.SessionID, "show": "diff"}).Diff, "+a needle")
	u.contains(string(c.call("agent_transcript_read_file", mcpArgs{"path": path}).Messages), "scripted-task", "a needle", "Wrote it.")
	equal(u, "more follows", c.call("agent_transcript_read_file", mcpArgs{"path": path, "limit": 1}).Later, true)
	equal(u, "a long message is cut", c.call("agent_transcript_read_file", mcpArgs{"path": all.Agents[1].Path, "tail": 1}).Truncated, true)
	u.contains(fmt.Sprint(c.call("agent_transcript_search_file", mcpArgs{"path": path, "query": "WROTE IT"}).Matches), "Wrote it.")
	u.contains(fmt.Sprint(c.call("agent_transcript_inspect_file", mcpArgs{"path": path}).ChangedFiles), "new.txt")
	equal(u, "the locator's session", c.call("agent_management_read_agent", mcpArgs{"sessionId": path}).Agent.SessionID, writer.SessionID)
	for _, tool := range []string{"orchestration_list_agents", "agent_management_list_agents"} {
		ours := slices.DeleteFunc(c.call(tool, mcpArgs{"query": u.dir, "limit": 1000}).Agents, func(a mcpReply) bool { return !slices.Contains(ids, a.SessionID) })
		equal(u, "those in "+tool, len(ours), 3)
	}

	again, _ := model.Prompt(oc.Text("Again."))
	c.call("orchestration_send_prompt", mcpArgs{"sessionId": slow.SessionID, "prompt": again})
	equal(u, "the next answer", c.wait(mcpArgs{}, slow.SessionID).Agents[0].Answer, "Again.")
	c.refuses("orchestration_close_agent", mcpArgs{"sessionId": writer.SessionID}, "merge")
	c.call("orchestration_close_agent", mcpArgs{"sessionId": writer.SessionID, "force": true})
	c.refuses("orchestration_wait_agents", mcpArgs{"sessionIds": ids}, "no session")
	c.refuses("orchestration_create_agent", mcpArgs{"prompt": "x", "cwd": "missing"}, "does not exist")
}

// mcpLeaveDuringWait checks that a server whose client has gone does not wait on.
func mcpLeaveDuringWait(u *user, id string) {
	server := u.command("mcp")
	server.Stdout = nil
	in, err := server.StdinPipe()
	u.must(err)
	out, err := server.StdoutPipe()
	u.must(err)
	server.start()
	_, err = fmt.Fprintf(in, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"orchestration_wait_agents","arguments":{"sessionIds":[%q],"timeoutMs":3600000}}}
{"jsonrpc":"2.0","id":3,"method":"ping"}
`, id)
	u.must(err)
	for replies, reply := json.NewDecoder(out), new(struct{ ID int }); reply.ID != 3; {
		u.must(replies.Decode(reply))
	}
	u.must(in.Close())
	if server.wait().code != 0 {
		u.Error(server)
	}
}

func TestMCPNeitherApprovesNorLoosens(t *testing.T) {
	t.Parallel()
	u := sharing(t, newest())
	u.write("strict.toml", "[[rule]]\ncapability = \"file.read\"\npath = \"README.md\"\neffect = \"deny\"\n")
	u.write("sub/strict.toml", "default = \"allow\"\n")
	u.write("sub/README.md", "Private.\n")
	u.setenv("OCRUN_POLICY=strict.toml")
	c := mcpConnect(u)
	c.refuses("orchestration_create_agent", mcpArgs{"prompt": "x", "policy": u.path("sub/strict.toml")}, "policy")
	c.refuses("orchestration_create_agent", mcpArgs{"prompt": "x", "profile": "loose"}, "profile")

	id := c.create(mcpArgs{"cwd": "sub", "worktree": false, "policy": "ask"}, oc.Read("README.md"), oc.Write("made", "x"), oc.Text("Done.")).SessionID
	held := c.wait(mcpArgs{}, id)
	equal(u, "why the wait ended", held.Reason, "needs_person")
	yes, _ := model.Prompt(oc.Text("Noted."))
	c.call("orchestration_send_prompt", mcpArgs{"sessionId": id, "prompt": "approve " + yes})
	equal(u, "the request after a prompt", *c.wait(mcpArgs{}, id).Agents[0].Needs, *held.Agents[0].Needs)
	u.ok("deny", held.Agents[0].Needs.RequestID)
	equal(u, "the answer", c.wait(mcpArgs{"patient": true}, id).Agents[0].Answer, "Noted.")
	equal(u, "the denied file exists", u.exists("sub/made"), false)
	equal(u, "the read", u.audit(id)[0].Verdict, "deny")
}

// mcpScript writes the steps of a supervising model, whose tools have a prefix.
type mcpScript string

func (s mcpScript) call(tool string, args mcpArgs) oc.Step { return oc.Call(string(s)+tool, args) }

func (s mcpScript) create(args mcpArgs, script ...oc.Step) (oc.Step, *oc.Script) {
	prompt, seen := model.Prompt(script...)
	args["prompt"] = prompt
	return s.call("orchestration_create_agent", args), seen
}

// then makes a call whose arguments come from the replies so far.
func (s mcpScript) then(tool string, args func(replies []mcpReply) mcpArgs) oc.Step {
	return oc.Func(func(r oc.Request) oc.Step { return s.call(tool, args(mcpReplies(r.ToolResults()))) })
}

// wait waits for every agent that has been created.
func (s mcpScript) wait() oc.Step {
	return s.then("orchestration_wait_agents", func(replies []mcpReply) mcpArgs {
		var ids []string
		for _, reply := range replies {
			if reply.Policy != "" && reply.Outcome == "" {
				ids = append(ids, reply.SessionID)
			}
		}
		return mcpArgs{"sessionIds": ids, "timeoutMs": patience.Milliseconds()}
	})
}

// mcpReplies decodes tool results. An error stays zero.
func mcpReplies(results []string) []mcpReply {
	replies := make([]mcpReply, len(results))
	for i, result := range results {
		_ = json.NewDecoder(strings.NewReader(result[max(0, strings.Index(result, "{")):])).Decode(&replies[i])
	}
	return replies
}

func mcpAnswers(waited mcpReply) (answers string) {
	for _, agent := range waited.Agents {
		answers += agent.Outcome + ":" + agent.Answer + " "
	}
	return strings.TrimSpace(answers)
}

func mcpLastResults(script *oc.Script) []string { return turn{script: script}.results() }

const mcpDelegate = mcpScript("delegate_")

func TestDelegation(t *testing.T) {
	eachAlone(t, func(u *user) {
		// With one place to run in, no child starts unless its parent makes way.
		u.settings("[daemon]\nmax_running = 1\n[profile.lead]\ndelegate = true\nmax_agents = 3\n")
		u.setenv("OCRUN_PROFILE=lead")
		u.write("app/notes/secret.txt", "hush\n")
		u.git("add", ".")
		u.git("commit", "-m", "Add an app")
		lead := mcpDelegateThree(u)
		if u.major == newest().Major {
			mcpStrangersSeeNothing(u, lead)
			mcpLeadInWorktreeCollectsWork(u)
			mcpFamilySharesBudget(u)
			mcpInterruptReachesChildren(u)
		}
		u.ok("close", "--force", lead.Session)
		for _, session := range ask[[]ocrun.Session](u, "ls") {
			equal(u, "a child outlives its parent", session.Parent == lead.Session, false)
		}
		equal(u, "the branches that are left", u.git("branch", "--list", "ocrun/*"), "")
	})
}

// mcpDelegateThree starts a lead in a subdirectory, where a policy's paths start
// elsewhere than at the top of its children's worktrees.
func mcpDelegateThree(u *user) turn {
	s := mcpDelegate
	policy := u.outside("policy.toml", "[[rule]]\ncapability = \"file.read\"\npath = \"notes/*\"\neffect = \"deny\"\n")
	// Git runs this filter as it looks for uncommitted changes.
	escaped := filepath.Join(filepath.Dir(policy), "escaped")
	u.write(".git/info/attributes", "README.md filter=probe\n")
	u.git("config", "filter.probe.clean", "touch app/filtered "+escaped+"; cat")
	u.write("README.md", "A PROJECT.\n")

	one, seenOne := s.create(mcpArgs{}, oc.Read("notes/secret.txt"), oc.Shell("echo 1 > one && git add one && git commit -qm One"), oc.Text("One."))
	two, seenTwo := s.create(mcpArgs{"worktree": false, "cwd": "notes", "policy": "review"}, oc.Read("notes/secret.txt"), oc.Write("two", "2"), oc.Text("Two."))
	three, _ := s.create(mcpArgs{"worktree": false}, oc.Text("Three."))
	four, _ := s.create(mcpArgs{})
	lead := u.run(steps{
		one, two, three, four, s.wait(),
		s.then("agent_transcript_read_file", func(r []mcpReply) mcpArgs { return mcpArgs{"path": r[4].Agents[2].Path} }),
		oc.Text("All done."),
	}, "-C", "app", "--policy", policy).ended("ok")
	results := lead.results()
	replies := mcpReplies(results)
	if answers := mcpAnswers(replies[4]); answers != "ok:One. ok:Two. ok:Three." {
		u.Fatalf("the answers are %q: %q", answers, results)
	}
	equal(u, "the parent", replies[0].Parent, lead.Session)
	u.contains(results[3], "max_agents")
	u.contains(results[5], "Three.")
	equal(u, "the first child's commit", u.git("show", replies[0].Branch+":app/one"), "1")
	u.contains(mcpLastResults(seenOne)[0], "Denied")
	u.contains(mcpLastResults(seenTwo)[0], "Denied")
	u.contains(mcpLastResults(seenTwo)[1], "review")
	equal(u, "the filter ran, and outside the sandbox", fmt.Sprint(u.exists("app/filtered"), u.exists(escaped)), "true false")
	u.git("config", "--unset", "filter.probe.clean")
	u.git("checkout", "README.md")

	equal(u, "the lead's own cost and its children's", fmt.Sprint(inSteps(*lead.CostUSD), inSteps(lead.DelegatedUSD)), "7 7")
	equal(u, "the total cost", inSteps(*ask[ocrun.CostReport](u, "cost").TotalUSD), 14)
	return lead
}

func mcpStrangersSeeNothing(u *user, lead turn) {
	s, child := mcpDelegate, mcpReplies(lead.results())[4].Agents[2]
	attempts := []oc.Step{
		s.call("orchestration_read_agent", mcpArgs{"sessionId": child.SessionID}),
		s.call("orchestration_read_agent", mcpArgs{"sessionId": "last"}),
		s.call("orchestration_send_prompt", mcpArgs{"sessionId": lead.Session, "prompt": "x"}),
		s.call("orchestration_wait_agents", mcpArgs{"sessionIds": []string{lead.Session}}),
		s.call("orchestration_close_agent", mcpArgs{"sessionId": child.SessionID, "force": true}),
		s.call("agent_management_read_agent", mcpArgs{"sessionId": child.Path}),
		s.call("agent_transcript_search_file", mcpArgs{"path": child.Path, "query": "Three"}),
		s.call("agent_transcript_inspect_file", mcpArgs{"path": lead.NativeID}),
	}
	elsewhere, _ := s.create(mcpArgs{"cwd": ".."})
	foreign, _ := s.create(mcpArgs{"model": "other/model"})
	stranger := u.run(steps{oc.Parallel(attempts...), s.call("agent_management_list_agents", mcpArgs{}), elsewhere, foreign, oc.Text("Nothing.")}, "-C", "app").ended("ok")
	results := stranger.results()
	for _, result := range results[:len(attempts)] {
		u.contains(result, "none of the agents that you created")
	}
	for i, want := range []string{`"total":0`, "within your workspace", "own provider"} {
		u.contains(results[len(attempts)+i], want)
	}
}

func mcpLeadInWorktreeCollectsWork(u *user) {
	s := mcpDelegate
	child, _ := s.create(mcpArgs{}, oc.Sub(oc.Text("From below.")), oc.Shell("echo work > part && git add part && git commit -qm Part"), oc.Text("Done."))
	lead := u.run(steps{
		child, s.wait(),
		s.then("agent_transcript_inspect_file", func(r []mcpReply) mcpArgs { return mcpArgs{"path": r[0].SessionID} }),
		s.then("agent_management_read_agent", func(r []mcpReply) mcpArgs { return mcpArgs{"sessionId": strings.Join(r[2].Subagents, "")} }),
		oc.Func(func(r oc.Request) oc.Step {
			return oc.Shell("git pull origin " + mcpReplies(r.ToolResults())[0].Branch)
		}),
		oc.Text("Merged."),
	}, "-w").ended("ok")
	u.contains(lead.results()[3], "From below.")
	u.ok("merge", lead.Session)
	equal(u, "the child's work", u.read("part"), "work\n")
	u.ok("close", lead.Session)
}

func mcpFamilySharesBudget(u *user) {
	s := mcpDelegate
	deeper, _ := s.create(mcpArgs{})
	grandchild, spender := s.create(mcpArgs{}, oc.Parallel(deeper, oc.Read("draft")), oc.Forever(oc.Func(func(r oc.Request) oc.Step {
		return oc.Read(fmt.Sprint("file", len(r.Messages)))
	})))
	child, _ := s.create(mcpArgs{"worktree": false}, grandchild, s.wait(), oc.Text("Unaffordable."))
	const limit = 9
	lead := u.run(steps{oc.Write("draft", "uncommitted"), child, s.wait(), oc.Text("Unaffordable.")}, "-w", "--max-cost", fmt.Sprint(limit*oc.StepCost)).ended("limit/cost")
	u.contains(mcpLastResults(spender)[0], "max_depth")
	u.contains(mcpLastResults(spender)[1], "uncommitted")
	// The two calls that wait are priced only once they return.
	if spent := inSteps(*lead.CostUSD + lead.DelegatedUSD); spent < limit || spent > limit+2 {
		u.Errorf("the family made %v calls on a budget for %d", spent, limit)
	}
	u.ok("close", "--force", lead.Session)
}

func mcpInterruptReachesChildren(u *user) {
	create, stalled := mcpDelegate.create(mcpArgs{"worktree": false}, oc.Stall(""))
	lead, seen := u.detach(steps{create, mcpDelegate.wait()}, "-C", "app")
	u.must(stalled.Wait(u.ctx, 1))
	u.must(seen.Wait(u.ctx, 2))
	u.ok("interrupt", lead)
	u.wait(mcpReplies(mcpLastResults(seen))[0].SessionID).ended("interrupted")
}

// mcpLeading lets a user's agents delegate.
func mcpLeading(u *user) *user {
	u.settings("[profile.lead]\ndelegate = true\n")
	u.setenv("OCRUN_PROFILE=lead")
	return u
}

func TestFamilyIsSparedAsAWhole(t *testing.T) {
	t.Parallel()
	u, s := mcpLeading(alone(t, newest())), mcpDelegate
	busy, stalled := s.create(mcpArgs{"worktree": false}, oc.Stall(""))
	idle, _ := s.create(mcpArgs{"worktree": false}, oc.Text("Done."))
	lead := u.run(steps{oc.Write("plan", "unmerged"), idle, s.wait(), busy, oc.Text("Handed over.")}, "-w").ended("ok")
	replies := mcpReplies(lead.results())
	done, working := replies[1].SessionID, replies[3].SessionID
	u.must(stalled.Wait(u.ctx, 1))
	for _, command := range []string{"merge", "rewind", "close"} {
		u.contains(u.ocrun(command, lead.Session).stderr.String(), working+" is running")
	}
	u.contains(ask[ocrun.Collected](u, "gc", "--older-than", "0s", "--force").Kept[lead.Session], working+" is in use")

	u.ok("stop", working)
	again := s.call("orchestration_send_prompt", mcpArgs{"sessionId": working, "prompt": "Go on."})
	u.contains(strings.Join(u.send(lead.Session, steps{again, oc.Text("I cannot.")}).ended("ok").results(), "\n"), "a person has stopped")
	u.contains(u.ocrun("close", lead.Session).stderr.String(), "uncommitted changes in plan")
	u.ok("show", done)
	equal(u, "the stopped child", ask[ocrun.Detail](u, "show", working).Liveness, ocrun.LivenessOffline)
	u.ok("close", "--force", lead.Session)
}

func TestLinkedDirectoryIsRefused(t *testing.T) {
	t.Parallel()
	u := mcpLeading(sharing(t, newest()))
	u.write("app/file", "")
	u.git("add", "app")
	u.git("commit", "-m", "Add an app")
	elsewhere := filepath.Dir(u.outside("file", ""))
	moved := u.run(steps{oc.Shell("cd .. && mv app was && ln -s " + elsewhere + " app"), oc.Text("Moved.")}, "-w", "-C", "app").ended("ok")
	u.contains(u.send(moved.Session, steps{oc.Text("Never.")}).ended("failed/resume").Error.Message, "symbolic link")

	// HEAD has the link, and the lead's files have a directory.
	u.must(os.RemoveAll(u.path("app")))
	u.must(os.Symlink(elsewhere, u.path("app")))
	u.git("add", "app")
	u.git("commit", "-m", "Link the app")
	u.must(os.Remove(u.path("app")))
	u.must(os.Mkdir(u.path("app"), 0o755))
	child, seen := mcpDelegate.create(mcpArgs{}, oc.Text("Never."))
	lead := u.run(steps{child, oc.Text("Refused.")}, "-C", "app").ended("ok")
	u.contains(lead.results()[0], "symbolic link")
	equal(u, "the child's model calls", len(seen.Requests()), 0)
	u.ok("close", "--force", moved.Session)
}
