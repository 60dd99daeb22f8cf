package runtime

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/opencode/plugin"
	"github.com/ocrun/ocrun/internal/termtext"
)

var errRunOver = errors.New("the run is over")

// run is one `opencode run`. It is its plugin's [plugin.Host] and [plugin.Relay].
type run struct {
	link    *runLink
	prompt  opencode.Prompt
	process *process
	// admitted says whether the plugin was given the message.
	admitted chan error
	// orders is received from by the plugin's poll, and the next poll sends to obeyed.
	orders chan plugin.Order
	obeyed chan error
	// ended is closed once the process is gone, and the link knows how.
	ended chan struct{}

	prompted  atomic.Bool                     // the plugin has been given the message
	owing     atomic.Bool                     // it has yet to report on an order
	idle      atomic.Bool                     // the agent has stopped, so the process is about to exit
	dismissed atomic.Bool                     // its end is our own doing
	complaint atomic.Pointer[json.RawMessage] // the first error that it printed

	translating sync.Mutex
	translate   func([]byte) opencode.Event
}

func startRun(l *runLink, p opencode.Prompt) (_ *run, err error) {
	r := &run{
		link: l, prompt: p, translate: l.major.Translator(),
		admitted: make(chan error, 1), orders: make(chan plugin.Order), obeyed: make(chan error, 1), ended: make(chan struct{}),
	}
	env, release, err := l.mode.Site.govern(l.spec, r, rand.Text())
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			release()
		}
	}()
	// The title quotes the prompt, which other users must not see on a command
	// line, so the plugin sets it. With none at all, OpenCode would ask the model.
	session := l.session()
	session.Title = "ocrun"
	args, env, err := l.major.Run(session, env)
	if err != nil {
		return nil, err
	}
	args = l.spec.Program.Command(args...)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdin = session.Directory, env, strings.NewReader(p.Text)
	cmd.Stdout = &transcript{line: r.read}
	if r.process, err = supervise(cmd, &transcript{line: r.read}); err != nil {
		return nil, err
	}
	go func() {
		defer close(r.ended)
		<-r.process.alive.Done()
		release()
		if err := r.fault(); err != nil {
			l.die(err)
		} else {
			l.turn.Observe(opencode.Event{Kind: opencode.Idle, Session: l.NativeID()})
		}
	}()
	return r, nil
}

// read keeps what explains an exit. The plugin relays the rest sooner, and more of it.
func (r *run) read(output string) {
	if line, ok := opencode.ReadRunLine([]byte(output)); ok && line.Type == opencode.RunError {
		r.complaint.CompareAndSwap(nil, &line.Error)
	}
}

// fault says what is wrong with the way the process ended. The exit code does
// not: it is 1 after a provider's error too.
func (r *run) fault() error {
	exit, complaint := context.Cause(r.process.alive), r.complaint.Load()
	if complaint != nil {
		exit = fmt.Errorf("%w, after the error %s", exit, termtext.Truncate(string(*complaint), 500))
	}
	switch {
	case r.dismissed.Load() || r.idle.Load():
		return nil
	case !r.prompted.Load() && complaint != nil && r.link.major.LacksAgent(*complaint):
		return fmt.Errorf("%w (%v)", opencode.ErrNoGate, exit)
	case !r.prompted.Load():
		return exit
	}
	// The last events may have been lost with the process.
	record, err := r.link.record(r.prompt.ID)
	if record.Finished {
		return nil
	}
	return errors.Join(exit, err)
}

func (r *run) working() bool {
	select {
	case <-r.ended:
		return false
	default:
		return !r.idle.Load()
	}
}

// command returns once the plugin has carried out an order.
func (r *run) command(ctx context.Context, order plugin.Order) error {
	orders, obeyed := r.orders, chan error(nil)
	for {
		select {
		case orders <- order:
			orders, obeyed = nil, r.obeyed
		case err := <-obeyed:
			return err
		case <-r.ended:
			return errRunOver
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// finish gives the process time to exit by itself.
func (r *run) finish(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, exitGrace)
	defer cancel()
	select {
	case <-r.ended:
	case <-ctx.Done():
		r.abandon()
	}
}

// abandon returns once the process and its descendants are gone.
func (r *run) abandon() {
	r.dismissed.Store(true)
	r.process.stop()
	<-r.ended
}

// Setup implements [plugin.Host].
func (r *run) Setup(directory string) (plugin.Setup, error) {
	spec := &r.link.spec
	if directory != spec.Session.Directory {
		return plugin.Setup{}, errors.New("ocrun runs no session in " + directory)
	}
	setup := spec.Project.With(spec.Profile)
	setup.Relay = true
	return setup, nil
}

// Unloaded implements [plugin.Host]. Each run proves itself as it starts.
func (*run) Unloaded(string) {}

// Handler implements [plugin.Host].
func (r *run) Handler(session, root string) plugin.Handler {
	if native := r.link.NativeID(); !r.prompted.Load() || native != cmp.Or(root, session) {
		return nil
	}
	return r.link.turn
}

// Admit implements [plugin.Relay].
func (r *run) Admit(native string) (order plugin.Order, err error) {
	session := r.link.session()
	if session.ID == "" {
		order.Title = session.Title
	}
	order.Message = r.link.major.Relay(session, r.prompt)
	if err = r.link.identify(native); err == nil && r.prompted.Swap(true) {
		return plugin.Order{}, nil // 2.x has reloaded the plugin, and this is some later message
	}
	select {
	case r.admitted <- err:
	default:
	}
	return order, err
}

// Await implements [plugin.Relay].
func (r *run) Await(ctx context.Context, failure string) (plugin.Order, error) {
	var outcome error
	if failure != "" {
		outcome = errors.New("opencode refused the message: " + termtext.Truncate(failure, 500))
	}
	if r.owing.Swap(false) {
		select {
		case r.obeyed <- outcome:
		default: // nobody has waited for the one before
		}
	}
	select {
	case order := <-r.orders:
		r.owing.Store(true)
		return order, nil
	case <-ctx.Done():
		return plugin.Order{}, context.Cause(ctx)
	}
}

// Observe implements [plugin.Relay].
func (r *run) Observe(data []byte) {
	r.translating.Lock()
	defer r.translating.Unlock()
	event := r.translate(data)
	if event.Session == "" || !r.prompted.Load() {
		return
	}
	// 1.x also reports errors that it goes on from, and then its real end follows.
	if event.Kind == opencode.Idle && event.Failure == nil && event.Session == r.link.NativeID() {
		r.idle.Store(true)
	}
	r.link.turn.Observe(event)
}
