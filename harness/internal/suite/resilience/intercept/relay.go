package intercept

import (
	"bufio"
	"context"
	_ "embed"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
)

// relayProgram is in Perl since every Debian has that, and so every Kind node.
//
//go:embed relay.pl
var relayProgram string

// relayScript runs the relay, which ends when this process does, however it does. The rest of its
// arguments are a command that then cleans up.
const relayScript = `perl -e "$1" "$2"; status=$?; shift 2; "$@" >/dev/null 2>&1; exit $status`

// Node runs a program where an API server runs, until the program or ctx ends. Its input then closes.
type Node func(ctx context.Context, stdin io.Reader, stdout io.Writer, argv ...string) error

// relay leads a port of a node's loopback to an address here. It needs no route from the node to
// this machine, which an engine in a VM or a firewall may not give.
type relay struct {
	target string
	// mu keeps frames apart.
	mu     sync.Mutex
	toNode io.Writer
}

// startRelay returns the node's port, which is any free one if port is "0". If the relay ends before ctx does, it calls lost.
func startRelay(ctx context.Context, node Node, port, target string, cleanup []string, lost func(error)) (string, error) {
	stdin, toNode := io.Pipe()
	fromNode, stdout := io.Pipe()
	context.AfterFunc(ctx, func() { _ = toNode.Close() })
	go func() {
		err := node(ctx, stdin, stdout, append([]string{"sh", "-c", relayScript, "relay", relayProgram, port}, cleanup...)...)
		_ = stdin.Close()
		stdout.CloseWithError(err)
	}()
	frames := bufio.NewReader(fromNode)
	_, opened, err := readFrame(frames)
	if err != nil {
		return "", fmt.Errorf("start a relay in the node: %w", err)
	}
	go func() {
		err := (&relay{target: target, toNode: toNode}).serve(frames)
		if _ = fromNode.Close(); ctx.Err() == nil {
			lost(fmt.Errorf("the relay in the node has ended: %w", err))
		}
	}()
	return string(opened), nil
}

func (r *relay) serve(frames io.Reader) error {
	connections := map[uint32]net.Conn{}
	defer func() {
		for _, connection := range connections {
			_ = connection.Close()
		}
	}()
	for {
		number, data, err := readFrame(frames)
		if err != nil {
			return err
		}
		connection := connections[number]
		if len(data) == 0 {
			if delete(connections, number); connection != nil {
				_ = connection.Close()
			}
			continue
		}
		if connection == nil {
			if connection, err = net.Dial("tcp", r.target); err != nil {
				return err
			}
			connections[number] = connection
			go r.answer(number, connection)
		}
		_, _ = connection.Write(data) // If this fails, so does the read in answer.
	}
}

func (r *relay) answer(number uint32, from net.Conn) {
	const header = 8
	frame := make([]byte, header+32<<10)
	binary.BigEndian.PutUint32(frame, number)
	for {
		n, _ := from.Read(frame[header:])
		binary.BigEndian.PutUint32(frame[4:], uint32(n))
		r.mu.Lock()
		_, err := r.toNode.Write(frame[:header+n])
		r.mu.Unlock()
		if n == 0 || err != nil {
			return
		}
	}
}

func readFrame(from io.Reader) (number uint32, data []byte, err error) {
	var header struct{ Number, Length uint32 }
	if err := binary.Read(from, binary.BigEndian, &header); err != nil {
		return 0, nil, err
	}
	if header.Length > 1<<16 {
		return 0, nil, errors.New("its output is malformed")
	}
	data = make([]byte, header.Length)
	_, err = io.ReadFull(from, data)
	return header.Number, data, err
}
