package api

import (
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/loopback"
)

func TestPartOfAListIsAnError(t *testing.T) {
	for _, failure := range []error{nil, errors.New("the disk has failed")} {
		client := &ocrun.Client{Transport: loopback.Transport(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			writeArray(w, func(yield func(string, error) bool) {
				// The first is longer than any buffer on its way.
				_ = yield(fmt.Sprintf(`{"id":"a","title":"%100000s"}`, ""), nil) && yield(`{"id":"b"}`, nil) && yield(`{"id":"c"}`, failure)
			})
		}))}
		sessions, err := client.Sessions(t.Context(), ocrun.ListOptions{})
		if whole := len(sessions) == 3 && len(sessions[0].Title) == 100000; (err == nil) != (failure == nil) || whole != (failure == nil) {
			t.Errorf("with the failure %v, got %d sessions and %v", failure, len(sessions), err)
		}
	}
}

func TestFleetSessionsAreSortedInOnce(t *testing.T) {
	at := func(id, node string, second int64) ocrun.Session {
		return ocrun.Session{ID: id, Node: node, Created: time.Unix(second, 0)}
	}
	for limit, want := range map[int]string{0: "d c@x b a@x ", 2: "d c@x "} {
		var got string
		for _, s := range newest([]ocrun.Session{at("d", "", 4), at("b", "", 2)}, []ocrun.Session{at("a", "@x", 1), at("b", "@x", 2), at("c", "@x", 3)}, limit) {
			got += s.ID + s.Node + " "
		}
		if got != want {
			t.Errorf("a limit of %d gives %q, want %q", limit, got, want)
		}
	}
}
