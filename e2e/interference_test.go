package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	oc "github.com/ocrun/ocrun/ocruntest"
)

// tap stands between the daemon and its OpenCode server.
type tap struct {
	u     *user
	notes string // where the launcher leaves the server's password and address

	mu     sync.Mutex
	deaf   bool
	hangUp []context.CancelFunc
}

func newTap(u *user) *tap {
	p := &tap{u: u, notes: u.outside("notes", "")}
	proxy := httptest.NewServer(p)
	u.Cleanup(func() { p.drop(true); proxy.Close() })
	u.setenv("OCRUN_OPENCODE=" + u.outside("opencode", fmt.Sprintf(`#!/bin/sh
[ "$1" = serve ] || exec %[1]q "$@"
%[1]q "$@" | { read -r line; echo "$OPENCODE_PASSWORD $line" > %q; echo "$line" | sed 's|http://[0-9.:]*|%s|'; cat; }
`, u.home.OpenCode.Binary, p.notes, proxy.URL)))
	return p
}

func (p *tap) server() (address *url.URL, password string) {
	notes, _ := os.ReadFile(p.notes)
	password, _, _ = strings.Cut(string(notes), " ")
	address, _ = url.Parse(regexp.MustCompile(`http://[0-9.:]+`).FindString(string(notes)))
	return address, password
}

func (p *tap) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasSuffix(r.URL.Path, "/event") {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		p.mu.Lock()
		if p.hangUp = append(p.hangUp, cancel); p.deaf {
			cancel()
		}
		p.mu.Unlock()
		r = r.WithContext(ctx)
	}
	address, _ := p.server()
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy.ServeHTTP(w, r)
}

// drop cuts the event stream, and keeps it cut while deaf.
func (p *tap) drop(deaf bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.deaf = deaf
	for _, cancel := range p.hangUp {
		cancel()
	}
}

func (p *tap) post(path string) {
	address, password := p.server()
	req, err := http.NewRequestWithContext(p.u.ctx, http.MethodPost, address.String()+path, nil)
	p.u.must(err)
	req.SetBasicAuth("opencode", password)
	resp, err := http.DefaultClient.Do(req)
	p.u.must(err)
	defer resp.Body.Close()
	if resp.StatusCode >= 300 {
		p.u.Fatalf("POST %s: %s", path, resp.Status)
	}
}

func TestInterference(t *testing.T) {
	eachAlone(t, func(u *user) {
		p := newTap(u)
		streamDrops(u, p)
		pluginIsUnloaded(u, p)
		daemonIsUnreachable(u)
	})
}

func streamDrops(u *user, p *tap) {
	cut := oc.Func(func(oc.Request) oc.Step { p.drop(true); return oc.Shell("echo two") })
	id, script := u.detach(steps{oc.Shell("echo one"), cut, oc.Text("the end")})
	u.must(script.Wait(u.ctx, 3))
	u.eventually("the answer is stored", func() bool { return strings.Contains(u.ok("transcript", id), "the end") })
	p.drop(false)
	done := u.wait(id).ended("ok")
	equal(u, "the text after a drop", done.Text, "the end")
	equal(u, "the steps after a drop", *done.Steps, 3)
}

func pluginIsUnloaded(u *user, p *tap) {
	release := make(chan struct{})
	prompt, child := model.Prompt(oc.Hold(release, oc.Parallel(oc.Write("m", "x"), oc.Shell("touch m"))), oc.Write("m", "x"), oc.Text("ran"))
	id, _ := u.detach(steps{oc.Delegate("general", prompt), oc.Write("m", "x"), oc.Text("ran")})
	u.must(child.Wait(u.ctx, 1))
	config := u.read(u.home.ConfigFile)
	if u.major == 1 {
		p.post("/instance/dispose?directory=" + url.QueryEscape(u.dir))
	} else {
		u.must(u.home.Configure(map[string]any{"policies": []any{map[string]any{"action": "plugin.use", "resource": "*", "effect": "deny"}}}))
		p.post("/api/location/reload")
	}
	close(release)
	u.wait(id).ended("failed/gate")
	equal(u, "a tool has run without the plugin", u.exists("m"), false)
	u.write(u.home.ConfigFile, config)
}

func daemonIsUnreachable(u *user) {
	release := make(chan struct{})
	id, script := u.detach(steps{oc.Hold(release, oc.Parallel(oc.Write("m", "x"), oc.Shell("touch m"))), oc.Text("ran")})
	u.must(script.Wait(u.ctx, 1))
	daemon := u.daemonPID()
	u.must(syscall.Kill(daemon, syscall.SIGSTOP))
	close(release)
	time.Sleep(time.Second) // nothing announces that nothing happens
	equal(u, "a tool has run with the daemon frozen", u.exists("m"), false)
	u.must(syscall.Kill(daemon, syscall.SIGKILL))
	u.wait(id).ended("failed/crashed")
	equal(u, "a tool has run with the daemon dead", u.exists("m"), false)
}
