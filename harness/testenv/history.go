package testenv

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/trainyard-ci/trainyard/harness/internal/diagnose"
)

// PodHistory remembers each pod that a namespace has had, and its logs, after the pod is gone.
type PodHistory struct {
	namespace *Namespace
	tasks     sync.WaitGroup

	mu sync.Mutex
	// pods holds the last state of each, in order of appearance.
	pods []corev1.Pod
	logs []*containerLog
	// err is set once the history may have a hole.
	err error
}

// WatchPods starts a history, which lasts until the Ginkgo node that called this is cleaned up.
func (n *Namespace) WatchPods(ctx context.Context) *PodHistory {
	ginkgo.GinkgoHelper()
	pods := n.Cluster.kube.Typed.CoreV1().Pods(n.Name)
	list, err := pods.List(ctx, metav1.ListOptions{})
	must(err, "list the pods of %s", n.Name)

	// The caller's context ends with its own node, which may be a BeforeEach.
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	h := &PodHistory{namespace: n}
	involved.addHistory(h)
	ginkgo.DeferCleanup(func() {
		stop()
		h.tasks.Wait()
	})
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, list.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: pods.Watch})
	must(err, "watch the pods of %s", n.Name)
	for _, pod := range list.Items {
		h.record(ctx, &pod)
	}
	h.tasks.Go(func() {
		for change := range watcher.ResultChan() {
			if pod, ok := change.Object.(*corev1.Pod); ok && change.Type != watch.Bookmark {
				h.record(ctx, pod)
			}
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		h.err = errors.New("the watch ended")
	})
	return h
}

// Pods returns every pod so far, each as it was last seen.
func (h *PodHistory) Pods() []corev1.Pod {
	ginkgo.GinkgoHelper()
	h.mu.Lock()
	defer h.mu.Unlock()
	must(h.err, "follow the pods of %s", h.namespace.Name)
	return slices.Clone(h.pods)
}

// Log returns what a pod's containers have printed, without its init containers. It waits for
// those that have started to end. If a log could not be read to its end, a last line says why.
func (h *PodHistory) Log(ctx context.Context, pod corev1.Pod) string {
	ginkgo.GinkgoHelper()
	var text strings.Builder
	h.namespace.WaitFor(ctx, "the end of the log of pod "+pod.Name, func() bool {
		h.mu.Lock()
		defer h.mu.Unlock()
		own := slices.DeleteFunc(slices.Clone(h.logs), func(log *containerLog) bool { return log.pod != pod.UID })
		if slices.ContainsFunc(own, func(log *containerLog) bool { return !log.ended }) {
			return false
		}
		for _, log := range own {
			text.Write(log.text)
			if log.err != nil {
				fmt.Fprintf(&text, "\n(the log broke off: %v)\n", log.err)
			}
		}
		return true
	})
	return text.String()
}

// podLogs returns each pod with what the latest run of each container has printed so far.
func (h *PodHistory) podLogs() (pods []diagnose.PodLog) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, pod := range h.pods {
		logs := map[string]string{}
		for _, log := range h.logs {
			if log.pod == pod.UID {
				logs[log.container] = string(log.text)
			}
		}
		pods = append(pods, diagnose.PodLog{Pod: &pod, Logs: logs})
	}
	return pods
}

func (h *PodHistory) record(ctx context.Context, pod *corev1.Pod) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if i := slices.IndexFunc(h.pods, func(known corev1.Pod) bool { return known.UID == pod.UID }); i >= 0 {
		h.pods[i] = *pod
	} else {
		h.pods = append(h.pods, *pod)
	}
	for _, status := range pod.Status.ContainerStatuses {
		name := fmt.Sprintf("%s.%s.%d.%.8s", pod.Name, status.Name, status.RestartCount, pod.UID)
		for _, log := range h.logs {
			if log.pod == pod.UID && log.container == status.Name && (log.name != name || status.State.Running == nil) {
				log.exited = true
			}
		}
		started := status.State.Running != nil || status.State.Terminated != nil
		if started && !slices.ContainsFunc(h.logs, func(log *containerLog) bool { return log.name == name }) {
			log := &containerLog{mu: &h.mu, pod: pod.UID, container: status.Name, name: name, exited: status.State.Running == nil}
			h.logs = append(h.logs, log)
			h.tasks.Go(func() { log.follow(ctx, h.namespace.Cluster.kube.Typed.CoreV1().Pods(h.namespace.Name), pod.Name) })
		}
	}
}
