// Package resilience is the suite that finds what a controller gets wrong when a write fails or it
// dies between two. It is a driver, since it learns its cases as it runs.
package resilience

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/monitor"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/suite"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/resilience/intercept"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/resilience/rbac"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/resilience/trial"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/session"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
)

const (
	// cleanupTime is what removing the suite's objects may take, also after an interrupt.
	cleanupTime = 20 * time.Second
	// mostEvidence limits the cases whose logs and objects are saved.
	mostEvidence = 20
)

// Driver is the suite.Driver, suite.Lister and suite.Named for the suite.
type Driver struct{}

// Handles implements suite.Driver.
func (d Driver) Handles(s config.Suite) bool { return s.IsResilience(d.Name()) }

// Name implements suite.Named.
func (Driver) Name() string { return config.ResilienceSuite }

// List implements suite.Lister. A sample stands for its cases, which are to it as subtests to a Go test.
func (Driver) List(ctx context.Context, a *suite.Attempt) (groups [][]report.Spec, _ error) {
	p, err := readParams(ctx, a)
	if err != nil {
		return nil, err
	}
	chosen := newSelection(a.Session)
	for _, sample := range p.samples {
		for _, spec := range chosen.list(sample.name) {
			groups = append(groups, []report.Spec{spec})
		}
	}
	return groups, nil
}

// Run implements suite.Driver.
func (Driver) Run(ctx context.Context, a *suite.Attempt) error {
	p, err := readParams(ctx, a)
	if err != nil {
		return err
	}
	chosen := newSelection(a.Session)
	var samples []trial.Sample
	for _, file := range p.samples {
		listed := chosen.list(file.name)
		if len(listed) > 0 && listed[0].State == report.SpecSkipped {
			a.Add(listed[0])
		} else if len(listed) > 0 {
			sample, err := file.expand(ctx, a)
			if err != nil {
				return err
			}
			samples = append(samples, sample)
		}
	}
	if len(samples) == 0 {
		return nil
	}
	limited, cancel := context.WithTimeoutCause(ctx, a.Timeouts.Suite.Duration, fault.Change("the suite ran longer than %s", a.TimeLimit()))
	defer cancel()
	results, advice, err := explore(limited, a, p, chosen, samples)
	specs := chosen.specs(results)
	if ctx.Err() == nil && err != nil && fault.Explain(err).Blame == fault.BlameChange {
		whole, found := report.NewSpec(a.Suite, suite.SuiteSpec), report.DiagnosisOf(fault.Explain(err))
		whole.State, whole.Message, whole.Artifacts, whole.Diagnosis = report.SpecFailed, err.Error(), a.Folder, &found
		specs, err = append(specs, whole), nil
	}
	var groups [][]report.Spec
	for _, spec := range specs {
		if spec.Name != suite.SuiteSpec {
			groups = append(groups, []report.Spec{spec})
		}
	}
	a.Listed(groups)
	if len(advice) > 0 && len(samples) == len(p.samples) && chosen.isWhole() {
		specs[0].Advice = "The controller never used these permissions with these samples:\n" + strings.Join(advice, "\n")
		progress.Note(ctx, "advice: the controller never used these permissions with these samples:")
		for _, line := range report.ListSome(advice, 10, strings.TrimSpace) {
			progress.Note(ctx, "  %s", line)
		}
	}
	for _, spec := range specs {
		a.Add(spec)
	}
	return err
}

