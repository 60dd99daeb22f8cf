package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ocrun/ocrun"
	oc "github.com/ocrun/ocrun/ocruntest"
)

// chaosSize is that of the short form. The build tag "long" raises it.
var chaosSize = struct {
	sessions, messages, kills int
	patience                  time.Duration
}{4, 32, 3, 2 * patience}

// TestChaos sends numbered messages to several sessions while it kills the
// daemon, OpenCode or both. OpenCode's store is the judge.
func TestChaos(t *testing.T) {
	eachAlone(t, func(u *user) {
		u.allow(chaosSize.patience)
		seed, _ := strconv.ParseUint(os.Getenv("CHAOS_SEED"), 10, 64)
		// A turn that is taken up after a crash has no caller to bring the key.
		u.keyInProfile()
		c := &chaos{user: u, client: u.client(), progress: make(chan struct{}, chaosSize.messages), kills: map[string]int{}}
		began := time.Now()

		conversations := make([]*chaosConversation, chaosSize.sessions)
		var senders sync.WaitGroup
		for i := range conversations {
			conversations[i] = &chaosConversation{number: i, random: rand.New(rand.NewPCG(seed, uint64(i+1))), outcomes: map[string]int{}}
			senders.Go(func() { c.converse(conversations[i]) })
		}
		go func() { senders.Wait(); close(c.progress) }()
		c.kill(rand.New(rand.NewPCG(seed, 0)))
		senders.Wait()
		if u.Failed() {
			u.Logf("the daemon's log:\n%s", u.read(u.layout.Log()))
		}

		equal(u, "anything having been killed", len(c.kills) > 0, true)

		outcomes := map[string]int{}
		for _, conversation := range conversations {
			c.judge(conversation)
			for outcome, n := range conversation.outcomes {
				outcomes[outcome] += n
			}
		}
		u.eventually("no tool process is left", func() bool { return !u.running("sleep 86") })
		u.Logf("seed %d: %d messages in %d sessions, kills %v, outcomes %v, in %s",
			seed, c.sent.Load(), len(conversations), c.kills, outcomes, time.Since(began).Round(time.Second))
	})
}

type chaos struct {
	*user
	client *ocrun.Client
	// progress gets a value for each message that has its Result.
	progress chan struct{}
	sent     atomic.Int64
	kills    map[string]int
}

type chaosConversation struct {
	number   int
	random   *rand.Rand
	id       string
	marks    []string
	scripts  []*oc.Script
	outcomes map[string]int
}

// converse sends in bursts, so that a kill finds messages at every stage.
func (c *chaos) converse(conv *chaosConversation) {
	for left := chaosSize.messages / chaosSize.sessions; left > 0; {
		var receipts []ocrun.Receipt
		for range min(left, 1+conv.random.IntN(4)) {
			receipt, err := c.send(conv)
			if err != nil {
				c.Errorf("session %d: cannot send: %v", conv.number, err)
				return
			}
			receipts, left = append(receipts, receipt), left-1
		}
		for _, receipt := range receipts {
			result, err := c.client.Watch(c.ctx, receipt, nil)
			if err != nil {
				c.Errorf("session %s: no Result for %s: %v", conv.id, receipt.Message, err)
				return
			}
			if result.Outcome != ocrun.OutcomeOK && (result.Error == nil || result.Error.Kind != ocrun.KindCrashed) {
				c.Errorf("session %s: turn %d ended %s: %v", conv.id, result.Turn, result.Outcome, result.Error)
			} else if mark := conv.marks[len(conv.marks)-len(receipts)]; result.Outcome == ocrun.OutcomeOK && result.Text != "Answer to "+mark {
				c.Errorf("session %s: %s was answered with %q", conv.id, mark, result.Text)
			}
			conv.outcomes[string(result.Outcome)]++
			receipts = receipts[1:]
			c.progress <- struct{}{}
		}
	}
}

func (c *chaos) send(conv *chaosConversation) (receipt ocrun.Receipt, err error) {
	mark := fmt.Sprintf("chaos-%d-%d-%d.", c.major, conv.number, len(conv.marks))
	script := steps{oc.Forever(oc.Delay(time.Duration(conv.random.IntN(100))*time.Millisecond, oc.Text("Answer to "+mark)))}
	if conv.random.IntN(4) == 0 {
		script = slices.Insert(script, 0, oc.Shell("(setsid sleep 86400 >/dev/null 2>&1 &); sleep 0.2"))
	}
	conv.marks, conv.scripts = append(conv.marks, mark), append(conv.scripts, model.On(mark, script...))
	c.sent.Add(1)
	if conv.id != "" {
		return c.client.Send(c.ctx, conv.id, ocrun.Prompt{Text: mark})
	}
	receipt, err = c.client.Start(c.ctx, ocrun.Job{Prompt: ocrun.Prompt{Text: mark}})
	conv.id = receipt.Session
	return receipt, err
}

// kill spreads its kills over the first nine tenths of the messages.
func (c *chaos) kill(random *rand.Rand) {
	moments := random.Perm(chaosSize.messages * 9 / 10)[:chaosSize.kills]
	done := 0
	for range c.progress {
		if done++; !slices.Contains(moments, done-1) {
			continue
		}
		victim := []string{"daemon", "opencode", "both"}[(c.kills["daemon"]+c.kills["opencode"]+c.kills["both"])%3]
		time.Sleep(time.Duration(random.IntN(150)) * time.Millisecond) // a random moment, not a wait
		if c.crash(victim) {
			c.kills[victim]++
		}
	}
}

func (c *chaos) judge(conv *chaosConversation) {
	detail := ask[ocrun.Detail](c.user, "show", conv.id)
	if detail.Owed != 0 || detail.Liveness != ocrun.LivenessOnline || detail.State != ocrun.StateIdle && detail.State != ocrun.StateError {
		c.Errorf("session %s is stuck: %s and %s, with %d owed", conv.id, detail.State, detail.Liveness, detail.Owed)
	}
	stored := regexp.MustCompile(`chaos-\d+-\d+-\d+\.`).FindAllString(strings.Join(c.said(conv.id, ocrun.RoleUser), " "), -1)
	if !slices.Equal(stored, conv.marks) {
		c.Errorf("session %s: OpenCode's store has %v, want %v", conv.id, stored, conv.marks)
	}
	// Only a crash in the instant between our note and the model's call can leave a message unasked.
	for i, script := range conv.scripts {
		if len(script.Requests()) == 0 {
			conv.outcomes["never the subject of a model call"]++
			if detail.Messages[i].Outcome != ocrun.OutcomeFailed {
				c.Errorf("session %s: the model never saw %s, whose turn ended %s", conv.id, conv.marks[i], detail.Messages[i].Outcome)
			}
		}
	}
}

// keyInProfile puts the model's key into the login shell's start-up file.
func (u *user) keyInProfile() {
	profile := u.home.Dir + "/.profile"
	u.write(profile, u.read(profile)+"export MOCK_API_KEY="+oc.APIKey+"\n")
}
