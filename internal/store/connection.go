package store

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	fastjson "github.com/segmentio/encoding/json"
)

// connection runs queries, and prepares each only once. They take no context:
// all are short, and a write must not be cut by a caller who has left.
type connection struct {
	pool       *sql.DB
	statements sync.Map // query to *sql.Stmt
}

func (c *connection) prepare(query string) (*sql.Stmt, error) {
	if cached, ok := c.statements.Load(query); ok {
		return cached.(*sql.Stmt), nil
	}
	statement, err := c.pool.Prepare(query)
	if err == nil {
		c.statements.Store(query, statement)
	}
	return statement, err
}

func (c *connection) exec(query string, args ...any) error {
	statement, err := c.prepare(query)
	if err == nil {
		_, err = statement.Exec(args...)
	}
	return err
}

func (c *connection) close() error { return c.pool.Close() }

// all runs a query and returns its rows. Fields says where each column goes.
func all[T any](c *connection, fields func(*T) []any, query string, args ...any) ([]T, error) {
	statement, err := c.prepare(query)
	if err != nil {
		return nil, err
	}
	rows, err := statement.Query(args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var value, zero T
	values, into := []T{}, fields(&value)
	for ; rows.Next(); value = zero {
		if err := rows.Scan(into...); err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, rows.Err()
}

// one is all for a query that has one row, or else [ErrNotFound].
func one[T any](c *connection, fields func(*T) []any, query string, args ...any) (value T, err error) {
	values, err := all(c, fields, query, args...)
	if err != nil {
		return value, err
	}
	if len(values) == 0 {
		return value, ErrNotFound
	}
	return values[0], nil
}

const pageRows = 500

// pages yields a long result a page at a time, so that a slow consumer holds
// neither a connection nor much memory.
func pages[T any](yield func(T, error) bool, next func(last *T) ([]T, error)) {
	for last := (*T)(nil); ; {
		page, err := next(last)
		if err != nil {
			yield(*new(T), err)
			return
		}
		for _, value := range page {
			if !yield(value, nil) {
				return
			}
		}
		if len(page) < pageRows {
			return
		}
		last = &page[len(page)-1]
	}
}

// orZero turns [ErrNotFound] into the zero value.
func orZero[T any](value T, err error) (T, error) {
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return value, err
}

func plain[T any](value *T) []any    { return []any{value} }
func document[T any](value *T) []any { return []any{asJSON{value}} }

// asJSON is a column that holds a value as JSON.
type asJSON struct{ value any }

func (j asJSON) Value() (driver.Value, error) {
	data, err := json.Marshal(j.value)
	return string(data), err
}

func (j asJSON) Scan(column any) error {
	text, ok := column.(string)
	if !ok {
		return fmt.Errorf("a JSON column holds %T", column)
	}
	return fastjson.Unmarshal([]byte(text), j.value) // in a sixth of encoding/json's time
}

// asMillis is a column that holds a time, with 0 for the zero time.
type asMillis struct{ time *time.Time }

func (m asMillis) Value() (driver.Value, error) {
	if m.time.IsZero() {
		return int64(0), nil
	}
	return m.time.UnixMilli(), nil
}

func (m asMillis) Scan(column any) error {
	if millis, _ := column.(int64); millis != 0 {
		*m.time = time.UnixMilli(millis)
	}
	return nil
}
