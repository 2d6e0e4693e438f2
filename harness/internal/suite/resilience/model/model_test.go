package model

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/yaml"
)

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func flatten(t *testing.T, text string) Fields {
	t.Helper()
	object := &unstructured.Unstructured{}
	data, err := yaml.YAMLToJSON([]byte(text))
	if err == nil {
		err = object.UnmarshalJSON(data)
	}
	if err != nil {
		t.Fatal(err)
	}
	return Flatten(object)
}

func TestFlattenKeepsWhatAnObjectIs(t *testing.T) {
	equal(t, "fields", flatten(t, `
kind: Queue
metadata:
  generation: 3
  resourceVersion: "7"
  annotations: {deployment.kubernetes.io/revision: "2", example.com/a: b}
  finalizers: [example.com/f]
  ownerReferences: [{kind: Pool, name: p, uid: x}]
spec: {args: [b, a], ports: [{name: web, port: 80}]}
status:
  observedGeneration: 3
  members: [b, a]
  conditions: [{type: Ready, status: "True", reason: Created, message: hello}]
`), Fields{
		"metadata.annotations[example.com/a]": "b", "metadata.finalizers[example.com/f]": "set", "metadata.ownerReferences[Pool p]": "set",
		"spec.args[0]": "b", "spec.args[1]": "a", "spec.ports[web].name": "web", "spec.ports[web].port": "80",
		"status.observedGeneration": "current", "status.members[0]": "a", "status.members[1]": "b", "status.conditions[Ready]": "True",
	})
	one, other := flatten(t, "{kind: Secret, data: {key: b25l}}"), flatten(t, "{kind: Secret, data: {key: dHdv}}")
	if one.Mentions("b25l") || len(one.Changes(other)) != 1 {
		t.Errorf("a Secret's values must be hidden and still differ: %v, %v", one, other)
	}
}

// newRun returns a run in which all that may vary does: a Queue, a Job with a generated name, a Secret
// with a random one, and a ClusterRole that is named after the namespace.
func newRun() *Run {
	run := &Run{Namespace: "e2e-spec-" + rand.String(6), Nodes: []string{"node-a", "node-b"}}
	queue := Ref{Kind: "Queue", Namespace: run.Namespace, Name: "q"}
	job := Ref{Kind: "Job", Namespace: run.Namespace, Name: "q-" + rand.String(5), GenerateName: "q-"}
	secret := Ref{Kind: "Secret", Namespace: run.Namespace, Name: "q-key-" + rand.String(8)}
	role := Ref{Kind: "ClusterRole", Name: run.Namespace + "-q"}
	run.Writes = []Write{
		{Ref: job, Verb: Create}, {Ref: secret, Verb: Create}, {Ref: role, Verb: Create},
		{Ref: queue, Verb: Update, Subresource: "status", Changes: Fields{"status.phase": "Starting", "status.job": job.Name}},
		{Ref: queue, Verb: Update, Subresource: "status", Changes: Fields{"status.phase": "Ready"}},
		{Ref: queue, Verb: Update, Subresource: "status"},
		{Ref: role, Verb: Delete, Stage: Deleted},
	}
	run.Ends[Applied] = []Object{
		{Ref: queue, Role: Sample, Fields: Fields{
			"status.phase": "Ready", "status.job": job.Name, "status.uid": string(uuid.NewUUID()), "status.since": time.Now().Format(time.RFC3339Nano),
			"status.node": run.Nodes[rand.Intn(2)], "status.token": rand.String(9), "status.pods." + rand.String(9): "up",
		}},
		{Ref: job, Role: Child, Fields: Fields{"spec.target": "q." + run.Namespace, "status.active": "1"}},
		{Ref: secret, Role: Child, Fields: Fields{"metadata.ownerReferences[Queue q]": "set"}},
		{Ref: role, Role: Child, Fields: Fields{}},
		{Ref: Ref{Kind: "Pod", Namespace: run.Namespace, Name: rand.String(9)}},
	}
	return run
}

