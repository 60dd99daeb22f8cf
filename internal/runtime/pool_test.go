package runtime

import (
	"context"
	"os"
	"os/exec"
	"testing"
	"testing/synctest"
	"time"
)

func TestAGrownServerEndsWithItsLastTurn(t *testing.T) {
	p := NewPool(Site{}, time.Minute, time.Hour)
	defer p.Close()
	life, retire := context.WithCancel(t.Context())
	m := &member{key: "key", users: 2, retire: retire, idle: time.NewTimer(time.Hour)}
	p.members[m.key] = m

	if p.replaceIfGrown(m, grownBytes+bytesPerTurn); p.members["key"] != m {
		t.Fatal("a server was replaced for what its turns need")
	}
	if p.replaceIfGrown(m, 2*grownBytes); p.members["key"] != nil {
		t.Error("a grown server still takes new sessions")
	}
	if p.release(m); life.Err() != nil {
		t.Error("a grown server was stopped under a turn")
	}
	if p.release(m); life.Err() == nil || len(p.members) != 0 {
		t.Error("a grown server has outlived its turns")
	}
}

func TestResidentBytesFindsADescendant(t *testing.T) {
	const size = 20 << 20
	cmd := exec.Command("sh", "-c", `(held=$(head -c 20971520 /dev/zero | tr '\0' x); echo; read -r _); :`)
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = stdin.Close(); _ = cmd.Wait() }()
	if _, err := stdout.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	if got := residentBytes(os.Getpid()); got < size || got > 10*size {
		t.Errorf("the largest descendant has %d bytes, want a few times %d", got, size)
	}
}

func TestAServerThatMissesItsDeadlineIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := NewPool(Site{}, time.Minute, time.Hour)
		defer p.Close()
		s := &server{process: &process{alive: t.Context()}}
		m := &member{key: "key", server: s, users: 1}
		p.members[m.key] = m

		_, done := p.loadDeadline(t.Context(), s)
		if done(); p.members["key"] != m {
			t.Fatal("a server that answered was replaced")
		}
		ctx, done := p.loadDeadline(t.Context(), s)
		<-ctx.Done()
		if done(); p.members["key"] != nil {
			t.Error("a hung server still takes new sessions")
		}
	})
}
