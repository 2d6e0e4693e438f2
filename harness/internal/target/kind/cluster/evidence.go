package cluster

import (
	"context"
	"regexp"
	"strconv"
	"strings"
	"time"

	kindexec "sigs.k8s.io/kind/pkg/exec"
)

const (
	evidenceLines   = 20
	evidenceTimeout = 5 * time.Second
)

// debugLine matches kubeadm's verbose log and stack traces, which bury its message.
var debugLine = regexp.MustCompile(`(?m)^(I\d{4} |\t|(k8s\.io|github\.com)/|(main|runtime)\.).*\n?`)

// kindOutput returns the last of what a program that Kind ran had to say.
func kindOutput(err error) string {
	failed := kindexec.RunErrorForError(err)
	if failed == nil {
		return ""
	}
	lines := strings.Split(strings.TrimSpace(debugLine.ReplaceAllString(string(failed.Output), "")), "\n")
	return strings.Join(lines[max(0, len(lines)-evidenceLines):], "\n")
}

// nodeLog returns the end of the first node's journal, or of its console if it didn't get that far.
// It is empty if neither can be read.
func (m *Manager) nodeLog(ctx context.Context, cluster string) string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), evidenceTimeout)
	defer cancel()
	nodes, err := m.engine.Nodes(ctx, cluster)
	if err != nil || len(nodes) == 0 {
		return ""
	}
	lines := strconv.Itoa(evidenceLines)
	if journal, err := m.engine.Exec(ctx, nodes[0].ID, nil, "journalctl", "--no-pager", "--lines", lines); err == nil {
		return strings.TrimSpace(string(journal))
	}
	console, _ := m.onContainers(ctx, nodes[:1], "logs", "--tail", lines)
	return console
}
