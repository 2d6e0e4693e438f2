package deploy_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/deploy"
	"github.com/trainyard-ci/trainyard/harness/internal/deploy/record"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
)

func tryInstall(t *testing.T, c *kube.Client, component string, documents ...string) (deploy.Result, error) {
	t.Helper()
	manifests := mustRender(t, requestFor(t, config.Component{}, documents...))
	manifests.Request.Component = component
	return deploy.Install(t.Context(), c, manifests, time.Minute, deploy.Options{})
}

func mustInstall(t *testing.T, c *kube.Client, component string, documents ...string) deploy.Result {
	t.Helper()
	result, err := tryInstall(t, c, component, documents...)
	must(t, err)
	return result
}

func wantConfigMaps(t *testing.T, c *kube.Client, want ...string) {
	t.Helper()
	var list corev1.ConfigMapList
	must(t, c.List(t.Context(), &list, client.InNamespace("default")))
	var got []string
	for _, item := range list.Items {
		got = append(got, item.Name+" "+item.Data["colour"])
	}
	slices.Sort(got)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("ConfigMaps (-want +got):\n%s", diff)
	}
}

func TestInstallSkipsWhatIsThereAndMendsWhatWasEdited(t *testing.T) {
	t.Parallel()
	c := storeOf(interceptor.Funcs{})
	for round, want := range []bool{false, true} {
		if mustInstall(t, c, "demo", configMap("a"), configMap("b")).Unchanged != want {
			t.Errorf("round %d: Unchanged is not %v", round, want)
		}
	}
	var edited corev1.ConfigMap
	must(t, c.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "a"}, &edited))
	edited.Data["colour"] = "green"
	must(t, c.Update(t.Context(), &edited))
	must(t, c.Delete(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "b"}}))
	if mustInstall(t, c, "demo", configMap("a"), configMap("b")).Unchanged {
		t.Error("Unchanged after an edit")
	}
	wantConfigMaps(t, c, "a red", "b red")
}

func TestInstallRemovesOnlyWhatItMadeAndNobodyNeeds(t *testing.T) {
	t.Parallel()
	c := storeOf(interceptor.Funcs{}, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "users"}})
	mustInstall(t, c, "demo", configMap("kept"), configMap("dropped"), configMap("shared"), configMap("users"))
	mustInstall(t, c, "other", configMap("shared"))
	if mustInstall(t, c, "demo", configMap("kept")).Unchanged {
		t.Error("Unchanged after a removal")
	}
	wantConfigMaps(t, c, "kept red", "shared red", "users red")

	mustInstall(t, c, "other", configMap("new"))
	wantConfigMaps(t, c, "kept red", "new red", "users red")
}

func TestInstallCleansUpAfterOneThatFailed(t *testing.T) {
	t.Parallel()
	c := storeOf(interceptor.Funcs{Apply: func(ctx context.Context, store client.WithWatch, object runtime.ApplyConfiguration, options ...client.ApplyOption) error {
		if named, ok := object.(interface{ GetKind() string }); ok && named.GetKind() == "Deployment" {
			return apierrors.NewBadRequest("selector is missing")
		}
		return store.Apply(ctx, object, options...)
	}})
	_, err := tryInstall(t, c, "demo", configMap("orphan"), deployment)
	wantFault(t, err, fault.BlameChange, "rejects Deployment system/manager", "selector is missing")
	wantConfigMaps(t, c, "orphan red")

	mustInstall(t, c, "demo", configMap("a"))
	wantConfigMaps(t, c, "a red")
}

func TestInstallKeepsWhatAControllerPutInASecret(t *testing.T) {
	t.Parallel()
	const secret = `{apiVersion: v1, kind: Secret, metadata: {name: cert, labels: {v: %q}}, data: {tls.crt: ""}}`
	c := storeOf(interceptor.Funcs{})
	mustInstall(t, c, "demo", fmt.Sprintf(secret, "1"))

	var live corev1.Secret
	key, filled := client.ObjectKey{Namespace: "default", Name: "cert"}, map[string][]byte{"tls.crt": []byte("cert"), "ca.key": []byte("key")}
	must(t, c.Get(t.Context(), key, &live))
	live.Data = filled
	must(t, c.Update(t.Context(), &live, client.FieldOwner("controller")))

	mustInstall(t, c, "demo", fmt.Sprintf(secret, "2"))
	var after corev1.Secret
	must(t, c.Get(t.Context(), key, &after))
	if diff := cmp.Diff(filled, after.Data); diff != "" || after.Labels["v"] != "2" {
		t.Errorf("labels %v, data (-want +got):\n%s", after.Labels, diff)
	}
}

func TestInstallRefusesAnotherMethod(t *testing.T) {
	t.Parallel()
	c := storeOf(interceptor.Funcs{})
	mustInstall(t, c, "demo", configMap("a"))
	request, _ := chartRequestFor(t, nil)
	_, err := deploy.Install(t.Context(), c, mustRender(t, request), time.Minute, deploy.Options{})
	wantFault(t, err, fault.BlameUsage, "installed by kustomize, so it cannot be installed as Helm release ops/demo")

	must(t, deploy.Uninstall(t.Context(), c, "demo", time.Minute))
	wantConfigMaps(t, c)
	must(t, record.Record{Component: "demo", Release: &record.Release{Namespace: "ops", Name: "demo"}}.Write(t.Context(), c))
	_, err = tryInstall(t, c, "demo", configMap("a"))
	wantFault(t, err, fault.BlameUsage, "installed as Helm release ops/demo, so it cannot be installed by kustomize")
}

func TestWhatMakesAServerRestart(t *testing.T) {
	t.Parallel()
	stamp := func(id string, documents ...string) any {
		request := requestFor(t, config.Component{Images: []string{"manager"}}, append([]string{deployment}, documents...)...)
		request.Images["manager"] = manifest.Image{Reference: manager.Reference, ID: id}
		stamp, err := deploy.StampOf(mustRender(t, request))
		must(t, err)
		return stamp
	}
	before := stamp("a", settings)
	if before != stamp("a", settings, customResource) {
		t.Error("a custom resource restarts it")
	}
	if before == stamp("a", strings.Replace(settings, "red", "green", 1)) {
		t.Error("an edited ConfigMap does not restart it")
	}
	if before == stamp("b", settings) {
		t.Error("a moved tag does not restart it")
	}
}
