package v2

import (
	"cmp"
	"encoding/json"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/opencode"
)

// Errors reads the error objects of 2.x, {type, message, ...}.
var Errors = opencode.ErrorForm(readError)

func readError(raw json.RawMessage) (e opencode.ProviderError, aborted bool) {
	var stored struct {
		Type, Message string
		Status        int
		Response      struct{ Body string }
		RetryAfterMs  json.Number
	}
	if json.Unmarshal(raw, &stored) != nil || stored.Type == "" {
		stored.Message = string(raw)
	}
	e = opencode.ProviderError{
		Message: cmp.Or(stored.Message, stored.Type), Body: stored.Response.Body, Status: stored.Status,
		Headers: map[string]string{"retry-after-ms": stored.RetryAfterMs.String()},
	}
	switch stored.Type {
	case "aborted":
		return e, true
	case "output-limit":
		return opencode.ProviderError{Kind: ocrun.KindTruncated}, false
	case "provider.auth":
		e.Kind = ocrun.KindAuth
	case "provider.rate-limit", "provider.quota", "provider.free-limit", "provider.chatgpt-limit",
		"provider.go-limit", "provider.budget-limit", "provider.model-budget-limit":
		e.Kind = ocrun.KindQuota
	case "provider.invalid-request", "provider.content-filter", "provider.unsupported-operation", "provider.no-route", "compaction.failed":
		e.Kind = ocrun.KindModel
	}
	return e, false
}
