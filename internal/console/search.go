package console

import (
	"net/http"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ocrun/ocrun"
)

// searchRows is how many matches a search shows at first, and adds on request.
const searchRows = 50

// excerptBytes is the most that is shown on each side of a match.
const excerptBytes = 90

// finding is the matches in one session.
type finding struct {
	Session, Title string
	Matches        []match
}

type match struct{ ocrun.Match }

// Lead is what comes before the match, from the start of a word.
func (m match) Lead() string {
	if len(m.Before) < excerptBytes {
		return m.Before
	}
	_, first := utf8.DecodeRuneInString(m.Before)
	if space := strings.IndexFunc(m.Before[:excerptBytes/2], unicode.IsSpace); space > 0 {
		first = space
	}
	return "…" + m.Before[first:]
}

// Trail is what comes after it, to the end of a word.
func (m match) Trail() string {
	if len(m.After) <= excerptBytes-utf8.UTFMax {
		return m.After
	}
	_, last := utf8.DecodeLastRuneInString(m.After)
	end := len(m.After) - last
	if space := strings.LastIndexFunc(m.After, unicode.IsSpace); space > excerptBytes/2 {
		end = space
	}
	return m.After[:end] + "…"
}

// Link leads to the message.
func (m match) Link() string {
	conversation := m.Session
	if m.Subagent != "" {
		conversation = ocrun.LocatorPrefix + m.Subagent
	}
	return sessionPage(conversation) + "?at=" + url.QueryEscape(m.Message) + "#" + url.PathEscape(m.Message)
}

func (c *Console) search(r *http.Request) (view, error) {
	query := r.URL.Query()
	data := &struct {
		ocrun.SearchQuery
		Findings []finding
		More     int
		Refusal  error
	}{SearchQuery: ocrun.SearchQuery{
		Text: strings.TrimSpace(query.Get("q")), All: query.Has("all"), Limit: number(query, "limit", searchRows), Context: excerptBytes,
	}}
	v := view{template: "search", data: data, Title: "Search", Section: "search"}
	if data.Text == "" {
		return v, nil
	}
	found, err := c.client.Search(r.Context(), data.SearchQuery)
	if data.Refusal = err; found.More {
		data.More = data.Limit + searchRows
	}
	for _, m := range found.Matches {
		if n := len(data.Findings); n == 0 || data.Findings[n-1].Session != m.Session {
			data.Findings = append(data.Findings, finding{Session: m.Session, Title: m.Title})
		}
		last := &data.Findings[len(data.Findings)-1]
		last.Matches = append(last.Matches, match{m})
	}
	return v, nil
}
