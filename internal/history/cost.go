package history

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/store"
	"github.com/ocrun/ocrun/transcript"
)

// Cost reports what ocrun's turns cost, and if asked the user's own sessions.
// Days are those of a time zone, such as Europe/Paris, or else the machine's.
func (h *History) Cost(ctx context.Context, q ocrun.CostQuery, zone string) (ocrun.CostReport, error) {
	groupings := []ocrun.Grouping{cmp.Or(q.By, ocrun.BySession)}
	for _, by := range slices.Concat(groupings, q.Also) {
		if !slices.Contains(ocrun.Groupings(), by) {
			return ocrun.CostReport{}, ocrun.ErrRefused.Errorf("cost cannot be grouped by %q: choose one of %v", by, ocrun.Groupings())
		}
		if !slices.Contains(groupings, by) {
			groupings = append(groupings, by)
		}
	}
	location, err := time.LoadLocation(strings.TrimPrefix(zone, ":"))
	if zone == "" || err != nil {
		location = time.Local
	}
	t := newTally(location, groupings...)
	var missing []string
	for spend, err := range h.sessions.Ledger(ctx, q.Since) {
		switch {
		case errors.Is(err, ocrun.ErrUnavailable):
			missing = append(missing, err.Error())
		case err != nil:
			return ocrun.CostReport{}, err
		default:
			t.addSpend(spend)
		}
	}
	if q.All {
		ours, err := h.owners(ctx)
		if err == nil {
			err = h.withForeign(ctx, ours, func(a archive) error { return t.addArchive(ctx, a, q.Since) })
		}
		if err != nil {
			return ocrun.CostReport{}, err
		}
	}
	report := t.report(groupings[0])
	report.Missing = missing
	if len(q.Also) > 0 {
		report.Also = map[ocrun.Grouping][]ocrun.CostRow{}
	}
	for _, by := range groupings {
		if slices.Contains(q.Also, by) {
			report.Also[by] = t.report(by).Rows
		}
	}
	return report, nil
}

// Money is added up in whole units, so that the sum is the same in any order.
const unitsPerDollar = 1e10

// sum is a row in the making.
type sum struct {
	title string
	units int64
	ocrun.Consumption
}

func (s *sum) add(other sum) {
	s.units += other.units
	s.Tokens = s.Tokens.Add(other.Tokens)
	s.Steps += other.Steps
	s.Unpriced += other.Unpriced
	s.EngagedMS += other.EngagedMS
}

// cost is nil when all that was used is of unknown price.
func (s *sum) cost() *float64 {
	if s.units == 0 && s.Unpriced > 0 {
		return nil
	}
	return new(float64(s.units) / unitsPerDollar)
}

func units(dollars float64) int64 { return int64(math.Round(dollars * unitsPerDollar)) }

// tally adds up spending in several groupings at once.
type tally struct {
	groupings []ocrun.Grouping
	location  *time.Location
	rows      map[rowKey]*sum
}

type rowKey struct {
	by  ocrun.Grouping
	key string
}

func newTally(location *time.Location, groupings ...ocrun.Grouping) *tally {
	return &tally{groupings, location, map[rowKey]*sum{}}
}

func (t *tally) row(key rowKey, title string) *sum {
	row := t.rows[key]
	if row == nil {
		row = &sum{title: title}
		t.rows[key] = row
	}
	return row
}

// add adds an amount to each row that a spending belongs in.
func (t *tally) add(s *store.Spend, amount sum) {
	for _, by := range t.groupings {
		var key, title string
		switch by {
		case ocrun.ByDay:
			key = s.Time.In(t.location).Format(time.DateOnly)
		case ocrun.ByModel:
			key = s.Model
		case ocrun.ByProject:
			key = s.Project
		case ocrun.ByAccount:
			key = cmp.Or(s.Account, "default")
		default:
			key, title = s.Session, s.Title
		}
		t.row(rowKey{by, key}, title).add(amount)
	}
}

func (t *tally) addSpend(spend store.Spend) {
	usage := spend.Usage
	var turn sum
	turn.EngagedMS = spend.Engaged.Milliseconds()
	if usage.Tokens != nil {
		turn.Tokens = *usage.Tokens
	}
	if usage.Steps != nil {
		turn.Steps = *usage.Steps
	}
	switch {
	case usage.CostUSD != nil:
		turn.units = units(*usage.CostUSD)
	case usage.Steps == nil: // not even their number is known
		turn.Unpriced = 1
	default:
		turn.Unpriced = turn.Steps
	}
	t.add(&spend, turn)
}

// addArchive reads a few sessions in each snapshot: a long one would keep
// OpenCode from trimming its write-ahead log.
func (t *tally) addArchive(ctx context.Context, a archive, since time.Time) error {
	batches := slices.Collect(slices.Chunk(a.sessions, 64))
	var merging sync.Mutex
	return inParallel(ctx, len(batches), func(ctx context.Context, job int) error {
		batch := batches[job]
		sessions, spends := make([]transcript.Session, len(batch)), make([]store.Spend, len(batch))
		for i, m := range batch {
			sessions[i] = *m.Session
			spends[i] = store.Spend{Session: ocrun.LocatorPrefix + m.root.ID, Title: m.root.Title, Project: m.root.Directory}
		}
		part := newTally(t.location, t.groupings...)
		err := a.Calls(ctx, sessions, since, func(i int, call transcript.Call) {
			one := sum{units: units(call.Cost), Consumption: ocrun.Consumption{Tokens: call.Tokens, Steps: 1}}
			if !call.Priced() {
				one.Unpriced = 1
			}
			if batch[i].Session == batch[i].root { // a sub-agent works within a call of its parent's
				one.EngagedMS = call.Took.Milliseconds()
			}
			spends[i].Time, spends[i].Model = call.Began, call.Model
			part.add(&spends[i], one)
		})
		merging.Lock()
		defer merging.Unlock()
		for key, row := range part.rows {
			t.row(key, row.title).add(*row)
		}
		return err
	})
}

func (t *tally) report(by ocrun.Grouping) ocrun.CostReport {
	var total sum
	rows := []ocrun.CostRow{}
	for key, row := range t.rows {
		if key.by == by {
			total.add(*row)
			rows = append(rows, ocrun.CostRow{Key: key.key, Title: row.title, CostUSD: row.cost(), Consumption: row.Consumption})
		}
	}
	unknown := -1.0
	slices.SortFunc(rows, func(a, b ocrun.CostRow) int {
		if dearer := cmp.Compare(*cmp.Or(b.CostUSD, &unknown), *cmp.Or(a.CostUSD, &unknown)); dearer != 0 && by != ocrun.ByDay {
			return dearer
		}
		return cmp.Compare(a.Key, b.Key)
	})
	return ocrun.CostReport{By: by, TotalUSD: total.cost(), Consumption: total.Consumption, Rows: rows}
}
