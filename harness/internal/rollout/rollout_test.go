package rollout

import (
	"fmt"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest"
)

const (
	oldPod, newPod = "manager-5d8f7c-b2c4d", "manager-6c9b8d-x7z9q"
	rolledOut      = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: manager, namespace: system}
spec:
  replicas: 1
  template: {spec: {containers: [{name: manager, image: "trainyard.local/demo/manager:abc"}]}}
status: {replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1, conditions: [{type: Available, status: "True"}]}`
)

func readyPod(name, imageID string) *corev1.Pod {
	replicaSet := name[:strings.LastIndex(name, "-")]
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "system", Name: name, UID: types.UID(name),
			Labels:          map[string]string{"pod-template-hash": replicaSet[strings.LastIndex(replicaSet, "-")+1:]},
			OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Name: replicaSet, Controller: ptr.To(true)}},
		},
		Spec: corev1.PodSpec{NodeName: "worker", Volumes: []corev1.Volume{{VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{}}}}},
		Status: corev1.PodStatus{
			Phase:      corev1.PodRunning,
			Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
			ContainerStatuses: []corev1.ContainerStatus{{
				Name: "manager", ImageID: imageID, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
			}},
		},
	}
}

func crashing(pod *corev1.Pod) *corev1.Pod {
	pod.Status.Conditions = nil
	pod.Status.ContainerStatuses[0].RestartCount = 1
	pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}}
	return pod
}

func leaseOf(name, pod string) *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: "system", Name: name},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: ptr.To(pod + "_uuid"), RenewTime: ptr.To(metav1.NowMicro())},
	}
}

func beginRollout(t *testing.T, replaceAll bool, objects ...client.Object) *Rollout {
	t.Helper()
	c := storeOf(interceptor.Funcs{}, append(objects, parse(t, rolledOut))...)
	r := New(c, &manifest.Set{Images: map[string]manifest.Image{"manager": manager}})
	r.replaceAll = replaceAll
	must(t, r.Begin(t.Context(), parse(t, rolledOut)))
	return r
}

// wantBlocker takes one step. An empty text wants the rollout to be finished.
func wantBlocker(t *testing.T, r *Rollout, text string) {
	t.Helper()
	blockers, err := r.advance(t.Context(), r.webhooks.require)
	must(t, err)
	if got := fmt.Sprint(blockers); !strings.Contains(got, text) || text == "" && len(blockers) > 0 {
		t.Fatalf("blockers are %s, want %q", got, text)
	}
}

func wantHolder(t *testing.T, r *Rollout, lease *coordinationv1.Lease, want string) {
	t.Helper()
	must(t, r.client.Get(t.Context(), client.ObjectKeyFromObject(lease), lease))
	if got, _, _ := strings.Cut(*lease.Spec.HolderIdentity, "_"); got != want {
		t.Fatalf("lease %s is held by %q, want %q", lease.Name, got, want)
	}
}

func TestARestartHandsOverTheLeaseOnlyOnceTheOldPodIsGone(t *testing.T) {
	t.Parallel()
	const sibling = "manager-webhook-7f6d5c-bcdfg"
	old, lease, siblings := readyPod(oldPod, manager.ID), leaseOf("ours", oldPod), leaseOf("theirs", sibling)
	old.Finalizers = []string{"demo.test/still-stopping"}
	r := beginRollout(t, true, old, lease, siblings, crashing(readyPod(sibling, "sha256:other")))

	must(t, r.client.Create(t.Context(), readyPod(newPod, manager.ID)))
	for range 2 {
		wantBlocker(t, r, oldPod+": it is being replaced")
		wantHolder(t, r, lease, oldPod)
	}

	must(t, r.client.Patch(t.Context(), old, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))))
	wantBlocker(t, r, "none of its pods is the leader")
	wantHolder(t, r, lease, "")
	wantHolder(t, r, siblings, sibling)

	lease.Spec = leaseOf("ours", newPod).Spec
	must(t, r.client.Update(t.Context(), lease))
	wantBlocker(t, r, "")
	wantHolder(t, r, lease, newPod)
}

func TestALeaseIsFreedAfterItsContainerRestarted(t *testing.T) {
	t.Parallel()
	pod, lease := readyPod(newPod, manager.ID), leaseOf("ours", newPod)
	pod.Status.ContainerStatuses[0].RestartCount = 1
	pod.Status.ContainerStatuses[0].State.Running.StartedAt = metav1.NewTime(lease.Spec.RenewTime.Add(2 * time.Second))
	r := beginRollout(t, false, pod, lease)
	wantBlocker(t, r, "none of its pods is the leader")
	wantHolder(t, r, lease, "")
}

func TestOnlyACrashOfThisChangeIsHeldAgainstIt(t *testing.T) {
	t.Parallel()
	r := beginRollout(t, false, crashing(readyPod(oldPod, "sha256:old")))
	wantBlocker(t, r, "being replaced")
	wantBlocker(t, r, "0 of 1 pods exist")

	must(t, r.client.Create(t.Context(), crashing(readyPod(newPod, manager.ID))))
	_, err := r.advance(t.Context(), r.webhooks.require)
	wantFault(t, err, fault.BlameChange, newPod+" crashes")
}

func TestOnlyAWaitingPodGetsASecretSync(t *testing.T) {
	t.Parallel()
	for _, ready := range []bool{false, true} {
		r, pod, blocker := beginRollout(t, false), readyPod(newPod, manager.ID), ""
		if !ready {
			pod.Status.Conditions, blocker = nil, "manager runs but is not ready"
		}
		must(t, r.client.Create(t.Context(), pod))
		wantBlocker(t, r, blocker)
		must(t, r.client.Get(t.Context(), client.ObjectKeyFromObject(pod), pod))
		if _, synced := pod.Annotations[syncAnnotation]; synced == ready {
			t.Errorf("ready %v, synced %v", ready, synced)
		}
	}
}

func TestVerify(t *testing.T) {
	t.Parallel()
	const ours, theirs = "docker.io/library/import@sha256:ours", "docker.io/library/import@sha256:theirs"
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "worker"}, Status: corev1.NodeStatus{Images: []corev1.ContainerImage{
		{Names: []string{ours, manager.Reference}}, {Names: []string{theirs, "docker.io/demo/manager:v1"}},
	}}}
	for imageID, blocker := range map[string]string{manager.ID: "", ours: "", theirs: "it runs " + theirs, "": "no image ID"} {
		r := beginRollout(t, false, node.DeepCopy(), readyPod(newPod, imageID))
		wantBlocker(t, r, blocker)
		if r.verified.Has("manager") != (blocker == "") {
			t.Errorf("image ID %q: verified is %v", imageID, r.verified)
		}
	}
	r := beginRollout(t, false, readyPod(newPod, "sha256:old"))
	_, err := r.advance(t.Context(), r.webhooks.require)
	wantFault(t, err, fault.BlameChange, "does not run this run's image manager", "sha256:old", manager.ID)
}
