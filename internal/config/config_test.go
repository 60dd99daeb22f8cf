package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/paths"
)

func load(t *testing.T, text string) (Settings, error) {
	layout := paths.Layout{Home: "/home/me", Settings: filepath.Join(t.TempDir(), "config.toml")}
	if err := os.WriteFile(layout.Settings, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(layout)
}

func TestFlagsBeatVariablesBeatTheProfileBeatsTheTop(t *testing.T) {
	const text = `model = "top/m"
variant = "top"
agent = "top"
check = "top"
max_cost = 2

[profile.work]
model = "profile/m"
variant = "profile"
agent = "profile"
policy = "~/strict.toml"
timeout = "5m"
`
	for name, saved := range map[string]string{"clean": text, "from Notepad": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
		settings, err := load(t, saved)
		if err != nil {
			t.Fatal(name, err)
		}
		p, profile, err := settings.Resolve(ocrun.Job{Model: "flag/m"}, []string{"OCRUN_PROFILE=work", "OCRUN_MODEL=variable/m", "OCRUN_VARIANT=variable"})
		got := strings.Join([]string{profile, p.Model, p.Variant, p.Agent, p.Check, p.Policy}, " ")
		if want := "work flag/m variable profile top /home/me/strict.toml"; got != want || err != nil {
			t.Errorf("%s: got %q (%v), want %q", name, got, err, want)
		}
		want := ocrun.Limits{MaxCostUSD: 2, MaxSteps: 1000, Timeout: ocrun.Duration(5 * time.Minute), IdleTimeout: ocrun.Duration(10 * time.Minute)}
		if p.Limits() != want {
			t.Errorf("%s: the limits are %+v, want %+v", name, p.Limits(), want)
		}
	}
}

func TestAWrittenZeroBeatsWhatIsBelowIt(t *testing.T) {
	settings, err := load(t, `retry = 3
check = "make"
declare = true
delegate = true
approval_timeout = "1h"

[profile.silent]

[profile.bare]
retry = 0
check = ""
declare = false
delegate = false
approval_timeout = "0s"
policy = ""
`)
	if err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct{ profile, variable, want string }{
		{"silent", "OCRUN_RETRY=", `3 "make" true true 1h0m0s workspace`},
		{"silent", "OCRUN_RETRY=0", `0 "make" true true 1h0m0s workspace`},
		{"silent", "OCRUN_APPROVAL_TIMEOUT=0", `3 "make" true true 1ms workspace`},
		{"bare", "", `0 "" false false 1ms workspace`},
		{"bare", "OCRUN_CHECK=true", `0 "true" false false 1ms workspace`},
	} {
		p, _, err := settings.Resolve(ocrun.Job{Profile: tc.profile}, []string{tc.variable})
		if got := fmt.Sprintf("%d %q %t %t %s %s", p.Retry, p.Check, p.Declare, p.Delegate, p.ApprovalTimeout, p.Policy); got != tc.want || err != nil {
			t.Errorf("%s with %q: got %s (%v), want %s", tc.profile, tc.variable, got, err, tc.want)
		}
	}
	p, _, err := settings.Resolve(ocrun.Job{Without: []string{"check", "declare", "retry"}}, []string{"OCRUN_RETRY=2"})
	if p.Check != "" || p.Declare || p.Retry != 0 || err != nil {
		t.Errorf("a job that goes without them has check %q, declare %t and retry %d (%v)", p.Check, p.Declare, p.Retry, err)
	}
}

func TestHomeInCommandsAndRemotes(t *testing.T) {
	settings, err := load(t, "[profile.a.mcp.b]\ncommand = ['~/bin/serve', 'stdio', '~/notes']\n[fleet]\nremotes = ['~/git/*', 'host:a/*']\n")
	got := fmt.Sprint(settings.Profiles["a"].MCP["b"].Command, settings.Fleet.Remotes)
	if want := "[/home/me/bin/serve stdio /home/me/notes] [/home/me/git/* host:a/*]"; got != want || err != nil {
		t.Errorf("got %s (%v), want %s", got, err, want)
	}
}

func TestOnlySettingsThatNobodyNamedMayBeMissing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "typo.toml")
	settings, err := Load(paths.Layout{Settings: path})
	if _, _, usual := settings.Resolve(ocrun.Job{}, nil); err != nil || usual != nil {
		t.Fatal(err, usual)
	}
	if _, _, err := settings.Resolve(ocrun.Job{}, []string{"OCRUN_CONFIG=" + path}); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("the error is %v, want one that names the file", err)
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for _, tc := range []struct{ text, variable, want string }{
		{"\n[sandbox]\nenabeld = false\n", "", `config.toml:3: unknown setting "sandbox.enabeld"`},
		{"model = mock/model\n", "", "config.toml:1:"},
		{"timeout = \"soon\"\n", "", "like 90s"},
		{"timeout = 600\n", "", "like 90s"}, // neither seconds nor nanoseconds may be guessed
		{"[fleet]\nfetch_timeout = 600\n", "", "has no unit"},
		{"[profile.a]\nidle_timeout = 600\n", "", "in [profile.a], idle_timeout = 600 has no unit"},
		{"\nmax_cost = '5'\n", "", "config.toml:2: max_cost must be a number, without quotes"},
		{"max_steps = 1.5\n", "", "max_steps must be a whole number"},
		{"[profile.a]\ncontext = '~/a.md'\n", "", "context must be a list"},
		{"[mcp.a]\ncommand = 'npx a'\n", "", "command must be a list"},
		{"[sandbox]\nnetwork = 'false'\n", "", "network must be true or false"},
		{"model = “a/b”\n", "", "'“' cannot stand outside quotes"},
		{"# é\nmodel =\u00a0'a/b'\n", "", "config.toml:2: U+00A0"},
		{"context = [\n", "", "config.toml:"},
		{"[sandbox]\nnetwork = false\nmax_cost = 1\n", "", "move max_cost above the first [table]"},
		{"\xff\xfem\x00", "", "save it as UTF-8"},
		{"[fleet]\nremotes = ['[a']\n", "", "not a pattern"},
		{"max_cost = 0\n", "", "max_cost: a limit must be above zero"},
		{"max_cost = inf\n", "", "amount of dollars"},
		{"[profile.a]\ntimeout = '0s'\n", "", "timeout: a limit must be above zero"},
		{"", "OCRUN_MAX_COST=0", "OCRUN_MAX_COST: a limit must be above zero"},
		{"", "OCRUN_TIMEOUT=30", "like 90s"},
		{"[daemon]\nmax_running = 0\n", "", "max_running"},
		{"[mcp.docs]\nenv = {A = \"b\"}\n", "", "command or a url"},
		{"[profile.a]\n", "OCRUN_PROFILE=b", "it has a"},
		{"", "OCRUN_MAX_STEPS=many", "OCRUN_MAX_STEPS"},
		{"", "OCRUN_MAX_COST=NaN", "max_cost"},
		{"", "OCRUN_MODE=fast", "headless"},
	} {
		settings, err := load(t, tc.text)
		if err == nil {
			_, _, err = settings.Resolve(ocrun.Job{}, []string{tc.variable})
		}
		if err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%q with %q: the error is %v, want %q in it", tc.text, tc.variable, err, tc.want)
		}
	}
}
