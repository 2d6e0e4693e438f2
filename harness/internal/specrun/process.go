package specrun

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// outputFile holds all that a suite's processes printed.
const outputFile = "output.log"

// runLogged runs a proc.Command with its output in a file, and then ends whatever it left running.
func runLogged(cmd *exec.Cmd, log string) error {
	out, err := os.Create(log)
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr = out, out
	err = cmd.Run()
	if cmd.Process != nil {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	}
	return errors.Join(err, out.Close())
}

// withOutput returns message, followed by the end of a log if it has any.
func withOutput(message, log string) string {
	return strings.TrimSpace(message + "\n" + endOf(log))
}

func endOf(log string) string {
	const limit = 4 << 10
	in, err := os.Open(log)
	if err != nil {
		return ""
	}
	defer func() { _ = in.Close() }()
	// Seeking fails in a file that is short enough to read whole.
	_, _ = in.Seek(-limit, io.SeekEnd)
	data, _ := io.ReadAll(in)
	return strings.TrimSpace(strings.ToValidUTF8(string(data), ""))
}
