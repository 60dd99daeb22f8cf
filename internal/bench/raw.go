package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/opencode/majors"
	"github.com/ocrun/ocrun/ocruntest"
)

// rawServer is an ungoverned `opencode serve`: the floor for any wrapper.
type rawServer struct {
	r        *rig
	url      string
	api      opencode.API
	stop     func()
	idle     sync.Map // a channel for each session that is in a turn
	messages atomic.Int64
}

const rawPassword = "benchmark"

// serve starts a server. A lean one has snapshots and watchers off, as ocrun's has.
func (r *rig) serve(lean bool) *rawServer {
	major := majors.Of(r.major())
	ctx, cancel := context.WithCancel(r.ctx)
	cmd := r.home.Command(ctx, "/", r.home.OpenCode.Binary, major.ServeArgs()...)
	cmd.Env = append(cmd.Env, "OPENCODE_SERVER_PASSWORD="+rawPassword, "OPENCODE_DB="+filepath.Join(r.home.Dir, fmt.Sprintf("raw-%t.db", lean)))
	if lean {
		cmd.Env = append(cmd.Env, `OPENCODE_CONFIG_CONTENT={"snapshot":false}`,
			"OPENCODE_DISABLE_FFF=1", "OPENCODE_DISABLE_FILEWATCHER=1", "OPENCODE_EXPERIMENTAL_DISABLE_FILEWATCHER=1")
	}
	must(cmd.StdinPipe())
	lines := bufio.NewScanner(must(cmd.StdoutPipe()))
	check(cmd.Start())
	s := &rawServer{r: r, stop: func() { cancel(); _ = cmd.Wait() }} // it is killed
	for ready := false; !ready; s.url, ready = major.Address(lines.Text()) {
		if !lines.Scan() {
			check(errors.New("opencode serve did not start"))
		}
	}
	s.api = major.Connect(opencode.Endpoint{URL: s.url, Password: rawPassword, Client: &http.Client{}})
	connected := make(chan struct{})
	go s.api.Events(ctx, func(event opencode.Event) { //nolint:errcheck // it ends with the server
		if event.Kind == opencode.Connected {
			close(connected)
		} else if waiting, ok := s.idle.Load(event.Session); ok && event.Kind == opencode.Idle {
			s.idle.Delete(event.Session)
			close(waiting.(chan struct{}))
		}
	})
	<-connected
	return s
}

// overHTTP is a [way] from inside this process.
func (s *rawServer) overHTTP(dir, prompt string) {
	ctx := s.r.ctx
	session := opencode.Session{Directory: dir, Title: "Benchmark", Agent: "build", Model: ocruntest.ModelID}
	session.ID = must(s.api.Create(ctx, session))
	idle := make(chan struct{})
	s.idle.Store(session.ID, idle)
	check(s.api.Prompt(ctx, session, opencode.Prompt{ID: fmt.Sprintf("msg_%026d", s.messages.Add(1)), Text: prompt}))
	select {
	case <-idle:
	case <-ctx.Done():
		check(ctx.Err())
	}
}

// attachedRun is `opencode run` as a client of this server.
func (s *rawServer) attachedRun(dir, prompt string) {
	flags := []string{"--server", s.url}
	if s.r.major() == 1 {
		flags = []string{"--attach", s.url, "--dir", dir}
	}
	s.r.opencodeRun([]string{"OPENCODE_SERVER_PASSWORD=" + rawPassword}, flags...)(dir, prompt)
}
