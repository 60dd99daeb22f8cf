package opencode_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/opencode"
	v1 "github.com/ocrun/ocrun/internal/opencode/v1"
	v2 "github.com/ocrun/ocrun/internal/opencode/v2"
)

// The errors are as 1.19.5 and 2.2.5 stored them, less some headers. Provoking
// those that OpenCode retries takes it over a minute each.
func TestFailureOfRecordedErrors(t *testing.T) {
	for _, c := range []struct {
		failure func(json.RawMessage) *ocrun.TurnError
		raw     string
		kind    ocrun.Kind
		says    string
		resets  bool
	}{
		{v1.Errors.Failure, `{"name":"APIError","data":{"message":"no","statusCode":403,"isRetryable":false}}`, ocrun.KindAuth, "opencode auth login", false},
		{v1.Errors.Failure, `{"name":"APIError","data":{"message":"slow down","statusCode":429,"isRetryable":true,"responseHeaders":{"retry-after":"1"}}}`, ocrun.KindQuota, "slow down", true},
		{v1.Errors.Failure, `{"name":"APIError","data":{"message":"boom","statusCode":500,"isRetryable":true,"responseHeaders":{"retry-after-ms":"1"}}}`, ocrun.KindInfra, "(HTTP 500): boom", false},
		{v1.Errors.Failure, `{"name":"APIError","data":{"message":"Cannot connect to API: ECONNREFUSED","isRetryable":true}}`, ocrun.KindInfra, "ECONNREFUSED", false},
		{v1.Errors.Failure, `{"name":"ContextOverflowError","data":{"message":"Session too large to compact"}}`, ocrun.KindModel, "start a new session", false},
		{v1.Errors.Failure, `{"name":"ContentFilterError","data":{"message":"The response was blocked"}}`, ocrun.KindModel, "blocked", false},
		{v1.Errors.Failure, `{"name":"MessageAbortedError","data":{"message":"Aborted"}}`, "", "", false},
		{v1.Errors.Failure, `"not an object"`, ocrun.KindInfra, "not an object", false},
		{v1.Errors.Failure, `null`, "", "", false},
		{v2.Errors.Failure, `{"type":"provider.auth","message":"no","status":403}`, ocrun.KindAuth, "opencode auth login", false},
		{v2.Errors.Failure, `{"type":"provider.rate-limit","message":"slow down","status":429,"response":{"body":"{}"},"retryAfterMs":1}`, ocrun.KindQuota, "slow down", true},
		{v2.Errors.Failure, `{"type":"provider.internal","message":"boom","status":500,"retryAfterMs":1}`, ocrun.KindInfra, "(HTTP 500): boom", false},
		{v2.Errors.Failure, `{"type":"provider.transport","message":"ECONNREFUSED: Unable to connect."}`, ocrun.KindInfra, "ECONNREFUSED", false},
		{v2.Errors.Failure, `{"type":"provider.invalid-request","message":"This model's maximum context length is 100 tokens","status":400}`, ocrun.KindModel, "start a new session", false},
		{v2.Errors.Failure, `{"type":"provider.content-filter","message":"Provider blocked the response"}`, ocrun.KindModel, "blocked", false},
		{v2.Errors.Failure, `{"type":"output-limit","message":"cut"}`, ocrun.KindTruncated, "length limit", false},
		{v2.Errors.Failure, `{"type":"aborted","message":"Step interrupted"}`, "", "", false},
		{v2.Errors.Failure, ``, "", "", false},
	} {
		got := c.failure(json.RawMessage(c.raw))
		if (got == nil) != (c.kind == "") || got != nil && (got.Kind != c.kind || !strings.Contains(got.Message, c.says) || got.ResetAt.IsZero() == c.resets) {
			t.Errorf("%s: got %#v", c.raw, got)
		}
	}
}

func TestQuotaResetTime(t *testing.T) {
	now := time.Date(2027, time.January, 2, 9, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		header, value, body string
		want                time.Time
	}{
		{"retry-after", "86400", "", now.Add(24 * time.Hour)},
		{"retry-after-ms", "1500", "", now.Add(1500 * time.Millisecond)},
		{"retry-after", "Sat, 02 Jan 2027 10:00:00 GMT", "", now.Add(time.Hour)},
		{"", "", `{"error":{"resets_at":1798884000}}`, now.Add(time.Hour)},
		{"", "", `{"error":{"resets_in_seconds":60}}`, now.Add(time.Minute)},
		{"retry-after", "1e99", "<html>", time.Time{}},
		{"retry-after", "NaN", `{"error":"busy"}`, time.Time{}},
	} {
		got := opencode.ProviderError{Status: 429, Headers: map[string]string{c.header: c.value}, Body: c.body, At: now}.TurnError()
		if !got.ResetAt.Equal(c.want) {
			t.Errorf("%+v: got %v", c, got.ResetAt)
		}
	}
}
