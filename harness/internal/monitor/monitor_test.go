package monitor

import (
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
)

const recovered = `{"level":"error","msg":"Observed a panic","panic":"assignment to entry in nil map","stacktrace":"goroutine 9 [running]:\nruntime.logPanic()\n\t/x/runtime.go:1\npanic({0x1})\n\t/go/src/runtime/panic.go:792 +0x132\ndemo.(*Tasks).Reconcile(0x1)\n\t/src/task.go:30"}`

// each runs the cases side by side on one cluster. They mostly wait, so -parallel does not limit them.
func each(t *testing.T, cases map[string]func(*operator)) {
	t.Parallel()
	c := newCluster(t)
	var runs sync.WaitGroup
	for name, run := range cases {
		runs.Go(func() { t.Run(name, func(t *testing.T) { run(c.newOperator(t)) }) })
	}
	runs.Wait()
}

func TestCrashes(t *testing.T) {
	each(t, map[string]func(*operator){
		"an exit before the rollout was ready": func(o *operator) {
			o.restart(0)
			o.watch()
			o.logs("the word panic: is no panic, nor is this fatal error: of a tool")
			o.expect()
		},
		"an exit between the rollout and the watch": func(o *operator) {
			ready := o.pod.DeepCopy()
			o.restart(1)
			must(o.t, o.Watch(o.t.Context(), "operator", []*corev1.Pod{ready}))
			o.expect("exit code 1")
		},
		"an init container that has finished": func(o *operator) {
			o.deletePod(0, time.Now())
			o.initContainers = []corev1.Container{{Name: "init", Image: o.name}}
			o.newPod()
			o.pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "init", State: exited(0, time.Now())}}
			must(o.t, o.Status().Update(o.t.Context(), o.pod))
			o.watch()
			_, err := Set{"main": o.Monitor}.FinalCheck(o.t.Context())
			must(o.t, err)
			o.expect()
			o.edit(o.pod.Name, func(log *podLog) {
				if log.reads["init"] != 1 {
					o.t.Errorf("its log was read %d times", log.reads["init"])
				}
			})
		},
		"one exit": func(o *operator) {
			o.watch()
			o.logs("starting\ncannot go on")
			o.restart(1)
			o.expect("container manager of pod default/one-exit-1 crashes with exit code 1: cannot go on", "starting")
			o.expect()
		},
		"an exit between a check and its clearing": func(o *operator) {
			o.watch()
			_, err := o.Check(o.t.Context())
			must(o.t, err)
			o.restart(1)
			<-o.Crashed()
			o.Clear()
			o.expect("exit code 1")
		},
		"an exit while another cluster is waited for": func(o *operator) {
			slow := &operator{cluster: o.cluster, t: o.t, name: "slow"}
			var err error
			slow.Monitor, err = Start(o.t.Context(), o.Client, "other", config.DefaultTimeouts())
			must(o.t, err)
			defer slow.Stop()
			slow.newPod()
			slow.watch()
			slow.newPod()
			slow.setStatus(func(s *corev1.ContainerStatus) {
				s.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}}
			})
			o.watch()
			var late sync.WaitGroup
			late.Go(func() {
				time.Sleep(3 * exitLag)
				o.restart(3)
				<-o.Crashed()
				slow.setStatus(running)
			})
			findings, err := Set{"main": o.Monitor, "other": slow.Monitor}.FinalCheck(o.t.Context())
			late.Wait()
			must(o.t, err)
			expectCrash(o.t, findings, "exit code 3")
		},
		"an exit with code 0": func(o *operator) {
			o.watch()
			o.restart(0)
			o.expect("exits with code 0")
		},
		"a panic that is recovered at the last moment": func(o *operator) {
			o.watch()
			o.expect()
			o.logs(recovered)
			o.expect("panics while it reconciles: assignment to entry in nil map\ndemo.(*Tasks).Reconcile(0x1)\n\t/src/task.go:30")
			o.expect()
		},
		"a panic in a pod that has gone": func(o *operator) {
			o.watch()
			o.logs("http: panic serving 10.0.0.1:5: nil pointer")
			<-o.Crashed()
			o.deletePod(0, time.Now().Add(time.Second))
			o.newPod()
			o.expect("panics: nil pointer")
		},
		"an exit that no status shows yet": func(o *operator) {
			o.watch()
			o.edit(o.pod.Name, func(log *podLog) { log.ended = true })
			var late sync.WaitGroup
			late.Go(func() {
				time.Sleep(2 * exitLag)
				o.restart(3)
			})
			findings, err := Set{"main": o.Monitor}.FinalCheck(o.t.Context())
			late.Wait()
			must(o.t, err)
			expectCrash(o.t, findings, "exit code 3")
		},
		"an exit that a slow kubelet has yet to show": func(o *operator) {
			o.edit(o.pod.Name, func(log *podLog) { log.ended, log.delay = true, 2*exitLag })
			o.watch()
			var late sync.WaitGroup
			late.Go(func() {
				time.Sleep(3 * exitLag)
				o.restart(3)
			})
			findings, err := Set{"main": o.Monitor}.FinalCheck(o.t.Context())
			late.Wait()
			must(o.t, err)
			expectCrash(o.t, findings, "exit code 3")
		},
		"a pod that is replaced": func(o *operator) {
			o.watch()
			o.deletePod(143, time.Now().Add(time.Second))
			o.newPod()
			o.expect()
		},
		"a crash just before the pod is deleted": func(o *operator) {
			o.watch()
			o.deletePod(1, time.Now().Add(-2*time.Second))
			o.newPod()
			o.expect("exit code 1")
		},
		"a replacement that keeps crashing": func(o *operator) {
			o.watch()
			o.deletePod(0, time.Now().Add(time.Second))
			o.newPod()
			o.setStatus(func(s *corev1.ContainerStatus) {
				s.State, s.LastTerminationState = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}, exited(7, time.Now())
			})
			o.expect("keeps-crashing-2 crashes with exit code 7")
		},
		"a replacement that never starts": func(o *operator) {
			o.watch()
			o.deletePod(0, time.Now().Add(time.Second))
			o.newPod()
			o.setStatus(func(s *corev1.ContainerStatus) {
				s.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}}
			})
			o.expect("did not become ready again", "ContainerCreating")
		},
		"no replacement": func(o *operator) {
			o.watch()
			o.deletePod(0, time.Now().Add(time.Second))
			o.expect("Deployment default/no-replacement has no pod any more")
		},
		"an eviction": func(o *operator) {
			o.watch()
			o.pod.Status.Phase, o.pod.Status.Reason, o.pod.Status.Message = corev1.PodFailed, "Evicted", "The node was low on resource: memory."
			must(o.t, o.Status().Update(o.t.Context(), o.pod))
			o.newPod()
			o.expect("Evicted", "the machine is at fault")
		},
		"a component that was uninstalled": func(o *operator) {
			o.watch()
			must(o.t, o.Watch(o.t.Context(), "operator", nil))
			o.restart(1)
			o.expect()
		},
		"a workload that runs our image and is in no manifest": func(o *operator) {
			must(o.t, o.Expect(o.t.Context(), Images{Provided: map[string]Image{"a": {Reference: o.name}}, Owns: func(string) bool { return true }}))
			o.restart(1)
			o.expect("exit code 1")
		},
		"such a workload that comes with a later rollout": func(o *operator) {
			images := Images{Provided: map[string]Image{"a": {Reference: o.name}}, Owns: func(string) bool { return true }}
			o.deletePod(0, time.Now().Add(time.Second))
			must(o.t, o.Expect(o.t.Context(), images))
			must(o.t, o.Watch(o.t.Context(), "operator", nil))
			o.newPod()
			must(o.t, o.Expect(o.t.Context(), images))
			o.restart(1)
			o.expect("exit code 1")
		},
		"such a workload that a test left before a rollout": func(o *operator) {
			images := Images{Provided: map[string]Image{"a": {Reference: o.name}}, Owns: func(string) bool { return true }}
			o.deletePod(0, time.Now().Add(time.Second))
			must(o.t, o.Expect(o.t.Context(), images))
			o.newPod()
			must(o.t, o.Watch(o.t.Context(), "operator", nil))
			must(o.t, o.Expect(o.t.Context(), images))
			o.restart(1)
			o.expect()
		},
	})
}

