package ocrun

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"path/filepath"
	"strconv"
	"time"

	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/paths"
)

// Transcript reads a conversation, live or asleep. In place of a session's id
// it takes a locator: see [LocatorPrefix].
func (c *Client) Transcript(ctx context.Context, id string, opts TranscriptOptions) (Transcript, error) {
	return call[Transcript](ctx, c, http.MethodGet, "/v1/transcript?"+c.transcriptQuery(id, opts), nil)
}

// FollowTranscript yields the messages that [Client.Transcript] would return,
// and then every change until the session is closed.
func (c *Client) FollowTranscript(ctx context.Context, id string, opts TranscriptOptions) iter.Seq2[Update, error] {
	return stream[Update](ctx, c, "/v1/transcript/updates?"+c.transcriptQuery(id, opts))
}

func (c *Client) transcriptQuery(id string, opts TranscriptOptions) string {
	return c.historyQuery(map[string]any{
		"session": id, "view": string(opts.View), "tail": opts.Tail, "limit": opts.Limit, "before": opts.Before, "after": opts.After,
		"max_bytes": opts.MaxBytes, "max_part_bytes": opts.MaxPartBytes, "raw": opts.Raw,
	})
}

// Search looks for text in conversations.
func (c *Client) Search(ctx context.Context, q SearchQuery) (Matches, error) {
	query := c.historyQuery(map[string]any{"text": q.Text, "session": q.Session, "all": q.All, "since": q.Since, "limit": q.Limit, "context": q.Context})
	return call[Matches](ctx, c, http.MethodGet, "/v1/search?"+query, nil)
}

// Cost reports what was spent, also by sessions that have been closed.
func (c *Client) Cost(ctx context.Context, q CostQuery) (CostReport, error) {
	query := c.historyQuery(map[string]any{"by": string(q.By), "since": q.Since, "all": q.All, "zone": environ.Get(c.env(), "TZ")})
	for _, by := range q.Also {
		query += "&also=" + url.QueryEscape(string(by))
	}
	return call[CostReport](ctx, c, http.MethodGet, "/v1/cost?"+query, nil)
}

// historyQuery encodes the parameters that are not zero, and where the caller's
// own OpenCode keeps its store: the daemon's environment may say otherwise.
func (c *Client) historyQuery(parameters map[string]any) string {
	query := url.Values{}
	if store := paths.UserStore(c.env()); filepath.IsAbs(store) {
		query.Set("store", store)
	}
	for name, value := range parameters {
		if value == "" || value == 0 || value == false {
			continue
		}
		switch value := value.(type) {
		case string:
			query.Set(name, value)
		case int:
			query.Set(name, strconv.Itoa(value))
		case bool:
			query.Set(name, "true")
		case time.Time:
			if !value.IsZero() {
				query.Set(name, value.Format(time.RFC3339Nano))
			}
		}
	}
	return query.Encode()
}
