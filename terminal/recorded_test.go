package terminal

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/opencode/majors"
)

// Each recording is a server's stream while a person, in the real TUI, got an answer
// with reasoning, settled a command's permission, aborted a turn and had one fail.
// On 1.x they also opened a conversation, and on 2.x dismissed a question.
func TestRecordedSignals(t *testing.T) {
	for release, want := range map[string]string{
		"1.19.5": `connected
			busy begun busy thinking text begun stored busy idle
			busy begun busy tool requests begun stored idle created
			busy begun busy text failed idle stored idle
			busy begun busy failed:auth idle stored idle`,
		"2.2.5": `connected
			busy begun thinking text stored idle
			busy begun tool requests stored begun text stored idle
			busy begun text stored idle
			busy begun stored idle:auth
			busy begun tool requests stored idle`,
	} {
		version, err := opencode.ParseVersion(release)
		if err != nil {
			t.Fatal(err)
		}
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			http.ServeFile(w, r, "testdata/"+release+".sse")
		}))
		defer server.Close()
		var got []string
		companion := majors.Of(version.Major).TUI().Companion(opencode.Endpoint{URL: server.URL, Client: server.Client()}, "/project")
		_ = companion.Signals(t.Context(), func(signal opencode.Signal) { // it ends with the recording
			word := string(signal.Kind)
			if signal.Failure != nil {
				word += ":" + string(signal.Failure.Kind)
			}
			if stored := signal.Kind == opencode.SignalBegun || signal.Kind == opencode.SignalStored; stored && !strings.HasPrefix(signal.Message, "msg_") {
				t.Errorf("%s: %+v names no message", release, signal)
			}
			got = append(got, word)
		})
		if got = slices.Compact(got); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s: the signals are\n%s\nwant\n%s", release, strings.Join(got, " "), want)
		}
	}
}

// A busy 1.x sends a message's first event only once the message has ended.
func TestAMessageIsBegunBeforeItIsStored(t *testing.T) {
	const ended = `data: {"payload":{"type":"message.updated","properties":{"sessionID":"ses_1","info":{"id":"msg_1","role":"assistant","time":{"created":1,"completed":2}}}}}` + "\n\n"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(ended + ended)) }))
	defer server.Close()
	var got string
	companion := majors.Of(1).TUI().Companion(opencode.Endpoint{URL: server.URL, Client: server.Client()}, "/project")
	_ = companion.Signals(t.Context(), func(signal opencode.Signal) { got += string(signal.Kind) + " " }) // it ends with the stream
	if got != "begun stored " {
		t.Errorf("the signals are %q", got)
	}
}
