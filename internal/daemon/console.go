package daemon

import (
	"net/http"
	"sync"

	fastjson "github.com/segmentio/encoding/json"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/console"
	"github.com/ocrun/ocrun/internal/loopback"
	"github.com/ocrun/ocrun/internal/session"
)

// consoleDoor opens the console when it is first asked for. Until then the
// daemon has no TCP port for it.
type consoleDoor struct {
	options console.Options

	mu      sync.Mutex
	console *console.Console
	closed  bool
}

// offerConsole returns what makes links to a console that calls the API in handler.
func (d *daemon) offerConsole(handler http.Handler) func(id, directory string) (ocrun.ConsoleLink, error) {
	door := &consoleDoor{options: console.Options{
		Client: &ocrun.Client{Transport: loopback.Transport(handler), NoStart: true, Unmarshal: fastjson.Unmarshal},
		Home:   d.layout.Home,
		Wrap:   d.idle.count, // an open console keeps the daemon
	}}
	d.onStop(door.close)
	return door.link
}

func (c *consoleDoor) link(id, directory string) (link ocrun.ConsoleLink, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return link, session.ErrStopping
	}
	if c.console == nil {
		if c.console, err = console.Listen(c.options); err != nil {
			return link, err
		}
	}
	return c.console.Link(id, directory), nil
}

func (c *consoleDoor) close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed = true; c.console == nil {
		return nil
	}
	return c.console.Close()
}