func TestDisruptions(t *testing.T) {
	announce := func(o *operator, d Disruption) (end func()) {
		address, stop, err := Set{"main": o.Monitor}.Serve()
		must(o.t, err)
		o.t.Cleanup(stop)
		finish, err := address.Announce(o.t.Context(), "main", d)
		must(o.t, err)
		return func() { must(o.t, finish(o.t.Context())) }
	}
	each(t, map[string]func(*operator){
		"during it": func(o *operator) {
			o.watch()
			end := announce(o, Disruption{Namespace: "default", Name: o.name})
			o.restart(137)
			o.logs(recovered)
			end()
			o.expect()
		},
		"before it": func(o *operator) {
			o.watch()
			o.logs(recovered)
			announce(o, Disruption{Component: "operator"})()
			o.expect("panics")
		},
		"after it": func(o *operator) {
			o.watch()
			announce(o, Disruption{Component: "operator"})()
			o.restart(1)
			o.expect("exit code 1")
		},
		"of another component": func(o *operator) {
			o.watch()
			announce(o, Disruption{Component: "other"})
			o.restart(1)
			o.expect("exit code 1")
		},
		"a check ends it": func(o *operator) {
			o.watch()
			announce(o, Disruption{Component: "operator"})
			o.restart(1)
			o.expect()
			o.restart(2)
			o.expect("exit code 2")
		},
		"a restart excuses no panic": func(o *operator) {
			o.watch()
			end := announce(o, Disruption{Namespace: "default", Name: o.name, Restart: true})
			o.restart(0)
			o.logs(recovered)
			end()
			o.expect("panics")
		},
		"a known panic at shutdown is excused in the old pod alone": func(o *operator) {
			o.watch()
			end := announce(o, Disruption{Namespace: "default", Name: o.name, Restart: true, ShutdownPanic: "nil map"})
			o.logs(recovered)
			_, err := o.Check(o.t.Context())
			must(o.t, err)
			o.deletePod(2, time.Now().Add(time.Second))
			o.newPod()
			end()
			o.expect()
			o.logs(recovered)
			o.expect("alone-2 panics")
		},
		"a known panic at shutdown excuses no other": func(o *operator) {
			o.watch()
			announce(o, Disruption{Namespace: "default", Name: o.name, Restart: true, ShutdownPanic: "closed channel"})
			o.logs(recovered)
			o.expect("nil map")
		},
		"a stopped controller is needed by the next tests": func(o *operator) {
			o.watch()
			announce(o, Disruption{Component: "operator"})
			o.deletePod(0, time.Now().Add(time.Second))
			o.expect()
			o.expect()
			must(o.t, o.Expect(o.t.Context(), Images{Owns: func(string) bool { return true }}))
			o.expect("has no pod")
		},
		"of no controller": func(o *operator) {
			o.watch()
			if _, err := o.Announce(o.t.Context(), Disruption{Namespace: "default", Name: "typo"}); err == nil || !strings.Contains(err.Error(), "the controllers are: default/"+o.name) {
				o.t.Errorf("got %v", err)
			}
		},
	})
}
