package environ

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const loginDeadline = 20 * time.Second

// Login returns the environment of the user's interactive login shell, which
// starts from base.
func Login(ctx context.Context, base []string) ([]string, error) {
	output, err := AskLoginShell(ctx, base, "/usr/bin/env -0")
	return strings.Split(strings.TrimSuffix(output, "\x00"), "\x00"), err
}

// AskLoginShell returns what a command prints in the user's interactive login
// shell, without what its start-up files print.
func AskLoginShell(ctx context.Context, base []string, command string) (string, error) {
	const marker = "--ocrun-login-shell--"
	ctx, cancel := context.WithTimeout(ctx, loginDeadline)
	defer cancel()
	shell := Get(base, "SHELL")
	if shell == "" {
		if shell = accountShell(ctx, base); shell == "" {
			return "", errors.New("cannot tell your login shell, which supplies the environment when there is no caller: set SHELL")
		}
	}
	mark := "printf %s " + marker
	cmd := exec.CommandContext(ctx, shell, "-i", "-l", "-c", mark+"; "+command+"; "+mark)
	var stderr bytes.Buffer
	cmd.Env, cmd.Dir, cmd.Stderr = With(base, "SHELL="+shell), Get(base, "HOME"), &stderr
	// It must not take a terminal, and an agent that it starts may keep the pipes.
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setsid: true}, 100*time.Millisecond
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	stdout, err := wholeOutput(cmd)
	if pieces := strings.Split(stdout, marker); len(pieces) >= 3 {
		// A shell that exports its own command line repeats the marker.
		return strings.Join(pieces[1:len(pieces)-1], marker), nil
	}
	return "", fmt.Errorf("your login shell %s did not run a command (%v): check its start-up files. %.500s",
		shell, cmp.Or(ctx.Err(), err), bytes.TrimSpace(stderr.Bytes()))
}

// wholeOutput runs cmd, whose children may keep its output open. A delay after its
// exit could cut the output on a busy machine, so we mark the end ourselves.
func wholeOutput(cmd *exec.Cmd) (string, error) {
	const end = "--ocrun-end-of-output--\n"
	reader, writer, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer func() { _ = reader.Close() }()
	ran := make(chan error, 1)
	go func() {
		cmd.Stdout = writer
		ran <- cmd.Run()
		_, _ = writer.WriteString(end) // the reader also stops at a closed pipe
		_ = writer.Close()
	}()
	var output strings.Builder
	for lines := bufio.NewReader(reader); err == nil && !strings.HasSuffix(output.String(), end); {
		var line string
		line, err = lines.ReadString('\n')
		output.WriteString(line)
	}
	return output.String(), <-ran
}

// accountShell asks the user database, whose shell os/user leaves out.
func accountShell(ctx context.Context, env []string) string {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", `getent passwd "$0" || id -P`, strconv.Itoa(os.Getuid())) // the latter on macOS
	cmd.Env, cmd.Dir = With(env, "LC_ALL=C"), "/"
	entry, _ := cmd.Output() // none gives no shell
	return strings.TrimSpace(string(entry[bytes.LastIndexByte(entry, ':')+1:]))
}
