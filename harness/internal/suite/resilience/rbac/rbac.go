// Package rbac finds the permissions that service accounts have and do not use.
//
// Admission sees no reads, and an audit log takes a restart of the API server. But the server counts
// the requests of each FlowSchema, so each permission gets one.
package rbac

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	flowv1 "k8s.io/api/flowcontrol/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
)

// mostPermissions limits the FlowSchemas, each of which the API server tries on every request.
const mostPermissions = 1000

var (
	// requestVerbs leaves out such as bind and escalate, which no request has.
	requestVerbs = sets.New("*", "get", "list", "watch", "create", "update", "patch", "delete", "deletecollection")
	// uncounted matches the subresources that flow control passes over, or that only admission asks for.
	uncounted = regexp.MustCompile(`^\*/|/(finalizers|log|exec|attach|portforward|proxy)$`)
	counter   = regexp.MustCompile(`(?m)^apiserver_flowcontrol_dispatched_requests_total\{flow_schema="([^"]+)".*\} (\S+)$`)
)

// permission is one verb on one resource. Each part may be "*".
type permission struct {
	account               types.NamespacedName
	group, resource, verb string
}

func (p permission) schemaName() string {
	return fmt.Sprintf("trainyard-resilience-%.8x", sha256.Sum256(fmt.Append(nil, p)))
}

func (p permission) covers(other permission) bool {
	matches := func(own, others string) bool { return own == "*" || own == others }
	// An informer needs both, whichever of them its client happens to send.
	informs := func(verb string) bool { return verb == "list" || verb == "watch" }
	return p.account == other.account && matches(p.group, other.group) && matches(p.resource, other.resource) &&
		(matches(p.verb, other.verb) || informs(p.verb) && informs(other.verb))
}

// Usage follows the use of some accounts' permissions.
type Usage struct {
	client *kube.Client
	// roles names those that grant each permission.
	roles  map[permission]sets.Set[string]
	before map[string]string
}

// Watch starts to count. What it makes has the label, by which Stop removes it, even after an error.
func Watch(ctx context.Context, c *kube.Client, accounts []types.NamespacedName, label, value string) (*Usage, error) {
	u := &Usage{client: c, roles: map[permission]sets.Set[string]{}}
	err := u.readRoles(ctx, accounts)
	if err == nil && len(u.roles) > mostPermissions {
		err = fmt.Errorf("the roles grant %d permissions, and at most %d can be tracked", len(u.roles), mostPermissions)
	}
	if err == nil {
		err = Stop(ctx, c, label)
	}
	if err == nil {
		u.before, err = u.counts(ctx)
	}
	if err != nil {
		return nil, err
	}
	var group errgroup.Group
	group.SetLimit(8)
	for p := range u.roles {
		group.Go(func() error { return c.Create(ctx, p.flowSchema(map[string]string{label: value})) })
	}
	return u, group.Wait()
}

// Stop removes what Watch has made.
func Stop(ctx context.Context, c *kube.Client, label string) error {
	return c.DeleteAllOf(ctx, &flowv1.FlowSchema{}, client.HasLabels{label})
}

func (u *Usage) readRoles(ctx context.Context, accounts []types.NamespacedName) error {
	var bindings rbacv1.RoleBindingList
	var wide rbacv1.ClusterRoleBindingList
	for _, list := range []client.ObjectList{&bindings, &wide} {
		if err := u.client.List(ctx, list); err != nil {
			return err
		}
	}
	for _, binding := range wide.Items {
		bindings.Items = append(bindings.Items, rbacv1.RoleBinding{Subjects: binding.Subjects, RoleRef: binding.RoleRef})
	}
	for _, binding := range bindings.Items {
		for _, subject := range binding.Subjects {
			account := types.NamespacedName{Namespace: subject.Namespace, Name: subject.Name}
			if account.Namespace == "" {
				account.Namespace = binding.Namespace
			}
			if subject.Kind != rbacv1.ServiceAccountKind || !slices.Contains(accounts, account) {
				continue
			}
			rules, err := u.rulesOf(ctx, binding)
			if client.IgnoreNotFound(err) != nil {
				return err
			}
			for _, rule := range rules {
				u.add(account, binding.RoleRef.Kind+" "+binding.RoleRef.Name, rule)
			}
		}
	}
	return nil
}

