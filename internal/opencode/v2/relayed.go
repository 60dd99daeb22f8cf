package v2

import (
	"context"
	"net/http"
	"net/url"

	"github.com/ocrun/ocrun/internal/opencode"
)

// relayed is the metadata of a message that the plugin submits. `opencode run`
// chooses its message's id, and no hook can change it, so ours goes here.
type relayed struct {
	Ocrun struct {
		ID        string `json:"id"`
		Synthetic bool   `json:"synthetic,omitempty"`
	} `json:"ocrun"`
}

// storedID returns the id under which a session holds one of our messages.
func storedID(s opencode.Snapshot, session, message string) (id string, err error) {
	id = message
	_, err = s.Row(`SELECT id FROM session_message WHERE id = ?1
		UNION ALL SELECT id FROM session_inbox WHERE session_id = ?2 AND (id = ?1 OR payload ->> '$.metadata.ocrun.id' = ?1)
		UNION ALL SELECT id FROM (SELECT id, data FROM session_message WHERE session_id = ?2 AND type = 'user' ORDER BY seq DESC LIMIT -1)
			WHERE data ->> '$.metadata.ocrun.id' = ?1`, []any{message, session}, &id)
	return id, err
}

// servedID is storedID through a server.
func (a api) servedID(ctx context.Context, s opencode.Session, message string) (string, error) {
	for query := "order=desc"; ; {
		var page struct {
			Data []struct {
				ID       string
				Metadata relayed
			}
			Cursor struct{ Next string }
		}
		if err := a.Do(ctx, http.MethodGet, at(s, "/message?limit=200&"+query), nil, &page); err != nil {
			return "", err
		}
		for _, m := range page.Data {
			if m.ID == message || m.Metadata.Ocrun.ID == message {
				return m.ID, nil
			}
		}
		if page.Cursor.Next == "" {
			return "", opencode.ErrNoMessage
		}
		query = "cursor=" + url.QueryEscape(page.Cursor.Next)
	}
}
