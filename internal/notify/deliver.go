package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/ocrun/ocrun/internal/config"
	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/sandbox"
)

// patience is how long one target may take, with its retries.
const patience = 10 * time.Second

func deliver(ctx context.Context, target config.Notify, n Notification, env []string) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	body, err := json.Marshal(n)
	if err != nil {
		return err
	}
	if target.Command == "" {
		return post(ctx, target, body, env)
	}
	// Text goes in variables, never into the command line.
	return run(ctx, target.Command, body, environ.With(env,
		"OCRUN_NOTIFY_EVENT="+n.Event, "OCRUN_NOTIFY_SESSION="+n.Session.ID, "OCRUN_NOTIFY_TEXT="+n.Text, "OCRUN_NOTIFY_TITLE="+n.Session.Title))
}

// run starts in the user's home: in the project, it could run what an agent left there.
func run(ctx context.Context, command string, input []byte, env []string) error {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	cmd.Env, cmd.Dir, cmd.Stdin = sandbox.HostEnv(env), environ.Get(env, "HOME"), bytes.NewReader(append(input, '\n'))
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, time.Second
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("a [[notify]] command failed: %w", err)
	}
	return nil
}

// post tries again after a failure that may pass. Its errors leave out the
// address, since a webhook's path is its password.
func post(ctx context.Context, target config.Notify, body []byte, env []string) error {
	expand := func(text string) string {
		return os.Expand(text, func(name string) string { return environ.Get(env, name) })
	}
	// A redirect would turn the post into a get, and could carry the headers elsewhere.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	for _, pause := range []time.Duration{250 * time.Millisecond, 2 * time.Second, 0} {
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, expand(target.URL), bytes.NewReader(body))
		if err != nil || req.URL.Host == "" {
			return errors.New("a [[notify]] url is not a web address, or names a variable that is not set")
		}
		req.Close = true
		req.Header.Set("Content-Type", "application/json")
		for name, value := range target.Headers {
			req.Header.Set(name, expand(value))
		}
		again, err := attempt(&client, req)
		if !again || pause == 0 {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
	return nil
}

func attempt(client *http.Client, req *http.Request) (again bool, _ error) {
	resp, err := client.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return true, fmt.Errorf("cannot reach the webhook at %s: %w", req.URL.Host, failure.Err)
	}
	_ = resp.Body.Close()
	if resp.StatusCode < http.StatusMultipleChoices {
		return false, nil
	}
	again = resp.StatusCode >= http.StatusInternalServerError || resp.StatusCode == http.StatusTooManyRequests
	return again, fmt.Errorf("the webhook at %s answered %s", req.URL.Host, resp.Status)
}
