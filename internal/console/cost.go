package console

import (
	"cmp"
	"math"
	"net/http"
	"path/filepath"
	"time"

	"github.com/ocrun/ocrun"
)

// rankedRows is how many models, projects or sessions a chart lists.
const rankedRows = 8

type costs struct {
	Days    int
	All     bool
	Report  ocrun.CostReport
	Daily   []bar
	Axis    [3]*float64 // the top, the middle and the foot of Daily
	Ranking []ranking
}

type ranking struct {
	Name   string
	Bars   []bar
	Others int
}

// bar is a row of a report. Its measures are percentages of the chart.
type bar struct {
	ocrun.CostRow
	Label, Link         string
	Length, Left, Width float64
}

// Top is where a column begins.
func (b bar) Top() float64 { return 100 - b.Length }

// Today is the last day.
func (c costs) Today() bar { return c.Daily[len(c.Daily)-1] }

// Middle is the day halfway.
func (c costs) Middle() bar { return c.Daily[len(c.Daily)/2] }

func (c *Console) cost(r *http.Request) (view, error) {
	query := r.URL.Query()
	data := &costs{Days: min(number(query, "days", 30), 366), All: query.Has("all")}
	v := view{template: "cost", data: data, Title: "Cost", Section: "cost"}
	year, month, day := time.Now().Date()
	since := time.Date(year, month, day-data.Days+1, 0, 0, 0, 0, time.Local)
	ranked := []ocrun.Grouping{ocrun.ByModel, ocrun.ByProject, ocrun.BySession}
	report, err := c.client.Cost(r.Context(), ocrun.CostQuery{By: ocrun.ByDay, Also: ranked, Since: since, All: data.All})
	if err != nil {
		return v, err
	}
	data.chartDays(report, since)
	for _, by := range ranked {
		data.Ranking = append(data.Ranking, rankingOf(by, report.Also[by]))
	}
	return v, nil
}

func amount(row ocrun.CostRow) float64 { return *cmp.Or(row.CostUSD, new(0.0)) }

// chartDays gives every day a column, also those on which nothing was spent.
func (c *costs) chartDays(report ocrun.CostReport, since time.Time) {
	rows, dearest := map[string]ocrun.CostRow{}, 0.0
	for _, row := range report.Rows {
		rows[row.Key], dearest = row, max(dearest, amount(row))
	}
	top, slot := roundUp(dearest), 100/float64(c.Days)
	c.Report, c.Axis = report, [3]*float64{&top, new(top / 2), new(0.0)}
	for i := range c.Days {
		day := since.AddDate(0, 0, i)
		row, spent := rows[day.Format(time.DateOnly)]
		if !spent {
			row.CostUSD = new(0.0)
		}
		c.Daily = append(c.Daily, bar{
			CostRow: row, Label: day.Format("Mon 2 Jan"), Length: 100 * amount(row) / top, Left: (float64(i) + 0.15) * slot, Width: 0.7 * slot,
		})
	}
}

// roundUp returns a round amount that is no less than usd.
func roundUp(usd float64) float64 {
	usd = max(usd, 0.01)
	unit := math.Pow(10, math.Floor(math.Log10(usd)))
	return math.Ceil(usd/unit) * unit
}

func rankingOf(by ocrun.Grouping, rows []ocrun.CostRow) ranking {
	shown := rows[:min(rankedRows, len(rows))]
	r := ranking{Name: string(by), Others: len(rows) - len(shown)}
	for _, row := range shown {
		b := bar{CostRow: row, Label: cmp.Or(row.Title, row.Key, "unknown")}
		if dearest := amount(shown[0]); dearest > 0 {
			b.Length = 100 * amount(row) / dearest
		}
		switch by {
		case ocrun.BySession:
			b.Link = sessionPage(row.Key)
		case ocrun.ByProject:
			b.Label = filepath.Base(b.Label)
		}
		r.Bars = append(r.Bars, b)
	}
	return r
}
