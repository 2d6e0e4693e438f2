package display

import "io"

// Plain returns a Display that only writes lines, for output that it shares with another program.
func Plain(out io.Writer) *Display { return &Display{out: out, stop: make(chan struct{})} }
