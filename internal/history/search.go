package history

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/ocrun/ocrun"
)

// The bounds of a search, which keep its reply in proportion.
const (
	defaultMatches, mostMatches = 50, 10_000
	defaultContext, mostContext = 80, 4096
	longestText                 = 4096
)

// hit is a match with the time by which it is ranked.
type hit struct {
	ocrun.Match
	updated time.Time
}

// Search looks for text in ocrun's sessions, and if asked in the user's own.
func (h *History) Search(ctx context.Context, q ocrun.SearchQuery) (ocrun.Matches, error) {
	q.Limit, q.Context = cmp.Or(q.Limit, defaultMatches), cmp.Or(q.Context, defaultContext)
	switch {
	case strings.TrimSpace(q.Text) == "" || len(q.Text) > longestText:
		return ocrun.Matches{}, ocrun.ErrRefused.Errorf("give a text to search for, of at most %d bytes", longestText)
	case q.Limit < 0 || q.Limit > mostMatches || q.Context < 0 || q.Context > mostContext:
		return ocrun.Matches{}, ocrun.ErrRefused.Errorf("a search gives at most %d matches, with at most %d bytes of context", mostMatches, mostContext)
	}
	find := h.searchAll
	if q.Session != "" {
		find = h.searchOne
	}
	hits, err := find(ctx, q)
	if err != nil {
		return ocrun.Matches{}, err
	}
	slices.SortStableFunc(hits, func(a, b hit) int { return b.updated.Compare(a.updated) })
	found := ocrun.Matches{Matches: make([]ocrun.Match, min(len(hits), q.Limit)), More: len(hits) > q.Limit}
	for i := range found.Matches {
		found.Matches[i] = hits[i].Match
	}
	return found, nil
}

// searchAll leaves out the conversations of sessions that have been closed.
func (h *History) searchAll(ctx context.Context, q ocrun.SearchQuery) (hits []hit, err error) {
	ours, err := h.owners(ctx)
	if err != nil {
		return nil, err
	}
	search := func(a archive) error {
		found, err := searchArchive(ctx, a, q, ours)
		hits = append(hits, found...)
		return err
	}
	stores, err := h.ownStores()
	for _, path := range stores {
		err = errors.Join(err, withArchive(ctx, path, func(a archive) error {
			a.sessions = slices.DeleteFunc(a.sessions, func(m member) bool { return ours[m.root.ID] == nil })
			return search(a)
		}))
	}
	if err == nil && q.All {
		err = h.withForeign(ctx, ours, search)
	}
	return hits, err
}

// searchOne searches one conversation and its sub-agents.
func (h *History) searchOne(ctx context.Context, q ocrun.SearchQuery) ([]hit, error) {
	c, err := h.open(ctx, q.Session)
	if err != nil || c.store == nil {
		return nil, err
	}
	defer c.close()
	ours := owners{c.native: c.session}
	if c.session == nil {
		if ours, err = h.owners(ctx); err != nil {
			return nil, err
		}
	}
	a, err := newArchive(ctx, c.store)
	if err != nil {
		return nil, err
	}
	a.sessions = slices.DeleteFunc(a.sessions, func(m member) bool { return m.ID != c.native && m.root.ID != c.native })
	return searchArchive(ctx, a, q, ours)
}

// searchArchive stops once it has more matches than the limit.
func searchArchive(ctx context.Context, a archive, q ocrun.SearchQuery, ours owners) (hits []hit, err error) {
	slices.SortStableFunc(a.sessions, func(a, b member) int {
		return cmp.Or(b.root.Updated.Compare(a.root.Updated), cmp.Compare(a.root.ID, b.root.ID))
	})
	for batch := range slices.Chunk(a.sessions, 16*workers()) {
		found := make([][]hit, len(batch))
		room := q.Limit + 1 - len(hits)
		err := inParallel(ctx, len(batch), func(ctx context.Context, i int) error {
			m := batch[i]
			return a.Search(ctx, *m.Session, q.Text, q.Context, func(match ocrun.Match) bool {
				if match.Time.Before(q.Since) {
					return true
				}
				match.Session, match.Title = ocrun.LocatorPrefix+m.root.ID, m.root.Title
				if session := ours[m.root.ID]; session != nil {
					match.Session, match.Title = session.ID, session.Title
				}
				if m.Session != m.root {
					match.Subagent = m.ID
				}
				found[i] = append(found[i], hit{match, m.root.Updated})
				return len(found[i]) < room
			})
		})
		if hits = append(hits, slices.Concat(found...)...); err != nil || len(hits) > q.Limit {
			return hits, err
		}
	}
	return hits, nil
}
