package session

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/sandbox"
)

// A condition is something that must hold before an agent may stop.
type condition struct {
	name string
	// chances is how often it may send the agent back in one turn.
	chances int
	// test returns what is wrong, in words for the agent, or "".
	test func() (complaint string, err error)
	// exhausted is what happens when it still fails after that.
	exhausted func(complaint string) error
}

// stopGate runs once an answer is committed. It returns what to tell an agent
// that may not stop yet.
func (t *turn) stopGate() (next string, err error) {
	declared := t.now().declaration
	switch {
	case t.record.Truncated:
		return "", opencode.Truncation()
	case strings.TrimSpace(t.record.Text) == "" && len(t.progress.Earlier) == 0 && declared == nil:
		return "", cmp.Or(t.now().unanswered, failure(ocrun.KindEmpty, "the model ended the turn without an answer"))
	case t.now().unanswered != nil:
		return "", t.now().unanswered
	case !t.sess.Declare || declared == nil || declared.Intent == ocrun.IntentDone:
	// It does not claim to be finished, so the conditions cannot be asked of it.
	case t.sess.Check != "" || len(t.prompt.Schema) > 0:
		return "", failure(ocrun.KindQuestion, "the agent declared %s before the check or the schema was met: %s", declared.Intent, declared.Note)
	default:
		return "", nil
	}
	fails := func(kind ocrun.Kind) func(string) error {
		return func(complaint string) error { return failure(kind, "%s", strings.TrimSuffix(complaint, schemaAdvice)) }
	}
	for _, c := range []condition{
		{"check", 3, t.testCheck, fails(ocrun.KindCheck)},
		{"hook", 3, t.testHooks, fails(ocrun.KindCheck)},
		{"declare", 1, t.testDeclaration, t.askInstead},
		{"schema", 1, t.testSchema, fails(ocrun.KindSchema)},
	} {
		complaint, err := c.test()
		if err != nil {
			return "", err
		}
		if complaint == "" {
			continue
		}
		if t.progress.Rounds[c.name] < c.chances {
			return t.sendBack(c.name, complaint)
		}
		if err := c.exhausted(complaint); err != nil {
			return "", err
		}
	}
	return "", nil
}

func (t *turn) sendBack(name, complaint string) (string, error) {
	if t.progress.Rounds == nil {
		t.progress.Rounds = map[string]int{}
	}
	t.progress.Rounds[name]++
	if strings.TrimSpace(t.record.Text) != "" {
		t.progress.Earlier = append(t.progress.Earlier, t.record.Text)
	}
	if err := t.Record(ocrun.Event{Type: ocrun.EventContinued, Text: complaint}, t.saveProgress); err != nil {
		return "", err
	}
	return "You cannot stop yet. " + complaint, nil
}

// stopRules tells the agent in advance what the stop gate will ask of it.
func (t *turn) stopRules() (rules []string) {
	if t.sess.Declare {
		rules = append(rules, declareRule)
	}
	if len(t.prompt.Schema) > 0 {
		rules = append(rules, "Your final message must be only a JSON value that fits this JSON Schema:\n"+string(t.prompt.Schema))
	}
	return rules
}

const declareRule = "As your last tool call, say why you stop by running one of these shell commands, and then give your final message:\n" +
	"- `ocrun declare done --note TEXT` when the task is finished. Add `--propose merge` if your work is committed and ready to merge, or `--propose close` if nothing needs to be kept.\n" +
	"- `ocrun declare ask --note QUESTION` when you need the user.\n" +
	"- `ocrun declare park --note TEXT` when you are waiting for something else."

func (t *turn) testCheck() (string, error) {
	if t.sess.Check == "" {
		return "", nil
	}
	output, exit, err := t.now().gate.RunOwn(t.ctx, "check", t.sess.Check)
	if err != nil || exit == 0 {
		return "", err
	}
	return strings.TrimSpace(fmt.Sprintf("The check `%s` failed with exit status %d.\n%s", t.sess.Check, exit, output)), nil
}

func (t *turn) testHooks() (string, error) {
	verdict := t.heed(t.hooks.Stop(t.ctx, t.hookSession(), t.record.Text, t.progress.Rounds["hook"] > 0))
	if !verdict.Block || verdict.Halt {
		return "", nil
	}
	return "A Stop hook says: " + verdict.Reason, nil
}

func (t *turn) testDeclaration() (complaint string, err error) {
	declared := t.now().declaration
	switch {
	case declared == nil && t.sess.Declare:
		return "You stopped without a declaration. " + declareRule, nil
	case declared == nil || declared.Propose != ocrun.ProposeMerge:
		return "", nil
	case t.sess.Worktree == nil:
		return "You proposed a merge, but this session has no worktree. Declare again without the proposal.", nil
	}
	err = t.s.confined(t.sess, t.env, func(box *sandbox.Box) error {
		status, err := t.sess.Worktree.Status(t.ctx, box)
		if status.Dirty {
			complaint = "You proposed a merge, but there are uncommitted changes. Commit or remove them, and declare again."
		} else if status.Commits == 0 {
			complaint = "You proposed a merge, but there are no commits to merge. Commit your work, and declare again."
		}
		return err
	})
	return complaint, err
}

// askInstead hands an agent that will not declare properly to a person.
func (t *turn) askInstead(complaint string) error {
	why, _, _ := strings.Cut(complaint, ". ")
	declaration := &ocrun.Declaration{Intent: ocrun.IntentAsk, Note: "Recorded by ocrun, which told the agent: " + why + "."}
	return t.Record(ocrun.Event{Type: ocrun.EventDeclared, Declaration: declaration}, nil)
}

const schemaAdvice = " Reply with only the corrected JSON value."

func (t *turn) testSchema() (string, error) {
	schema, err := compileSchema(t.prompt.Schema)
	if schema == nil {
		return "", err
	}
	if t.answer, err = conform(schema, t.lastAnswer()); err != nil {
		return fmt.Sprintf("The answer does not fit the schema: %v.", err) + schemaAdvice, nil
	}
	return "", nil
}

// lastAnswer falls back on the one before if the agent, sent back, said no more.
func (t *turn) lastAnswer() string {
	if earlier := t.progress.Earlier; strings.TrimSpace(t.record.Text) == "" && len(earlier) > 0 {
		return earlier[len(earlier)-1]
	}
	return t.record.Text
}
