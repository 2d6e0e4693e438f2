package deploy_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	helmkube "helm.sh/helm/v4/pkg/kube"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ci/trainyard/harness/internal/deploy"
	"github.com/trainyard-ci/trainyard/harness/internal/deploy/record"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/kubetest"
	"github.com/trainyard-ci/trainyard/harness/internal/tenancy"
	"github.com/trainyard-ci/trainyard/harness/internal/tenancy/inventory"
)

// ownClient returns one whose REST config a session may tie to its lock.
func (n *tenant) ownClient() *kube.Client {
	c := *n.client
	c.REST = new(*c.REST)
	return &c
}

// inSession does work as a run that keeps its components on someone else's cluster.
func (n *tenant) inSession(work func(), components ...*manifest.Set) error {
	n.Helper()
	session, err := tenancy.Begin(n.Context(), n.ownClient(), components)
	if err == nil {
		defer func() { must(n.T, session.Keep(n.Context())) }()
		work()
	}
	return err
}

func (n *tenant) keep(documents ...string) error {
	n.Helper()
	return n.inSession(func() { n.install(documents...) }, n.render(documents...))
}

// makeTheirs creates an object as a user would, in place of any that has its name.
func (n *tenant) makeTheirs(document string) {
	n.Helper()
	if live := n.live(document); live != nil {
		must(n.T, n.client.Delete(n.Context(), live))
	}
	must(n.T, n.client.Create(n.Context(), parse(n.T, strings.ReplaceAll(document, "NS", n.name)), client.FieldOwner("user")))
}

func TestLaterRunsSpareOtherPeoplesObjects(t *testing.T) {
	t.Parallel()
	server := kubetest.New(t)
	c := server.Client
	theirConfigMap := edited(t, ownConfigMap, "colour: red", "their: data")

	t.Run("a replaced object is borrowed", func(t *testing.T) {
		n := newTenant(t, c, manifest.Kustomize)
		must(t, n.keep(ownConfigMap))
		n.makeTheirs(theirConfigMap)
		must(t, n.keep(ownConfigMap))
		n.want(ownConfigMap, "data", "map[colour:red their:data]")
		down, err := tenancy.Begin(t.Context(), n.ownClient(), nil)
		must(t, err)
		_, err = down.Uninstall(t.Context(), true, time.Minute)
		if must(t, err); n.live(ownConfigMap) == nil {
			t.Error("their ConfigMap is gone")
		}
	})
	t.Run("a chart that reads the cluster is compared as it would render there", func(t *testing.T) {
		base, n := newTenant(t, c, manifest.Kustomize), newTenant(t, c, manifest.Helm)
		n.makeTheirs(widgetCRD)
		onlyWithBase := `{{ if not (.Capabilities.APIVersions.Has "` + base.name + `.test/v1") }}{{ fail "no base" }}{{ end }}` + "\n"
		preflight := func(chart string) error {
			return tenancy.Preflight(t.Context(), c, []*manifest.Set{base.render(widgetCRD), n.render(chart)})
		}
		must(t, preflight(onlyWithBase+ownConfigMap))
		wantFault(t, preflight(onlyWithBase+widgetCRD), fault.BlameUsage, "which Trainyard did not install")
		wantFault(t, preflight(`# {{ (lookup "v1" "Secret" "NS" "later").data.key }}`+"\n"+ownConfigMap), fault.BlameUsage, "cannot be compared")
	})
	t.Run("a chart does not take a replaced object", func(t *testing.T) {
		n := newTenant(t, c, manifest.Helm)
		must(t, n.keep(ownConfigMap))
		n.makeTheirs(theirConfigMap)
		wantFault(t, n.keep(ownConfigMap), fault.BlameUsage, "settings, which Trainyard did not install")
		n.want(ownConfigMap, "data", "map[their:data]")
	})
	t.Run("a hook does not take the place of their object", func(t *testing.T) {
		n := newTenant(t, c, manifest.Helm)
		hook := edited(t, ownConfigMap, "namespace: NS", "namespace: NS, annotations: {helm.sh/hook: pre-install}")
		n.makeTheirs(theirConfigMap)
		wantFault(t, n.keep(configMap("a"), hook), fault.BlameUsage, "settings, which Trainyard did not install")
		must(t, c.Delete(t.Context(), n.live(hook)))
		must(t, n.keep(configMap("a"), hook))
		must(t, n.keep(configMap("b"), hook))
	})
	t.Run("a release that they have installed in place of ours stays", func(t *testing.T) {
		n := newTenant(t, c, manifest.Helm)
		must(t, n.keep(ownConfigMap))
		cfg := action.NewConfiguration()
		must(t, cfg.Init(&genericclioptions.ConfigFlags{KubeConfig: &server.Kubeconfig, Namespace: &n.name, CacheDir: new(t.TempDir())}, n.name, "secret"))
		uninstall, install := action.NewUninstall(cfg), action.NewInstall(cfg)
		uninstall.WaitStrategy, install.WaitStrategy = helmkube.HookOnlyStrategy, helmkube.HookOnlyStrategy
		install.ReleaseName, install.Namespace = "demo", n.name
		_, err := uninstall.Run("demo")
		must(t, err)
		theirs, err := loader.Load(filepath.Join(n.render(theirConfigMap).Request.Workspace.Dir, "chart"))
		must(t, err)
		_, err = install.Run(theirs, nil)
		must(t, err)

		wantFault(t, n.keep(ownConfigMap), fault.BlameUsage, "Helm release "+n.name+"/demo, which Trainyard did not install")
		wantFault(t, n.inSession(func() {}), fault.BlameUsage, "Helm release")
		must(t, record.Record{Component: n.name}.Delete(t.Context(), c))
		must(t, inventory.Inventory{}.Write(t.Context(), c))
		must(t, n.inSession(func() {}))
		n.want(ownConfigMap, "data", "map[their:data]")
	})
	t.Run("a CRD that has their objects stays", func(t *testing.T) {
		n := newTenant(t, c, manifest.Kustomize)
		theirWidget := edited(t, widget, "name: a", "name: theirs")
		must(t, n.keep(widgetCRD, widget, ownConfigMap))
		n.makeTheirs(theirWidget)
		must(t, n.inSession(func() {
			wantFault(t, deploy.Remove(t.Context(), c, []string{n.name}, time.Minute), fault.BlameUsage, "theirs")
			_, err := n.try(ownConfigMap)
			wantFault(t, err, fault.BlameUsage, "theirs")
			must(t, c.Delete(t.Context(), n.live(theirWidget)))
			must(t, deploy.Remove(t.Context(), c, []string{n.name}, time.Minute))
		}))
	})
	t.Run("the name of a removed CRD is free for them", func(t *testing.T) {
		n := newTenant(t, c, manifest.Kustomize)
		must(t, n.keep(widgetCRD))
		must(t, n.inSession(func() { must(t, deploy.Remove(t.Context(), c, []string{n.name}, time.Minute)) }))
		n.makeTheirs(widgetCRD)
		must(t, tenancy.Preflight(t.Context(), c, nil))
	})
}
