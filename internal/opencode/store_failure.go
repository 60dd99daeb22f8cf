package opencode

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ocrun/ocrun"
)

// ProviderError is a failed model call, as far as OpenCode reports it.
type ProviderError struct {
	// Kind is set where OpenCode's name for the error settles it. Otherwise the
	// status and the wording do.
	Kind          ocrun.Kind
	Message, Body string
	Status        int
	// Headers have lower-case names.
	Headers map[string]string
	// At is when it happened, from which a wait is counted.
	At time.Time
}

// An ErrorForm reads a major's error object, as it is stored, sent in an event or
// printed by `opencode run`.
type ErrorForm func(raw json.RawMessage) (e ProviderError, aborted bool)

// Failure explains an error that has just happened. It is nil for an abort or no error.
func (read ErrorForm) Failure(raw json.RawMessage) *ocrun.TurnError {
	failure, _ := read.At(raw, time.Now())
	return failure
}

// At explains an error, if there is one, that happened at a time.
func (read ErrorForm) At(raw json.RawMessage, at time.Time) (failure *ocrun.TurnError, aborted bool) {
	if len(raw) == 0 || string(raw) == "null" {
		return nil, false
	}
	e, aborted := read(raw)
	if aborted {
		return nil, true
	}
	e.At = at
	return e.TurnError(), false
}

// TurnError classifies and explains the error.
func (e ProviderError) TurnError() *ocrun.TurnError {
	failure := &ocrun.TurnError{Kind: e.kind()}
	var cause, remedy string
	switch failure.Kind {
	case ocrun.KindTruncated:
		return Truncation()
	case ocrun.KindAuth:
		cause, remedy = "the provider refused the credentials", "run `opencode auth login`, or export the provider's key"
	case ocrun.KindQuota:
		cause, remedy = "the provider's rate limit or quota was reached", "wait for it or add credit, then send the next message"
		failure.ResetAt = e.resetAt()
	case ocrun.KindModel:
		cause, remedy = "the model did not accept the request", "change the prompt, or choose another model with --model"
		if e.mentions("context length", "context_length", "context window", "too large to compact", "prompt is too long") {
			cause, remedy = "the conversation does not fit the model's context", "shorten the prompt, start a new session, or choose a larger model"
		}
	default:
		cause, remedy = "the model call failed", "check the network and the provider's status, then try again (--retry does so by itself)"
	}
	if e.Status != 0 {
		cause += fmt.Sprintf(" (HTTP %d)", e.Status)
	}
	failure.Message = fmt.Sprintf("%s: %s: %s", cause, oneLine(cmp.Or(e.Message, e.Body, "no reason was given")), remedy)
	return failure
}

func (e ProviderError) kind() ocrun.Kind {
	switch {
	// Some providers report a spent balance as 400 or 403.
	case e.Status == http.StatusPaymentRequired, e.Status == http.StatusTooManyRequests,
		e.mentions("insufficient_quota", "credit balance is too low", "usage_limit_reached"):
		return ocrun.KindQuota
	case e.Kind != "":
		return e.Kind
	case e.Status == http.StatusUnauthorized, e.Status == http.StatusForbidden:
		return ocrun.KindAuth
	case e.Status >= 400 && e.Status < 500 && e.Status != http.StatusRequestTimeout:
		return ocrun.KindModel
	default:
		return ocrun.KindInfra
	}
}

func (e ProviderError) mentions(phrases ...string) bool {
	said := strings.ToLower(e.Message + "\n" + e.Body)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(said, phrase) })
}

func (e ProviderError) resetAt() time.Time {
	after := func(amount string, unit time.Duration) (time.Time, bool) {
		const longest = 366 * 24 * time.Hour
		n, err := strconv.ParseFloat(amount, 64)
		return e.At.Add(time.Duration(n * float64(unit))), err == nil && n >= 0 && n < float64(longest/unit)
	}
	if at, ok := after(e.Headers["retry-after-ms"], time.Millisecond); ok {
		return at
	}
	if at, ok := after(e.Headers["retry-after"], time.Second); ok {
		return at
	}
	if at, err := http.ParseTime(e.Headers["retry-after"]); err == nil {
		return at
	}
	var body struct{ Error Fields }
	_ = json.Unmarshal([]byte(e.Body), &body) // it need not be JSON
	if seconds := Field[int64](body.Error, "resets_at"); seconds > 0 && seconds < 1<<33 {
		return time.Unix(seconds, 0)
	}
	if at, ok := after(string(body.Error["resets_in_seconds"]), time.Second); ok {
		return at
	}
	return time.Time{}
}

// oneLine shortens what may be a whole error page, or come with a stack trace.
func oneLine(text string) string {
	const most = 500
	text, _, _ = strings.Cut(text, "\n    at ")
	text = strings.TrimSuffix(strings.Join(strings.Fields(text), " "), ".")
	if len(text) > most {
		return strings.ToValidUTF8(text[:most], "") + "…"
	}
	return text
}