func learn(t *testing.T, ignore ...string) *Model {
	t.Helper()
	patterns, err := ParsePatterns(ignore)
	if err != nil {
		t.Fatal(err)
	}
	return Learn([]*Run{newRun(), newRun(), newRun()}, patterns)
}

func TestCompare(t *testing.T) {
	const queue, job, secret, role = 0, 1, 2, 3
	set := func(index int, path, value string) func(*Run, []Object) []Object {
		return func(_ *Run, o []Object) []Object {
			if o[index].Fields[path] = value; value == "" {
				delete(o[index].Fields, path)
			}
			return o
		}
	}
	again := func(index int) func(*Run, []Object) []Object {
		return func(_ *Run, o []Object) []Object {
			twin := o[index]
			twin.Name += "x"
			return append(o, twin)
		}
	}
	for name, test := range map[string]struct {
		stage  Stage
		ignore []string
		change func(*Run, []Object) []Object
		want   string
	}{
		"nothing but noise":            {change: func(_ *Run, o []Object) []Object { return o }},
		"a child's own status":         {change: set(job, "status.active", "0")},
		"a condition that has cleared": {change: set(queue, "status.conditions[Degraded]", "False")},
		"a condition that has not":     {change: set(queue, "status.conditions[Degraded]", "True"), want: "stuck-status: Queue q: status.conditions[Degraded] is True, not <unset>"},
		"a status that is behind":      {change: set(queue, "status.phase", "Starting"), want: "stuck-status: Queue q: status.phase is Starting, not Ready"},
		"an ignored field":             {change: set(queue, "status.phase", "Starting"), ignore: []string{"Queue/q* status"}},
		"a random value never written": {change: set(queue, "status.token", ""), want: "stuck-status: Queue q: status.token is <unset>, not set"},
		"an owner that is lost":        {change: set(secret, "metadata.ownerReferences[Queue q]", ""), want: "changed: Secret q-key-*: metadata.ownerReferences[Queue q] is <unset>, not set"},
		"a second generated name":      {change: again(job), want: "doubled: Job q-* is duplicated: there are 2, not 1"},
		"a second random name":         {change: again(secret), want: "doubled: Secret q-key-* is duplicated: there are 2, not 1"},
		"an ignored child":             {change: again(job), ignore: []string{"Job"}},
		"a status that names the child before": {
			change: func(_ *Run, o []Object) []Object { o[job].Name = "q-other"; return o },
			want:   "stuck-status: Queue q: status.job is q-* (gone), not q-*",
		},
		"a missing child": {change: func(_ *Run, o []Object) []Object { return o[:role] }, want: "missing: ClusterRole <namespace>-q is missing"},
		"a child that stays": {
			stage: Deleted, change: func(_ *Run, o []Object) []Object { return o[role:] },
			want: "left-behind: ClusterRole <namespace>-q is left behind after the sample is deleted; it has no owner reference",
		},
		"a finalizer that stays": {stage: Deleted, want: "finalizer: Queue q is never deleted: the finalizer f stays", change: func(_ *Run, o []Object) []Object {
			o[queue].Fields = Fields{deletionPath: "set", "metadata.finalizers[f]": "set"}
			return o
		}},
	} {
		t.Run(name, func(t *testing.T) {
			run := newRun()
			var got []string
			for _, finding := range learn(t, test.ignore...).Compare(run, test.stage, test.change(run, run.Ends[Applied])) {
				if !finding.Follows {
					got = append(got, fmt.Sprintf("%s: %s", finding.Assertion, finding.Text))
				}
			}
			equal(t, "findings", strings.Join(got, "\n"), test.want)
		})
	}
}

func TestRunsThatEndDifferentlyAreUnsettled(t *testing.T) {
	equal(t, "runs with only noise", learn(t).Unsettled, nil)
	odd := newRun()
	odd.Ends[Applied][0].Fields["status.phase"] = "Failed"
	odd.Ends[Applied] = odd.Ends[Applied][:3]
	equal(t, "an odd run", Learn([]*Run{newRun(), odd, newRun()}, nil).Unsettled,
		[]string{"ClusterRole <namespace>-q: one run ends with 0, and another with 1", "Queue q: status.phase ends as Failed or Ready"})
}

