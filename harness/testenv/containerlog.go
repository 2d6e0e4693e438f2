package testenv

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/sys/retry"
)

// noWatcher is what a kubelet that has run out of inotify instances says, in place of a log or at its end.
const noWatcher = "failed to create fsnotify watcher: too many open files"

// containerLog is the output of one run of one container.
type containerLog struct {
	mu              *sync.Mutex
	pod             types.UID
	container, name string
	text            []byte
	// exited is about the container, and ended about the reading of its log.
	exited, ended bool
	err           error
}

func (l *containerLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = append(l.text, p...)
	return len(p), nil
}

// follow reads the log to its end.
func (l *containerLog) follow(ctx context.Context, pods typedcorev1.PodInterface, pod string) {
	stream, err := pods.GetLogs(pod, &corev1.PodLogOptions{Container: l.container, Follow: true}).Stream(ctx)
	if err == nil {
		_, err = io.Copy(l, stream)
		err = errors.Join(err, stream.Close())
	}
	l.mu.Lock()
	text, cutShort := bytes.CutSuffix(l.text, []byte(noWatcher))
	l.text = text
	l.mu.Unlock()
	if cutShort || strings.Contains(fmt.Sprint(err), noWatcher) {
		err = l.poll(ctx, pods, pod)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended, l.err = true, err
}

// poll reads the whole log again and again, until the container has exited.
func (l *containerLog) poll(ctx context.Context, pods typedcorev1.PodInterface, pod string) error {
	for {
		l.mu.Lock()
		known, exited := l.text, l.exited
		l.mu.Unlock()
		text, err := pods.GetLogs(pod, &corev1.PodLogOptions{Container: l.container}).DoRaw(ctx)
		if err != nil {
			return fmt.Errorf("the kubelet has no inotify instance left to follow it, and then: %w", err)
		}
		rest, same := bytes.CutPrefix(text, known)
		if !same {
			return errors.New("the kubelet could not follow it, and now has another")
		}
		if _, _ = l.Write(rest); exited || !retry.Pause(ctx, longestPause) {
			return nil
		}
	}
}
