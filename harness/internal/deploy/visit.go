package deploy

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/trainyard-ci/trainyard/harness/internal/diagnose"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/kube"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
)

// SpecNamespaceLabel marks the namespaces that specs make during a Visit, so that none outlives it.
const SpecNamespaceLabel = "trainyard.local/spec"

// Visit is a run's turn on a cluster that other people use too.
type Visit struct {
	client            *kube.Client
	footprint         footprint
	components, hosts []string
	endTurn           func(context.Context) error
}

// CheckRoom refuses a cluster in which the components would take over a CRD, webhook or Helm release
// that is not ours. It writes nothing.
func CheckRoom(ctx context.Context, c *kube.Client, components []*Manifests) error {
	for {
		_, refusal := takeSurvey(ctx, c, components)
		if refusal == nil || fault.Explain(refusal).Blame != fault.BlameUsage {
			return refusal
		}
		// A run that is going on may not have recorded its objects yet.
		if abandoned, waited, err := awaitTurn(ctx, c); err != nil || !waited || abandoned != nil {
			return cmp.Or(err, refusal)
		}
	}
}

// BeginVisit waits for the run's turn, checks the room again, and records what installing the
// components will add. They come after those that they need. End the visit with Keep or Leave.
func BeginVisit(ctx context.Context, c *kube.Client, components []*Manifests) (*Visit, error) {
	endTurn, err := takeTurn(ctx, c)
	if err != nil {
		return nil, err
	}
	s, err := takeSurvey(ctx, c, components)
	if err != nil {
		return nil, errors.Join(err, endTurn(ctx))
	}
	v := &Visit{client: c, footprint: s.footprint, hosts: s.hosts, endTurn: endTurn}
	for _, manifests := range components {
		v.components = append(v.components, manifests.component)
		if own := s.footprint.of(manifests.component); own == nil || own.Kept {
			progress.Note(ctx, "component %s was kept by an earlier run, so it will stay", manifests.component)
		}
	}
	for _, object := range s.borrowed {
		progress.Note(ctx, "%s is not ours: it will be updated, and not removed", object)
	}
	whole, cancel := context.WithTimeout(context.WithoutCancel(ctx), diagnose.Allow(ctx, requestLimit))
	defer cancel()
	if err := v.footprint.write(whole, c); err != nil {
		return nil, errors.Join(err, endTurn(ctx))
	}
	return v, nil
}

// Namespaces returns those that runs have created for components, and those of the components' pods.
func (v *Visit) Namespaces() (created, used []string) {
	for _, object := range v.footprint.objects() {
		if object.groupKind() == namespaceKind {
			created = append(created, object.Name)
		}
	}
	return created, v.hosts
}

// Keep ends the visit and leaves its components installed.
func (v *Visit) Keep(ctx context.Context) error {
	var failures []error
	for _, own := range v.footprint {
		if slices.Contains(v.components, own.Component) {
			failures = append(failures, own.keep(ctx, v.client))
		}
	}
	_, err := removeSpecNamespaces(ctx, v.client)
	return errors.Join(errors.Join(failures...), err, v.footprint.write(ctx, v.client), v.endTurn(ctx))
}

// Leave ends the visit and removes what runs have added, but for what they kept unless alsoKept is
// set. It returns the components that it removed.
func (v *Visit) Leave(ctx context.Context, alsoKept bool, timeout time.Duration) (removed []string, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, timedOut(timeout))
	defer cancel()
	var going, staying footprint
	for _, own := range v.footprint {
		if own.Kept && !alsoKept {
			staying = append(staying, own)
		} else {
			going, removed = append(going, own), append(removed, own.Component)
		}
	}
	if err = going.withdraw(ctx, v.client, timeout); err == nil {
		err = staying.write(ctx, v.client)
	}
	if err != nil {
		err = fault.Machine("the cluster still has some of what was installed: %w", err).WithFix("Run e2e-runner down with the same --kubeconfig.")
	}
	return removed, errors.Join(err, v.endTurn(ctx))
}
