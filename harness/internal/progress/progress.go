// Package progress lets library code tell how a stage is going without printing.
package progress

import (
	"context"
	"fmt"
)

// Listener hears from one stage. It must be safe for concurrent use.
type Listener interface {
	// Note receives one line worth showing: a step that begins, or a decision and its reason.
	Note(text string)
	// Bytes receives how much of a transfer is done. The total is 0 if unknown.
	Bytes(done, total int64)
}

type key struct{}

// With returns a context whose progress goes to listener.
func With(ctx context.Context, listener Listener) context.Context {
	return context.WithValue(ctx, key{}, listener)
}

// Note tells the context's listener, if it has one.
func Note(ctx context.Context, format string, args ...any) {
	if listener, ok := ctx.Value(key{}).(Listener); ok {
		listener.Note(fmt.Sprintf(format, args...))
	}
}

// Bytes tells the context's listener, if it has one.
func Bytes(ctx context.Context, done, total int64) {
	if listener, ok := ctx.Value(key{}).(Listener); ok {
		listener.Bytes(done, total)
	}
}

// StageListener hears from several stages, each by its name.
type StageListener interface {
	StageNote(stage, text string)
	StageBytes(stage string, done, total int64)
}

// WithStage returns a context whose progress goes to listener under a stage's name.
func WithStage(ctx context.Context, stage string, listener StageListener) context.Context {
	return With(ctx, named{stage, listener})
}

type named struct {
	stage    string
	listener StageListener
}

func (n named) Note(text string)        { n.listener.StageNote(n.stage, text) }
func (n named) Bytes(done, total int64) { n.listener.StageBytes(n.stage, done, total) }
