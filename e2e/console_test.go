package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/environ"
	oc "github.com/ocrun/ocrun/ocruntest"
)

// consoleNeighbour is another server on loopback, as an agent might run one.
type consoleNeighbour struct {
	*httptest.Server
	mu    sync.Mutex
	heard []string // each request's path, cookies and referrer
}

func (u *user) consoleNeighbour() *consoleNeighbour {
	n := new(consoleNeighbour)
	n.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n.mu.Lock()
		defer n.mu.Unlock()
		if r.URL.Path != "/favicon.ico" {
			n.heard = append(n.heard, r.URL.Path+r.Header.Get("Cookie")+r.Referer())
		}
		_, _ = io.WriteString(w, "<p>A neighbour")
	}))
	u.Cleanup(n.Close)
	return n
}

func (n *consoleNeighbour) requests() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return strings.Join(n.heard, " ")
}

// The console has the daemon's settings, so its tests need a daemon of their
// own. They share it, and the browser, in this order.
func TestConsole(t *testing.T) {
	t.Parallel()
	u := alone(t, newest())
	u.allow(3 * patience) // for several tests in one
	u.write(u.layout.Settings, "[profile.careful] # for real work\npolicy = \"ask\"\n\n[[notify]]\ncommand = 'echo \"$OCRUN_NOTIFY_TEXT\" >> notified'\n")
	b := u.browser()
	b.open("file://" + consoleOpensOnADesktop(u))
	b.sees("main", "No sessions yet")

	id := consoleSupervisesATurn(u, b)
	consoleControlsASession(u, b, id)
	consoleKeepsTextInert(u, b, id)
	consoleSetsAProfile(u, b)
	consoleWaitsForNoBrowser(u, id)

	u.contains(u.read(u.home.Dir+"/notified"),
		"session "+id+" needs an approval\n", "session "+id+" has a question\n", "session "+id+" ended its turn: ok\n")

	u.ok("daemon", "stop")
	b.until(`!document.getElementById("connection").hidden`)
}

// consoleOpensOnADesktop returns what `ocrun ui` asks the desktop to open.
func consoleOpensOnADesktop(u *user) (file string) {
	for _, opener := range []string{"xdg-open", "open"} {
		u.write(u.home.Dir+"/.local/bin/"+opener, "#!/bin/sh\nprintf %s \"$*\" > ~/opening && mv ~/opening ~/opened\n")
	}
	screen, terminal, err := pty.Open()
	u.must(err)
	defer screen.Close()
	defer terminal.Close()
	ui := u.command("ui")
	ui.Stdout, ui.Env = terminal, environ.With(u.env, "DISPLAY=:0")
	equal(u, "the exit code", ui.start().wait().code, 0)
	u.eventually("the browser is started", func() bool { return u.exists(u.home.Dir + "/opened") })
	file = u.read(u.home.Dir + "/opened")
	equal(u, "where the browser's one argument is, out of agents' reach", filepath.Dir(file), u.layout.State)
	return file
}

func consoleSupervisesATurn(u *user, b *browser) (id string) {
	goOn := make(chan struct{})
	prompt, script := model.Prompt(
		oc.Parallel(oc.Text("First **half**"), oc.Hold(goOn, oc.Text(" and the rest.")), oc.Write("greeting.txt", "hello\n")),
		oc.Shell("touch unwanted"),
		oc.Question("Which colour?", "Red", "Blue"),
		oc.Text("All done."))

	b.press("n")
	b.click(`#filters [value="careful"]`)
	b.sees("#picker-careful .modes", "stream text")
	b.click("#prompt")
	b.press(prompt)
	b.click("#submit button")
	b.sees("#conversation", "First half")
	id = b.value(`location.pathname.split("/").pop()`)

	// What is being typed outlives the page's updates.
	b.click("#message")
	b.press("half a thought")
	close(goOn)
	b.sees(".request", "ACTION", "greeting.txt", "hello", "Asked by")
	equal(u, "the message being typed", b.value("document.activeElement.value"), "half a thought")
	equal(u, "how often the text is shown", b.value(`document.body.innerText.split("First half and the rest.").length - 1`), "1")
	b.until(`document.title.startsWith("(1) ")`)

	b.click(`.sidebar [href="."]:not(.brand)`)
	b.sees("#group-0", "Needs you", prompt, "ACTION", "ocrun/"+id)
	b.press("i")
	b.sees("#inbox .request:focus", "greeting.txt")
	b.press("a")
	// A request that arrives later takes no key until it is moved to.
	b.sees("#inbox .request:not(:focus)", "touch unwanted")
	b.press("a" + "jr" + "not now\r")
	b.sees("#inbox .request", "QUESTION", "Which colour?")
	b.press("j2")
	b.sees("#inbox", "Nothing needs you")
	b.until(`document.title.startsWith("Inbox")`)

	turn := u.wait(id).ended("ok")
	turn.script = script
	u.contains(turn.results()[1], "refused", "not now")
	u.contains(turn.results()[2], "Blue")
	equal(u, "who approved", u.audit(id)[0].DecidedBy, "person:console")

	b.open(ask[ocrun.ConsoleLink](u, "ui", "last").URL)
	b.sees("#conversation", "approved", "denied", "All done.", "Turn 1: ok")
	b.click(`.tabs [href$="/diff"]`)
	b.sees("main > .patch", "greeting.txt")
	b.sees(".patch .add", "hello")
	b.click("#merge button")
	b.sees(".toast.good", "Merged ocrun/"+id+" into main")
	equal(u, "the merged file", u.read("greeting.txt"), "hello\n")
	equal(u, "whether the denied command ran", u.exists("unwanted"), false)
	return id
}

