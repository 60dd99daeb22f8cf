package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/cookiejar"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/ocruntest"
)

// fleetTeam is a hub, and a person on its machine who submits jobs from a
// repository that is served over HTTP.
type fleetTeam struct {
	*user
	hub     *command
	address string
	remote  string
	// reload follows each change to the roster, where that is the operator's job.
	reload func()
}

// fleetPatience is for tests that start several machines.
const fleetPatience = 5 * patience

func fleetMachine(t *testing.T, oc ocruntest.OpenCode) *user {
	u := alone(t, oc)
	u.allow(fleetPatience)
	return u
}

// fleetOfOne has no hub yet.
func fleetOfOne(t *testing.T) *fleetTeam {
	team := &fleetTeam{user: fleetMachine(t, newest()), reload: func() {}}
	served := filepath.Dir(team.outside("served", ""))
	team.git("clone", "--bare", ".", filepath.Join(served, "project.git"))
	team.git("-C", filepath.Join(served, "project.git"), "config", "http.receivepack", "true")
	git, err := exec.LookPath("git")
	team.must(err)
	server := httptest.NewServer(&cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + served, "GIT_HTTP_EXPORT_ALL=1"}, Stderr: io.Discard,
	})
	t.Cleanup(server.Close)
	team.remote = server.URL + "/project.git"
	team.git("remote", "add", "origin", team.remote)
	return team
}

func newFleetTeam(t *testing.T) *fleetTeam {
	team := fleetOfOne(t)
	team.address = "127.0.0.1:0"
	team.serve()
	t.Cleanup(team.killHub)
	team.join(team.user, "laptop", "", "--capacity", "0")
	return team
}

func (team *fleetTeam) serve() {
	team.hub = team.command("fleet", "serve", "--json", "--listen", team.address)
	team.hub.Stdout = nil
	output, err := team.hub.StdoutPipe()
	team.must(err)
	team.hub.start()
	var said struct{ Address string }
	if err := json.NewDecoder(output).Decode(&said); err != nil || said.Address == "" {
		team.Fatalf("the hub did not start: %v", team.hub.wait())
	}
	team.address = said.Address
}

func (team *fleetTeam) killHub() {
	_ = team.hub.Process.Kill()
	team.hub.wait()
}

// join returns the invitation. The machine dials through an address, if given.
func (team *fleetTeam) join(machine *user, name, through string, flags ...string) string {
	team.Helper()
	invitation := team.ok("fleet", "invite", name, "--address", through)
	team.reload()
	join := machine.command(append([]string{"fleet", "join", "-"}, flags...)...)
	join.Stdin = strings.NewReader(invitation)
	if join.start().wait().code != 0 {
		team.Fatal(join)
	}
	return strings.TrimSpace(invitation)
}

func (team *fleetTeam) node(name string) ocrun.Node {
	nodes, _ := team.client().Nodes(team.ctx)
	if i := slices.IndexFunc(nodes, func(n ocrun.Node) bool { return n.Name == name }); i >= 0 {
		return nodes[i]
	}
	return ocrun.Node{}
}

func (team *fleetTeam) sessions() []ocrun.Session {
	return ask[[]ocrun.Session](team.user, "ls", "--fleet")
}

// slowly is eventually for a look that costs every node some work.
func (team *fleetTeam) slowly(what string, holds func() bool) {
	team.Helper()
	team.eventually(what, func() bool {
		if holds() {
			return true
		}
		time.Sleep(200 * time.Millisecond)
		return false
	})
}

// fleetConsole returns a page of the user's console.
func fleetConsole(u *user, page string) string {
	link, err := u.client().Console(u.ctx, "")
	u.must(err)
	jar, err := cookiejar.New(nil)
	u.must(err)
	get := func(address string) (landed, text string) {
		response, err := (&http.Client{Jar: jar}).Get(address)
		u.must(err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		u.must(err)
		return response.Request.URL.String(), string(body)
	}
	root, _ := get(link.URL)
	_, text := get(root + page)
	return text
}

// fleetCable is a TCP proxy that can be cut.
type fleetCable struct {
	net.Listener
	mu    sync.Mutex
	cut   bool
	conns []net.Conn
}

func newFleetCable(u *user, to string) *fleetCable {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	u.must(err)
	cable := &fleetCable{Listener: listener}
	u.Cleanup(func() { _ = listener.Close(); cable.set(true) })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", to)
			if err != nil {
				_ = near.Close()
				continue
			}
			cable.carry(near, far)
		}
	}()
	return cable
}

func (c *fleetCable) carry(near, far net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.conns = append(c.conns, near, far)
	for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
		go func(cut bool) {
			if !cut {
				_, _ = io.Copy(ends[0], ends[1])
			}
			_ = ends[0].Close()
		}(c.cut)
	}
}

func (c *fleetCable) set(cut bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cut = cut; cut {
		for _, conn := range c.conns {
			_ = conn.Close()
		}
		c.conns = nil
	}
}

func (c *fleetCable) url(scheme string) string { return fmt.Sprint(scheme, "://", c.Addr()) }
