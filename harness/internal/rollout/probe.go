package rollout

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ci/trainyard/harness/internal/diagnose"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/rollout/poll"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/resource"
)

// injectionLag is how long after its pods are ready a controller may take to fill in a caBundle.
const injectionLag = 5 * time.Second

// unreachable matches failures on the way to a webhook, as opposed to inside it.
var unreachable = regexp.MustCompile(`dial tcp|no endpoints available|x509:|deadline exceeded`)

// prober finds out whether webhooks answer.
type prober struct {
	client *kube.Client
	// registrations are the objects that register the webhooks.
	registrations []resource.Ref
	probes        []*unstructured.Unstructured
	// timeouts counts the rounds that were cut short.
	timeouts int
	// gracePeriod is set when a webhook of ready pods is first found silent.
	gracePeriod time.Duration
}

// require gives the webhooks of ready pods a quarter of the time that was left. They need seconds.
func (p *prober) require(ctx context.Context) ([]poll.Blocker, error) {
	silent, err := p.check(ctx)
	if err != nil || len(silent) == 0 {
		return nil, err
	}
	return p.limit(ctx, silent), nil
}

// allowTime returns a check that fails no webhook, and stops waiting for them after the grace period.
// It stops sooner if one has no caBundle, which a controller would have written by then.
func (p *prober) allowTime() webhookCheck {
	var since time.Time
	return func(ctx context.Context) ([]poll.Blocker, error) {
		if since.IsZero() {
			since = time.Now()
		}
		allowed := diagnose.GracePeriod(ctx)
		if p.lacksCA(ctx) {
			allowed = diagnose.Allow(ctx, injectionLag)
		}
		if time.Since(since) > allowed {
			return nil, nil
		}
		silent, err := p.check(ctx)
		if errors.As(err, new(*fault.Error)) {
			return nil, nil
		}
		for i := range silent {
			silent[i].GracePeriod = 0
		}
		return silent, err
	}
}

func (p *prober) lacksCA(ctx context.Context) bool {
	return slices.ContainsFunc(p.registrations, func(registration resource.Ref) bool {
		live, err := registration.Get(ctx, p.client)
		return err == nil && slices.ContainsFunc(webhooksOf(live), func(h webhook) bool {
			return h.ClientConfig.Service != nil && len(bytes.TrimSpace(h.ClientConfig.CABundle)) == 0
		})
	})
}

func (p *prober) limit(ctx context.Context, silent []poll.Blocker) []poll.Blocker {
	if deadline, ok := ctx.Deadline(); ok && p.gracePeriod == 0 {
		p.gracePeriod = time.Until(deadline) / 4
	}
	for i, o := range silent {
		silent[i].Fix = "Check the webhook's Service, path and caBundle against what the controller serves."
		if o.GracePeriod == 0 {
			silent[i].GracePeriod = p.gracePeriod
			silent[i].Fix += " " + poll.SlowMachineFix
		}
	}
	return silent
}

// check sends the probes as dry runs, which take the same route as a real request. Then it calls
// each webhook that they did not prove.
func (p *prober) check(ctx context.Context) ([]poll.Blocker, error) {
	var hooks []webhook
	for _, registration := range p.registrations {
		live, err := registration.Get(ctx, p.client)
		if err != nil {
			return poll.Classify(ctx, registration, err)
		}
		hooks = append(hooks, webhooksOf(live)...)
	}
	for _, probe := range p.probes {
		probe = probe.DeepCopy()
		err := p.dryRun(ctx, probe)
		switch denied := poll.DeniedBy(err); {
		case err == nil, apierrors.IsAlreadyExists(err):
			kind := probe.GroupVersionKind()
			mapping, err := p.client.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
			if err != nil {
				return nil, err
			}
			hooks = slices.DeleteFunc(hooks, func(h webhook) bool { return h.guards(probe, mapping.Resource) })
		case denied != "":
			hooks = slices.DeleteFunc(hooks, func(h webhook) bool { return h.Name == denied })
		case errors.Is(err, context.DeadlineExceeded), apierrors.IsTimeout(err):
			return []poll.Blocker{{Subject: resource.RefTo(probe).String(), Status: "a dry-run request to probe the webhooks timed out"}}, nil
		default:
			blockers, err := poll.Classify(ctx, resource.RefTo(probe), err)
			if err != nil {
				err = fmt.Errorf("probing the webhooks: %w", err)
			}
			return blockers, err
		}
	}
	silent, err := poll.CheckEach(ctx, hooks, func(ctx context.Context, h webhook) ([]poll.Blocker, error) {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		return h.call(ctx, p.client), nil
	})
	if len(silent) > 0 || err != nil || len(p.probes) > 0 {
		return silent, err
	}
	return p.checkRoutes(ctx, hooks), nil
}

// checkRoutes stands in for probes where the config has none. The proxy goes straight to a pod,
// whereas a real request needs kube-proxy to have caught up, and a certificate that is trusted.
// A blank object tests that much, if it gets as far as a webhook.
func (p *prober) checkRoutes(ctx context.Context, hooks []webhook) []poll.Blocker {
	for _, hook := range hooks {
		for _, kind := range hook.kinds(p.client.RESTMapper()) {
			blank := &unstructured.Unstructured{}
			blank.SetGroupVersionKind(kind)
			if err := p.dryRun(ctx, blank); err != nil && unreachable.MatchString(err.Error()) {
				return []poll.Blocker{{Subject: "webhook " + hook.Name, Status: err.Error()}}
			}
		}
	}
	return nil
}

// dryRun gives up early at first, since a request that is routed to a pod that has gone hangs
// until the webhook's own timeout. It allows twice as long after each time that it gave up.
func (p *prober) dryRun(ctx context.Context, object *unstructured.Unstructured) error {
	if err := resource.ResolveNamespace(p.client, object); err != nil {
		return err
	}
	if object.GetName() == "" {
		object.SetName("trainyard-probe")
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second<<p.timeouts)
	defer cancel()
	err := p.client.Create(ctx, object.DeepCopy(), client.DryRunAll)
	if ctx.Err() != nil {
		p.timeouts++
	}
	return err
}