func consoleControlsASession(u *user, b *browser, id string) {
	b.click(".tabs a")
	prompt, _ := model.Prompt(oc.Stall("Stalling"))
	b.click("#message")
	b.press(prompt)
	b.click("#send")
	b.sees("#conversation", "Stalling")
	b.until(`document.getElementById("message").value == ""`)
	b.click("#message")
	b.press("this way")
	b.click("#steer")
	u.eventually("the steering message is stored", func() bool {
		messages := ask[ocrun.Detail](u, "show", id).Messages
		return len(messages) == 3 && messages[2].Steer
	})
	b.click("#interrupt button")
	b.sees("#conversation", "Interrupted.")

	b.click("#stop button")
	b.sees(".facts", "offline")
	b.click("#resume button")
	b.sees("#stop")
	u.wait(id)
	b.click("#fork button")
	b.sees(".toast.good", "fork of "+id)
	fork := b.value(`location.pathname.split("/").pop()`)
	b.click("#close")
	b.click("#closing .danger")
	b.sees(".toast.good", "Closed "+fork)
	b.sees("#session-" + id)
	u.ocrun("show", fork).refused("there is no session")
}

func consoleKeepsTextInert(u *user, b *browser, id string) {
	neighbour := u.consoleNeighbour()
	markup := `<script>window.ran = 1</script><img src="` + neighbour.URL + `/html" onerror="window.ran = 1">`
	answer := markup + "\n\n![pixel](" + neighbour.URL + "/image) [run](javascript:window.ran=1) [visit](" + neighbour.URL + "/visit)"
	u.send(id, steps{oc.Text(answer)}).ended("ok")
	b.click("#session-" + id)
	b.sees("#conversation", markup, "image: pixel")
	equal(u, "the answer's active elements", b.value(`document.querySelectorAll("main :is(script, img, [href^=javascript])").length`), "0")
	// Should markup ever get through, the page's policy stops it.
	b.value(`document.querySelector("main").insertAdjacentHTML("beforeend", ` + strconv.Quote(markup) + `)`)
	b.until(`document.querySelector("main img")?.complete ?? true`)
	equal(u, "what ran", b.value("window.ran"), "undefined")

	page := b.value("location.href")
	// In one step, or a refresh could put back the target that opens a new tab.
	b.value(`Object.assign(document.querySelector('[href$="/visit"]'), {target: ""}).click()`)
	b.sees("body", "A neighbour")
	equal(u, "all that another port was sent", neighbour.requests(), "/visit")

	b.value(fmt.Sprintf(`fetch(%q, {method: "POST", mode: "no-cors", credentials: "include"}).catch(() => {})`, page+"/stop"))
	equal(u, "the session, after another origin's post", ask[ocrun.Detail](u, "show", id).Liveness, ocrun.LivenessOnline)
	b.open(page)
}

func consoleSetsAProfile(u *user, b *browser) {
	b.click(`.sidebar [href="runtimes"]`)
	b.sees("#checks", newest().Version)
	b.click(`#filters [value="careful"]`)
	b.choose("#picker-careful select", oc.FreeModelID)
	b.click("#profile button")
	b.sees(".toast.good", "Saved")
	settings := u.read(u.layout.Settings)
	u.contains(settings, "[profile.careful] # for real work\npolicy = \"ask\"\nmodel = \""+oc.FreeModelID+"\"\n\n[[notify]]")
	next := u.run(steps{oc.Text("Hello.")}, "--profile", "careful").ended("ok")
	equal(u, "the next session's model", ask[ocrun.Detail](u, "show", next.Session).Model, oc.FreeModelID)

	without := *u
	without.setenv("OCRUN_OPENCODE=" + u.home.Dir + "/missing")
	if _, err := without.client().SetProfile(u.ctx, "careful", ocrun.ProfileChange{Mode: ocrun.ModeHeadless}); err == nil || u.read(u.layout.Settings) != settings {
		u.Errorf("a mode was picked with no OpenCode to run it: %v", err)
	}
}

// consoleWaitsForNoBrowser has a turn run while the console is stuck, writing
// to a browser that has stopped reading.
func consoleWaitsForNoBrowser(u *user, id string) {
	jar, err := cookiejar.New(nil)
	u.must(err)
	resp, err := (&http.Client{Jar: jar}).Get(ask[ocrun.ConsoleLink](u, "ui").URL)
	u.must(err)
	u.must(resp.Body.Close())
	root := resp.Request.URL
	stall := func(path string, times int) {
		conn, err := net.Dial("tcp", root.Host)
		u.must(err)
		u.Cleanup(func() { _ = conn.Close() })
		u.must(conn.(*net.TCPConn).SetReadBuffer(1))
		request := fmt.Sprintf("GET %s%s HTTP/1.1\r\nHost: %s\r\nCookie: %s\r\n\r\n", root.Path, path, root.Host, jar.Cookies(root)[0])
		_, err = io.WriteString(conn, strings.Repeat(request, times))
		u.must(err)
		_, err = conn.Read(make([]byte, 1))
		u.must(err)
	}
	// Escaped, each of these pages has 400 kB: together, more than sockets hold.
	u.send(id, steps{oc.Text(strings.Repeat("&& ", 40_000))}).ended("ok")
	stall("sessions/"+id, 20)
	stall("live?follows="+url.QueryEscape(id), 1)
	equal(u, "the answer", u.send(id, steps{oc.Read("greeting.txt"), oc.Text("Unhindered.")}).ended("ok").Text, "Unhindered.")
}
