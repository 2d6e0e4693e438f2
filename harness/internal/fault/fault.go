// Package fault describes failures by who is to blame, which decides the exit code.
package fault

import (
	"errors"
	"fmt"
)

// Blame says who must act on a failure. Its value is the exit code.
type Blame int

// Who can be to blame.
const (
	BlameChange  Blame = 1
	BlameUsage   Blame = 2
	BlameMachine Blame = 3
)

// Error is a failure with a one-line cause and, where known, evidence and a fix. None of them shows
// the login of a URL.
type Error struct {
	Blame    Blame
	Evidence string
	Fix      string
	cause    error
}

// Change blames the code under test. It formats as fmt.Errorf does.
func Change(format string, args ...any) *Error {
	return &Error{Blame: BlameChange, cause: fmt.Errorf(format, args...)}
}

// Usage blames the command line or the config. It formats as fmt.Errorf does.
func Usage(format string, args ...any) *Error {
	return &Error{Blame: BlameUsage, cause: fmt.Errorf(format, args...)}
}

// Machine blames the engine, the disk or the network. It formats as fmt.Errorf does.
func Machine(format string, args ...any) *Error {
	return &Error{Blame: BlameMachine, cause: fmt.Errorf(format, args...)}
}

// WithEvidence attaches what was observed, such as compiler output or a log's last lines.
func (e *Error) WithEvidence(evidence string) *Error {
	e.Evidence = WithoutLogins(evidence)
	return e
}

// WithFix attaches what the user can do.
func (e *Error) WithFix(format string, args ...any) *Error {
	e.Fix = WithoutLogins(fmt.Sprintf(format, args...))
	return e
}

func (e *Error) Error() string { return WithoutLogins(e.cause.Error()) }

func (e *Error) Unwrap() error { return e.cause }

// Explain returns err's whole message with the outermost blame, and the outermost evidence and
// fix, found in its chain. An error that blames nobody is the machine's.
func Explain(err error) *Error {
	explained := &Error{cause: err}
	var inner *Error
	for rest := err; errors.As(rest, &inner); rest = inner.cause {
		if explained.Blame == 0 {
			explained.Blame = inner.Blame
		}
		if explained.Evidence == "" {
			explained.Evidence = inner.Evidence
		}
		if explained.Fix == "" {
			explained.Fix = inner.Fix
		}
	}
	if explained.Blame == 0 {
		explained.Blame = BlameMachine
	}
	return explained
}

// BlamesMachine reports whether there is an error, and the machine is at fault.
func BlamesMachine(err error) bool { return err != nil && Explain(err).Blame == BlameMachine }
