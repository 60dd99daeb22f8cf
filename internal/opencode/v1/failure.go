package v1

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/opencode"
)

// Errors reads the error objects of 1.x, {name, data}.
var Errors = opencode.ErrorForm(readError)

func readError(raw json.RawMessage) (e opencode.ProviderError, aborted bool) {
	var stored struct {
		Name string
		Data struct {
			Message, ResponseBody string
			StatusCode            int
			ResponseHeaders       map[string]string
		}
	}
	if json.Unmarshal(raw, &stored) != nil || stored.Name == "" {
		stored.Data.Message = string(raw)
	}
	data := stored.Data
	e = opencode.ProviderError{
		Message: cmp.Or(data.Message, stored.Name), Body: data.ResponseBody,
		Status: data.StatusCode, Headers: data.ResponseHeaders,
	}
	switch stored.Name {
	case "MessageAbortedError":
		return e, true
	case "ProviderAuthError":
		e.Kind = ocrun.KindAuth
	case "ContextOverflowError":
		e.Kind, e.Body = ocrun.KindModel, "context window"
	case "ContentFilterError", "MessageOutputLengthError", "StructuredOutputError":
		e.Kind = ocrun.KindModel
	case "UnknownError":
		if strings.Contains(e.Message, "Model not found") {
			e.Kind = ocrun.KindModel
		}
	}
	return e, false
}

// IsFailure reports whether an error object has the form of 1.x.
func IsFailure(raw json.RawMessage) bool { return failureName(raw) != "" }

func failureName(raw json.RawMessage) string {
	var failure struct{ Name string }
	_ = json.Unmarshal(raw, &failure) // then it has none
	return failure.Name
}