func TestPointsAreFoundAgainWhenWritesMerge(t *testing.T) {
	m := learn(t)
	points, _ := m.Points()
	equal(t, "points", fmt.Sprint(points), "[create Job q-* create Secret q-key-* create ClusterRole <namespace>-q "+
		"update Queue q status.job=q-* update Queue q status.phase=Ready delete ClusterRole <namespace>-q on deletion]")
	equal(t, "children", m.Children(nil), []string{"ClusterRole <namespace>-q", "Job q-*", "Secret q-key-*"})

	run := newRun()
	run.Writes[3].Changes["status.phase"], run.Writes = "Ready", run.Writes[:4]
	for i, point := range points {
		equal(t, "the merged write is at "+point.String(), m.IsAt(run, point), i == 3 || i == 4)
	}
}

func TestOfManyAlikeChildrenThreeAreDisturbed(t *testing.T) {
	run := &Run{Namespace: "ns"}
	for range 9 {
		run.Writes = append(run.Writes, Write{Verb: Create, Ref: Ref{Kind: "Pod", Namespace: "ns", Name: "p-" + rand.String(5), GenerateName: "p-"}})
	}
	points, _ := Learn([]*Run{run}, nil).Points()
	equal(t, "points", fmt.Sprint(points), "[create Pod p-* create Pod p-* #2 create Pod p-* #9]")
	m := Learn([]*Run{run}, nil)
	retried := &Run{Namespace: "ns", Writes: []Write{run.Writes[0], run.Writes[1]}}
	retried.Writes[0].Refused = true
	equal(t, "the retry of the first is the first", m.IsAt(retried, points[0]), true)
}

func TestSharedObjectsKeepRunsApart(t *testing.T) {
	run := newRun()
	run.UIDs = []string{"a-uid"}
	run.Writes = append(run.Writes, Write{Ref: Ref{Kind: "PersistentVolume", Name: "pv-a-uid"}})
	equal(t, "with names of its own", run.Shared(), "")
	run.Writes = append(run.Writes, Write{Ref: Ref{Kind: "ConfigMap", Namespace: "system", Name: "index"}})
	equal(t, "with a fixed name", run.Shared(), "ConfigMap system/index")
}

func TestOnlyTheEndOfAJobIsFinished(t *testing.T) {
	for field, want := range map[string]bool{
		"status.phase=Succeeded": true, "status.conditions[Complete]=True": true, "status.phase=Ready": false, "status.conditions[Failed]=False": false,
	} {
		path, value, _ := strings.Cut(field, "=")
		equal(t, field, (&Run{Ends: [2][]Object{{{Role: Sample, Fields: Fields{path: value}}}}}).HasFinished(), want)
	}
}

func TestOnlyTimesDiffer(t *testing.T) {
	status := func(version, since, phase string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"resourceVersion": version}, "status": map[string]any{"since": since, "phase": phase}}}
	}
	before := status("1", "2026-01-01T00:00:00Z", "Ready")
	equal(t, "nothing", OnlyTimesDiffer(before, status("2", "2026-01-01T00:00:00Z", "Ready")), false)
	equal(t, "a time", OnlyTimesDiffer(before, status("2", "2026-01-01T00:00:09Z", "Ready")), true)
	equal(t, "more", OnlyTimesDiffer(before, status("2", "2026-01-01T00:00:09Z", "Failed")), false)
}

