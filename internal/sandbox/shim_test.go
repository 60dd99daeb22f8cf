package sandbox

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/ocrun/ocrun/internal/environ"
)

// serveShim runs in box the commands whose ticket is "good". It returns the
// shim's environment, and a function that stops serving.
func serveShim(w *world, box *Box) (env []string, stop func()) {
	socket := w.home + "/state/shim.sock"
	l, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	check(w.tb, err)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() {
		served <- ServeShim(ctx, l, func(ctx context.Context, r ShimRequest) (int, error) {
			if r.Ticket != "good" {
				return 0, errors.New("unknown ticket")
			}
			return box.Run(ctx, Command{Args: Shell(w.env, r.Script), Dir: r.Dir, Stdin: r.Stdin, Stdout: r.Stdout, Stderr: r.Stderr})
		})
	}()
	stop = sync.OnceFunc(func() { cancel(); check(w.tb, <-served) })
	w.tb.Cleanup(stop)
	return []string{SocketVariable + "=" + socket, TicketVariable + "=good"}, stop
}

func shimCommand(dir string, env []string, args ...string) *exec.Cmd {
	cmd := exec.Command(installed.Shell, args...)
	cmd.Dir, cmd.Env = dir, env
	return cmd
}

func TestShimRunsTheCommandInTheBox(t *testing.T) {
	w := newWorld(t)
	env, _ := serveShim(w, w.open(w.bounds()).Box)
	// Output would wait for sleep, were it given the shim's own descriptors.
	cmd := shimCommand(w.temp, env, "-c", `cat; pwd >/dev/stderr; echo "[$OCRUN_TICKET]"; sleep 600 & exit 3`)
	cmd.Stdin = strings.NewReader("in\n")
	out, _ := cmd.CombinedOutput()
	if string(out) != "in\n"+w.temp+"\n[]\n" || cmd.ProcessState.ExitCode() != 3 {
		t.Errorf("got %q, %v", out, cmd.ProcessState)
	}
}

func TestShimFailsClosed(t *testing.T) {
	w := newWorld(t)
	env, _ := serveShim(w, w.open(w.bounds()).Box)
	for want, cmd := range map[string]*exec.Cmd{
		"no ticket":        shimCommand(w.workspace, env[:1], "-c", "touch ran"),
		"unknown ticket":   shimCommand(w.workspace, environ.With(env, TicketVariable+"=bad"), "-c", "touch ran"),
		"reach the daemon": shimCommand(w.workspace, environ.With(env, SocketVariable+"="+w.home+"/none"), "-c", "touch ran"),
		"only the agent's": shimCommand(w.workspace, env, "-l"),
	} {
		out, _ := cmd.CombinedOutput()
		if !strings.Contains(string(out), want) || cmd.ProcessState.ExitCode() != 126 || exists(w.workspace+"/ran") {
			t.Errorf("want %q and nothing run, got %q, %v", want, out, cmd.ProcessState)
		}
	}
}

func TestCommandEndsWithItsShimOrItsServer(t *testing.T) {
	for _, dies := range []string{"shim", "server"} {
		w := newWorld(t)
		w.user("mkfifo held")
		env, stop := serveShim(w, w.open(w.bounds()).Box)
		cmd := shimCommand(w.workspace, env, "-c", "exec >held; sleep 600 & echo up; wait")
		check(t, cmd.Start())
		held, err := os.Open(w.workspace + "/held")
		check(t, err)
		witness{tb: t, r: held}.line()
		if dies == "shim" {
			check(t, cmd.Process.Kill())
		} else {
			stop()
		}
		if n, _ := held.Read(make([]byte, 1)); n != 0 || cmd.Wait() == nil {
			t.Errorf("after the %s's end, read %d bytes, and the shim gave %v", dies, n, cmd.ProcessState)
		}
		check(t, held.Close())
	}
}

// TestRolesStartBeforeCostlyPackages guards the imports of package child.
func TestRolesStartBeforeCostlyPackages(t *testing.T) {
	out, _ := shimCommand("/", []string{"GODEBUG=inittrace=1"}, "-c", "true").CombinedOutput()
	if trace := string(out); !strings.Contains(trace, "init os @") || containsAny(trace, "init unicode @", "init net @", "init encoding/json @") {
		t.Errorf("the shim initialised:\n%s", out)
	}
}

func TestInstall(t *testing.T) {
	dir := t.TempDir()
	stale, inUse := dir+"/"+versionPrefix+"stale", dir+"/"+versionPrefix+"used"
	check(t, errors.Join(os.MkdirAll(stale+"/bin", 0o700), os.MkdirAll(inUse+"/bin", 0o700), os.Mkdir(dir+"/other", 0o700)))
	lock, err := lockDir(inUse, syscall.LOCK_SH)
	check(t, err)
	defer func() { check(t, lock.Close()) }()

	in, err := Install(dir)
	check(t, err)
	first, err := stampOf(in.Shell)
	check(t, err)
	again, err := Install(dir)
	check(t, err)
	if second, _ := stampOf(again.Shell); second != first {
		t.Error("a second Install copied the executable again")
	}
	if exists(stale) || !exists(inUse) || !exists(dir+"/other") {
		t.Errorf("after pruning, the directory holds %v", listDir(dir))
	}

	check(t, os.Remove(in.Shell)) // as after a crash in mid-copy
	_, err = Install(dir)
	check(t, err)
	w := newWorld(t)
	b := w.bounds()
	b.Hidden = append(b.Hidden, dir)
	if out, _ := w.open(b).try("ls " + in.Bin + "; " + in.Shell + " -c true"); !strings.HasPrefix(out, "ocrun\nocrun: the command was not run") {
		t.Errorf("in a hidden directory, the installed files gave %q", out)
	}
}

// BenchmarkCommand shows what the sandbox adds to a shell call: shim less bare.
// Floor is the part that is Go starting: a shim that refuses at once.
func BenchmarkCommand(b *testing.B) {
	w := newWorld(b)
	a := w.open(w.bounds())
	env, _ := serveShim(w, a.Box)
	for name, argv := range map[string][]string{"bare": Shell(w.env, "true"), "shim": {installed.Shell, "-c", "true"}, "floor": {installed.Shell}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				cmd := exec.Command(argv[0], argv[1:]...)
				cmd.Dir, cmd.Env = w.workspace, slices.Concat(w.env, env)
				if _, err := cmd.Output(); name != "floor" {
					check(b, err)
				}
			}
		})
	}
}

// BenchmarkTurn shows what a turn pays once.
func BenchmarkTurn(b *testing.B) {
	w := newWorld(b)
	bounds := w.bounds()
	b.Run("bounds", func(b *testing.B) {
		for b.Loop() {
			w.bounds()
		}
	})
	b.Run("ruleset", func(b *testing.B) {
		for b.Loop() {
			ruleset, err := newRuleset(bounds, landlockABI())
			check(b, errors.Join(err, ruleset.Close()))
		}
	})
	b.Run("baseline", func(b *testing.B) {
		w.user(newRepository)
		for b.Loop() {
			_, err := NewGuard(w.workspace)
			check(b, err)
		}
	})
	b.Run("host environment", func(b *testing.B) {
		for b.Loop() {
			HostEnv(w.env)
		}
	})
	for name, commands := range map[string]int{"open+close": 0, "open+run+close": 1} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				box, err := Open(bounds, w.env)
				check(b, err)
				for range commands {
					agent{box, b, bounds}.must("true")
				}
				check(b, box.Close())
			}
		})
	}
}