func (u *Usage) rulesOf(ctx context.Context, binding rbacv1.RoleBinding) ([]rbacv1.PolicyRule, error) {
	if binding.RoleRef.Kind == "Role" {
		var role rbacv1.Role
		err := u.client.Get(ctx, client.ObjectKey{Namespace: binding.Namespace, Name: binding.RoleRef.Name}, &role)
		return role.Rules, err
	}
	var role rbacv1.ClusterRole
	err := u.client.Get(ctx, client.ObjectKey{Name: binding.RoleRef.Name}, &role)
	return role.Rules, err
}

func (u *Usage) add(account types.NamespacedName, role string, rule rbacv1.PolicyRule) {
	for _, group := range rule.APIGroups {
		for _, resource := range rule.Resources {
			for _, verb := range rule.Verbs {
				if p := (permission{account, group, resource, verb}); requestVerbs.Has(verb) && !uncounted.MatchString(resource) {
					u.roles[p] = u.roles[p].Union(sets.New(role))
				}
			}
		}
	}
}

// flowSchema gives the requests the priority that a service account's have anyway.
func (p permission) flowSchema(labels map[string]string) *flowv1.FlowSchema {
	return &flowv1.FlowSchema{
		ObjectMeta: metav1.ObjectMeta{Name: p.schemaName(), Labels: labels},
		Spec: flowv1.FlowSchemaSpec{
			PriorityLevelConfiguration: flowv1.PriorityLevelConfigurationReference{Name: "workload-low"},
			DistinguisherMethod:        &flowv1.FlowDistinguisherMethod{Type: flowv1.FlowDistinguisherMethodByUserType},
			// The narrowest that matches gets the request.
			MatchingPrecedence: int32(10 + strings.Count(p.group+p.resource+p.verb, "*")),
			Rules: []flowv1.PolicyRulesWithSubjects{{
				Subjects: []flowv1.Subject{{Kind: flowv1.SubjectKindServiceAccount, ServiceAccount: &flowv1.ServiceAccountSubject{Namespace: p.account.Namespace, Name: p.account.Name}}},
				ResourceRules: []flowv1.ResourcePolicyRule{{
					Verbs: []string{p.verb}, APIGroups: []string{p.group}, Resources: []string{p.resource}, ClusterScope: true, Namespaces: []string{"*"},
				}},
			}},
		},
	}
}

// counts returns each FlowSchema's, which outlives the FlowSchema.
func (u *Usage) counts(ctx context.Context) (map[string]string, error) {
	metrics, err := u.client.Typed.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	counts := map[string]string{}
	for _, found := range counter.FindAllSubmatch(metrics, -1) {
		counts[string(found[1])] += string(found[2]) + " "
	}
	return counts, err
}

// Unused returns a line for each resource of a role that has verbs which no request has used.
// created are resources of which objects were made: an apply needs create, and is counted as a patch.
func (u *Usage) Unused(ctx context.Context, created sets.Set[schema.GroupResource]) ([]string, error) {
	now, err := u.counts(ctx)
	if err != nil {
		return nil, err
	}
	var used []permission
	for p := range u.roles {
		if now[p.schemaName()] != u.before[p.schemaName()] || p.verb == "create" && created.Has(schema.GroupResource{Group: p.group, Resource: p.resource}) {
			used = append(used, p)
		}
	}
	if len(used) == 0 {
		return nil, fmt.Errorf("the API server has counted no request of the controller")
	}
	verbs := map[string]sets.Set[string]{}
	for p, roles := range u.roles {
		if slices.ContainsFunc(used, p.covers) {
			continue
		}
		resource, subresource, _ := strings.Cut(p.resource, "/")
		name := strings.TrimSuffix(schema.GroupResource{Group: p.group, Resource: resource}.String()+"/"+subresource, "/")
		for role := range roles {
			verbs[role+": "+name] = verbs[role+": "+name].Union(sets.New(p.verb))
		}
	}
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(verbs)) {
		lines = append(lines, key+": "+strings.Join(sets.List(verbs[key]), ", "))
	}
	return lines, nil
}
