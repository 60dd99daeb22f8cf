package e2e

import (
	"path/filepath"
	"testing"

	"github.com/ocrun/ocrun"
	oc "github.com/ocrun/ocrun/ocruntest"
)

// A proof lasts only while the plugin does. Only 2.x reads a plugin's file twice.
func TestPluginBreaksBetweenTurns(t *testing.T) {
	u := alone(t, newest())
	if u.major == 1 {
		t.Skip("1.x keeps the plugin that it first imported")
	}
	p := newTap(u)
	id := u.run(steps{oc.Text("One.")}).ended("ok").Session
	u.send(id, steps{oc.Text("Two.")}).ended("ok")

	plugins, err := filepath.Glob(filepath.Join(u.layout.Plugins(), "*", "index.js"))
	u.must(err)
	u.write(plugins[0], "export default {{{")
	p.post("/api/location/reload")
	failed := u.send(id, steps{oc.Text("Three.")}).ended("failed/gate")
	equal(u, "the model calls", len(failed.script.Requests()), 0)
	equal(u, "the message's status", ask[ocrun.Detail](u, "show", id).Messages[2].Status, ocrun.DeliveryFailed)
}