func TestHotLoops(t *testing.T) {
	const window = 10 * time.Second
	ignore, _ := ParsePatterns([]string{"Queue status.heartbeat"})
	for name, test := range map[string]struct {
		first, factor time.Duration
		write         Write
		want          bool
	}{
		"each second":         {first: time.Second, factor: 1, want: true},
		"each five seconds":   {first: 5 * time.Second, factor: 1},
		"a retry's back-off":  {first: 5 * time.Millisecond, factor: 2},
		"refused writes":      {first: time.Second, factor: 1, write: Write{Refused: true}},
		"an ignored field":    {first: time.Second, factor: 1, write: Write{Changes: Fields{"status.heartbeat": "1"}}},
		"that and other ones": {first: time.Second, factor: 1, write: Write{Changes: Fields{"status.heartbeat": "1", "status.count": "1"}}, want: true},
	} {
		run, now := &Run{}, time.Now()
		for age, delay := window-1, test.first; age > 0; age, delay = age-delay, delay*test.factor {
			test.write.Kind, test.write.At = "Queue", now.Add(-age)
			run.Writes = append(run.Writes, test.write)
		}
		equal(t, name, len(FindHotLoop(run, ignore, now, window)) > 0, test.want)
	}
}

func TestTimesAndCountersAreNoProgress(t *testing.T) {
	var progress Progress
	observe := func(fields Fields) bool {
		return progress.Observe([]Object{{Ref: Ref{Kind: "Queue"}, Fields: fields}}, nil)
	}
	equal(t, "a new object", observe(Fields{"at": "2026-01-01T00:00:00Z"}), true)
	equal(t, "a new time", observe(Fields{"at": "2026-01-01T00:00:01.5Z"}), false)
	for i := range 2 * mostChanges {
		equal(t, fmt.Sprint("count ", i), observe(Fields{"count": fmt.Sprint(i)}), i < mostChanges)
	}
	equal(t, "a deletion", progress.Observe(nil, nil), true)
}

func TestPatternsNeedAKind(t *testing.T) {
	for _, item := range []string{"status.phase", "job", "Job/", ""} {
		if _, err := ParsePatterns([]string{item}); err == nil {
			t.Errorf("%q is taken", item)
		}
	}
}

func TestEachOfSeveralAlikeChildrenIsCompared(t *testing.T) {
	withRoles := func(roles ...string) *Run {
		run := &Run{Namespace: "ns"}
		for _, role := range roles {
			pod := Object{Ref: Ref{Kind: "Pod", Namespace: "ns", Name: "p-" + rand.String(5), GenerateName: "p-"}, Role: Child, Fields: Fields{}}
			if role != "" {
				pod.Fields["metadata.labels.role"] = role
			}
			run.Ends[Applied] = append(run.Ends[Applied], pod)
		}
		return run
	}
	m := Learn([]*Run{withRoles("lead", "spare", "spare"), withRoles("spare", "lead", "spare")}, nil)
	for roles, want := range map[string]int{"spare,spare,lead": 0, "lead,spare,": 1, "lead,lead,spare": 1} {
		run := withRoles(strings.Split(roles, ",")...)
		equal(t, "findings for "+roles, len(m.Compare(run, Applied, run.Ends[Applied])), want)
	}
}

func TestAConditionThatIsAtMostFalseMustNotStayTrue(t *testing.T) {
	degraded := func(status string) *Run {
		run := newRun()
		run.Ends[Applied][0].Fields["status.conditions[Degraded]"] = status
		return run
	}
	m := Learn([]*Run{newRun(), degraded("False"), newRun()}, nil)
	for status, want := range map[string]int{"False": 0, "True": 1} {
		run := degraded(status)
		equal(t, "findings for "+status, len(m.Compare(run, Applied, run.Ends[Applied])), want)
	}
}

func TestAValueIsNotCutWithinASecret(t *testing.T) {
	const password = "0123456789abcdefghijklmnopqrstuvwxyz"
	for length := range 300 {
		got := short("dsn " + strings.Repeat("x", length) + password + "@db timeout=3")
		if strings.Contains(got, password[:4]) && !strings.Contains(got, password) || len(got) > 200 {
			t.Fatalf("%q is too long, or has a part that cannot be masked", got)
		}
	}
}
