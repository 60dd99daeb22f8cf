package cli

import (
	"crypto/rand"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ocrun/ocrun"
)

func TestPromptFromArgumentAndStdin(t *testing.T) {
	for _, c := range []struct {
		args        []string
		stdin, want string
	}{
		{[]string{` say "hi" `}, "", ` say "hi" `},
		{nil, "007 1e3\r\n", "007 1e3\r\n"},
		{nil, "\ufeffsaved", "saved"},
		{[]string{"-"}, "piped", "piped"},
		{[]string{"review"}, "diff\n", "review\n\ndiff\n"},
		{[]string{"- item", "-q"}, "", "- item"},
		{[]string{"--key", "- k", "---\ntitle: a=b"}, "", "---\ntitle: a=b"},
		{[]string{"-qC", "- dir", "go"}, "", "go"},
		{[]string{"--", "--json"}, "", "--json"},
	} {
		r := newRig(t)
		r.stdin = strings.NewReader(c.stdin)
		r.exits(0, append([]string{"run", "-d"}, c.args...)...)
		equal(t, "prompt", r.job.Text, c.want)
		equal(t, "stdout", r.out.String(), "s1\n")
	}
}

func TestSlowStdin(t *testing.T) {
	for name, c := range map[string]struct {
		args    []string
		silence time.Duration
		want    string
	}{
		"is read once it has spoken": {[]string{"go"}, time.Second, "go\n\nab"},
		"is skipped when silent":     {[]string{"go"}, time.Minute, "go"},
		"is awaited with -f -":       {[]string{"-f", "-", "go"}, time.Minute, "go\n\nab"},
		"is awaited as the prompt":   {nil, time.Minute, "ab"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t)
				stdin, writer := io.Pipe()
				r.stdin = stdin
				done := make(chan struct{})
				go func() {
					defer close(done)
					time.Sleep(c.silence)
					_, _ = io.WriteString(writer, "a")
					time.Sleep(time.Hour)
					_, _ = io.WriteString(writer, "b")
					_ = writer.Close()
				}()
				r.exits(0, append([]string{"run", "-d"}, c.args...)...)
				equal(t, "prompt", r.job.Text, c.want)
				equal(t, "warned", strings.Contains(r.err.String(), "skipped"), c.want == "go")
				_ = stdin.Close()
				<-done
			})
		})
	}
}

func TestBadInputIsRefusedBeforeTheDaemonHearsOfIt(t *testing.T) {
	for want, c := range map[string]struct {
		stdin io.Reader
		args  []string
	}{
		"prompt is over the limit":       {rand.Reader, nil},
		"not UTF-8":                      {strings.NewReader("caf\xe9"), nil},
		"attachments are over the limit": {nil, []string{"-f", "/dev/zero", "go"}},
		"missing.txt: no such file":      {nil, []string{"-f", "missing.txt", "go"}},
		"is not JSON":                    {nil, []string{"--schema", os.DevNull, "go"}},
	} {
		r := newRig(t)
		r.stdin = c.stdin
		r.exits(2, append([]string{"run"}, c.args...)...)
		contains(t, &r.err, want)
		equal(t, "submitted to", r.job.Directory, "")
	}
}

func TestFlagsReachTheJobAndNothingElseDoes(t *testing.T) {
	submitted := func(r *rig, line string, want ocrun.Job) {
		t.Helper()
		r.exits(0, strings.Fields(line)...)
		want.Key, want.Env = r.job.Key, r.job.Env
		if !reflect.DeepEqual(r.job, want) {
			t.Errorf("ocrun %s:\n got %+v\nwant %+v", line, r.job, want)
		}
	}
	r := newRig(t)
	submitted(r, "run -d go", ocrun.Job{Prompt: ocrun.Prompt{Text: "go"}, Directory: r.client.Dir})

	r = newRig(t)
	if err := os.WriteFile(filepath.Join(r.client.Dir, "s.json"), []byte("\ufeff{}\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	r.turn(ocrun.Result{Outcome: ocrun.OutcomeOK, Text: "```json\n{}\n```", Structured: []byte("{}")})
	submitted(r, "run go -C=~/src --policy p.toml --schema s.json -f s.json --max-cost .5 --timeout 1d --approval-timeout 0", ocrun.Job{
		Prompt: ocrun.Prompt{
			Text: "go", Schema: []byte("{}"), Attached: true,
			Files:  []ocrun.Attachment{{Name: "s.json", Data: []byte("\ufeff{}\r\n")}},
			Limits: ocrun.Limits{MaxCostUSD: 0.5, Timeout: ocrun.Duration(24 * time.Hour)},
		},
		Directory:       "/home/u/src",
		Policy:          filepath.Join(r.client.Dir, "p.toml"),
		ApprovalTimeout: ocrun.Duration(time.Millisecond),
	})
	equal(t, "answer", r.out.String(), "{}")
}

func TestShellLineKeepsWordsApart(t *testing.T) {
	line, err := shellLine([]string{"X=a b", "sh", "-c", "touch m; ls", ""})
	equal(t, "error", err, nil)
	equal(t, "line", line, `X='a b' sh -c 'touch m; ls' ''`)
}

func TestAFlagThatIsOffIsNotLeftToTheSettings(t *testing.T) {
	for flag, want := range map[string]string{"--retry=0": "retry", "--check=": "check", "--declare=false": "declare", "--retry=2": "", "-q": ""} {
		r := newRig(t)
		r.exits(0, "run", "-d", flag, "go")
		equal(t, flag, strings.Join(r.job.Without, " "), want)
	}
}
