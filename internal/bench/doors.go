package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// doors are the open ways into one daemon.
type doors struct {
	pid int
	mcp *sdk.ClientSession

	api   *http.Client
	token string

	browser *http.Client
	console *url.URL
}

// restart starts a new daemon, and opens its doors.
func (w *world) restart() {
	w.closeDoors()
	w.ocrun("/", "daemon", "stop")
	status := must(w.client.Status(w.ctx))
	w.pid, w.token = status.PID, strings.TrimSpace(string(must(os.ReadFile(w.layout.Token()))))
	w.api = &http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", status.Socket)
	}}}
	// It ends when its input does, also after an interruption.
	server := w.home.Command(context.WithoutCancel(w.ctx), w.dir, w.binary, "mcp")
	w.mcp = must(sdk.NewClient(&sdk.Implementation{Name: "bench"}, nil).Connect(w.ctx, &sdk.CommandTransport{Command: server}, nil))

	// The link's redirect is not followed, so that no page has been rendered yet.
	w.browser = &http.Client{Jar: must(cookiejar.New(nil)), CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	signedIn := must(w.browser.Do(w.request(http.MethodGet, must(w.client.Console(w.ctx, "")).URL, "")))
	check(signedIn.Body.Close())
	w.console = must(signedIn.Location())
}

func (w *world) closeDoors() {
	w.client.Close()
	if w.mcp != nil {
		_ = w.mcp.Close() // a Ctrl-C has reached it too
		w.mcp = nil
	}
}

// expand fills in a command's {names}, with each value as quote writes it.
func (w *world) expand(text string, quote func(string) string) string {
	for name, value := range w.values {
		text = strings.ReplaceAll(text, "{"+name+"}", quote(value))
	}
	return text
}

func asJSON(value any) string { return string(must(json.Marshal(value))) }

func (w *world) viaCLI(line string, out io.Writer) {
	args := strings.Fields(line)
	for i := range args {
		args[i] = w.expand(args[i], strings.Clone)
	}
	cmd := w.home.Command(w.ctx, w.dir, w.binary, args...)
	cmd.Stdout = out
	output(cmd)
}

// viaHTTP takes "METHOD path body", in which {env} is the caller's environment.
func (w *world) viaHTTP(line string, out io.Writer) {
	method, rest, _ := strings.Cut(line, " ")
	path, body, _ := strings.Cut(rest, " ")
	body = strings.ReplaceAll(w.expand(body, func(value string) string { return asJSON(value) }), "{env}", asJSON(w.home.Env))
	req := w.request(method, "http://ocrun/v1/"+w.expand(path, url.QueryEscape), body)
	req.Header.Set("Authorization", "Bearer "+w.token)
	req.Header.Set("Content-Type", "application/json")
	fetch(w.api, req, out)
}

// viaMCP takes "tool arguments".
func (w *world) viaMCP(line string, out io.Writer) {
	tool, arguments, _ := strings.Cut(line, " ")
	arguments = w.expand(arguments, func(value string) string { return asJSON(value) })
	result := must(w.mcp.CallTool(w.ctx, &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)}))
	text := result.Content[0].(*sdk.TextContent).Text
	if result.IsError {
		check(fmt.Errorf("%s: %s", tool, text))
	}
	must(io.WriteString(out, text))
}

// viaConsole takes "METHOD page form".
func (w *world) viaConsole(line string, out io.Writer) {
	method, rest, _ := strings.Cut(w.expand(line, url.QueryEscape), " ")
	page, form, _ := strings.Cut(rest, " ")
	req := w.request(method, w.console.String()+page, form)
	req.Header.Set("Origin", "http://"+w.console.Host)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	fetch(w.browser, req, out)
}

func (w *world) request(method, address, body string) *http.Request {
	return must(http.NewRequestWithContext(w.ctx, method, address, strings.NewReader(body)))
}

func fetch(client *http.Client, req *http.Request, out io.Writer) {
	resp := must(client.Do(req))
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		check(fmt.Errorf("%s %s: %s: %.2000s", req.Method, req.URL.Path, resp.Status, must(io.ReadAll(resp.Body))))
	}
	must(io.Copy(out, resp.Body))
}

// watcher looks for a text in what is written to it, and keeps next to nothing.
type watcher struct {
	want, recent []byte
	seen         bool
}

func (w *watcher) Write(data []byte) (int, error) {
	if !w.seen {
		w.recent = append(w.recent[:copy(w.recent, w.recent[max(len(w.recent)-len(w.want), 0):])], data...)
		w.seen = bytes.Contains(w.recent, w.want)
	}
	return len(data), nil
}