// explore sets the cluster up, runs the samples, and leaves it as it was.
func explore(ctx context.Context, a *suite.Attempt, p *params, chosen selection, samples []trial.Sample) (results []trial.Result, advice []string, err error) {
	cluster := a.Clusters[config.MainCluster]
	if cluster.Shared != nil {
		return nil, nil, fault.Usage("suite %s runs only on a cluster that Trainyard created", a.Suite)
	}
	c, err := kube.Connect(cluster.Kubeconfig)
	if err != nil {
		return nil, nil, err
	}
	target, err := findController(ctx, c, p.controllers, a.Timeouts)
	if err != nil {
		return nil, nil, err
	}
	nodes, servers, err := findNodes(ctx, c)
	if err != nil {
		return nil, nil, err
	}
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	finally := func(step func(context.Context) error) {
		ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTime)
		defer cancel()
		err = cmp.Or(err, step(ending))
	}
	// The suite judges crashes itself, to tell which case causes one.
	for _, deployment := range p.controllers {
		end, announceErr := a.Monitors.Announce(ctx, config.MainCluster, monitor.Disruption{Namespace: deployment.Namespace, Name: deployment.Name})
		if announceErr != nil {
			return nil, nil, fault.Usage("param controller of suite %s: %w", a.Suite, announceErr)
		}
		defer func() {
			if err == nil {
				err = end(ctx)
			}
		}()
	}

	lab := &trial.Lab{
		Settings: p.Settings, Client: c, Controller: target, ID: rand.String(8), Nodes: nodes,
		Selects: chosen.selects, Excuses: chosen.excuses, SaveEvidence: evidenceSaver(a, c, p),
	}
	closeLab, err := lab.Open(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer closeLab()
	stop, err := intercept.Start(ctx, c, intercept.Options{
		ID: lab.ID, Users: target.users(), Nodes: servers, Admit: lab.Admit, Lost: abort,
		Cleanup: []string{
			"kubectl", "--kubeconfig=/etc/kubernetes/admin.conf", "delete", "validatingwebhookconfigurations,namespaces,flowschemas",
			"--selector=" + intercept.Label + "=" + lab.ID, "--wait=false",
		},
	})
	defer finally(func(ctx context.Context) error {
		return errors.Join(lab.CleanUp(ctx), rbac.Stop(ctx, c, intercept.Label), stop(ctx))
	})
	if err != nil {
		return nil, nil, err
	}
	var usage *rbac.Usage
	noAdvice := errors.New("the cluster has several API servers, and each counts only its own requests")
	if len(servers) == 1 && chosen.isWhole() {
		usage, noAdvice = rbac.Watch(ctx, c, target.accounts, intercept.Label, lab.ID)
	}
	if results, err = lab.Explore(ctx, samples); err != nil {
		return results, nil, cmp.Or(context.Cause(ctx), err)
	}
	if created, complete := lab.Created(); complete && chosen.isWhole() {
		if noAdvice == nil {
			advice, noAdvice = usage.Unused(ctx, created)
		}
		if noAdvice != nil {
			progress.Note(ctx, "cannot check for unused RBAC permissions: %v", noAdvice)
		}
	}
	return results, advice, nil
}

// findNodes returns the names of all nodes, and a way into each that runs an API server.
func findNodes(ctx context.Context, c *kube.Client) (names []string, servers []intercept.Node, _ error) {
	docker, err := engine.Connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	var nodes corev1.NodeList
	if err := c.List(ctx, &nodes); err != nil {
		return nil, nil, fmt.Errorf("list the nodes: %w", err)
	}
	for _, node := range nodes.Items {
		names = append(names, node.Name)
		if _, serves := node.Labels["node-role.kubernetes.io/control-plane"]; serves {
			// Kind names a node after its container.
			servers = append(servers, func(ctx context.Context, stdin io.Reader, stdout io.Writer, argv ...string) error {
				return docker.ExecTo(ctx, node.Name, stdin, stdout, argv...)
			})
		}
	}
	return names, servers, nil
}

func evidenceSaver(a *suite.Attempt, c *kube.Client, p *params) func(context.Context, string) string {
	saved := make(chan struct{}, mostEvidence)
	return func(ctx context.Context, namespace string) string {
		select {
		case saved <- struct{}{}:
		default:
			return ""
		}
		ctx, cancel := context.WithTimeout(ctx, a.Timeouts.Evidence.Duration)
		defer cancel()
		namespaces := []string{namespace}
		for _, deployment := range p.controllers {
			namespaces = append(namespaces, deployment.Namespace)
		}
		slices.Sort(namespaces)
		folder := path.Join(a.Folder, namespace)
		if err := session.Dump(ctx, c, slices.Compact(namespaces), filepath.Join(a.Captured, config.MainCluster), filepath.Join(a.Artifacts, folder)); err != nil {
			progress.Note(ctx, "the logs and objects of namespace %s are incomplete: %v", namespace, err)
		}
		return folder
	}
}
