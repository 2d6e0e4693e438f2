package install

import (
	"bytes"
	"context"
	"fmt"

	"github.com/Masterminds/semver/v3"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ci/trainyard/harness/testenv"
	"github.com/trainyard-ci/trainyard/suites/internal/jobs"
)

// releaseFile is what the job that spans an upgrade waits for. The job lingers after it, since its
// end would kill the command that made the file.
const releaseFile = "/tmp/released"

// earlierSpecs upgrades a release's own manifests and controller to the code under test.
func earlierSpecs(s *scenario) {
	BeforeEach(func() {
		if testenv.EarlierRelease() == "" {
			Skip("it needs --upgrade-from VERSION")
		}
	})
	Context("an upgrade", func() {
		u := &upgrade{scenario: s, to: s.plain(trainerComponent)}
		BeforeAll(func(ctx SpecContext) {
			s.begin(ctx)
			for _, component := range []string{trainerComponent, runtimesComponent} {
				earlier := s.plain(component)
				earlier.Earlier = true
				s.cluster.Install(ctx, earlier)
			}
			u.perform(ctx)
		})
		u.specs()
	})
}

// upgrade is one upgrade of Trainer with a TrainJob running, and what was seen of it.
type upgrade struct {
	*scenario
	to testenv.Install
	// chartHasRuntimes says that the upgrade brings the runtimes, so their overlay does not follow it.
	chartHasRuntimes bool

	namespace *testenv.Namespace
	job       *jobs.Job
	pod       *corev1.Pod
	watches   []*watch
	// refusal is why the plain upgrade failed, so that it had to be forced.
	refusal                       error
	runtimesBefore, runtimesAfter map[string]types.UID
}

// perform upgrades as a user would: plainly and, if that is refused, by force.
func (u *upgrade) perform(ctx context.Context) {
	By("starting a TrainJob")
	u.namespace = u.newNamespace(ctx)
	u.job = jobs.TrainJob.Prepare(ctx, u.namespace, template("spanning", "sh", "-c", "until [ -e "+releaseFile+" ]; do sleep 0.2; done; sleep 1"))
	u.job.WaitForRuntime(ctx)
	u.namespace.Create(ctx, u.job.Object)
	u.job.WaitFor(ctx, "run", func() bool { return len(jobs.InPhase(u.namespace.Pods(ctx), corev1.PodRunning)) == 1 })
	u.pod, u.runtimesBefore = &jobs.InPhase(u.namespace.Pods(ctx), corev1.PodRunning)[0], u.runtimes(ctx)

	api := u.cluster.Client.Resources().GetControllerRuntimeClient()
	for _, kind := range []*jobs.Kind{jobs.TrainJob, jobs.JobSet} {
		probe := kind.Prepare(ctx, u.namespace, template("probe", "true")).Object
		w := startWatch(kind.Name, func(ctx context.Context) error { return api.Create(ctx, probe.DeepCopy(), client.DryRunAll) })
		DeferCleanup(w.stop)
		u.watches = append(u.watches, w)
	}

	By("upgrading")
	if u.refusal = u.cluster.TryInstall(ctx, u.to); u.refusal != nil {
		By("upgrading by force, after: " + u.refusal.Error())
		forced := u.to
		forced.Force = true
		u.cluster.Install(ctx, forced)
	}
	u.runtimesAfter = u.runtimes(ctx)
	if !u.chartHasRuntimes {
		u.cluster.Install(ctx, u.plain(runtimesComponent))
	}
}

func (u *upgrade) specs() {
	u.survivalSpec()
	It("needs no force", func() {
		// Each known cause has its own assertion, so that its gap excuses no other refusal.
		for _, known := range knownRefusals(testenv.EarlierRelease()) {
			testenv.Assertion(known.assertion, func() { Expect(fmt.Sprint(u.refusal)).NotTo(MatchRegexp(known.pattern)) })
		}
		Expect(u.refusal).To(Succeed())
	})
}

func (u *upgrade) survivalSpec() {
	It("lets a running TrainJob finish, keeps the runtimes, and leaves the webhooks answering", func(ctx SpecContext) {
		Expect(u.runtimesBefore).NotTo(BeEmpty())
		for name, uid := range u.runtimesBefore {
			Expect(u.runtimesAfter).To(HaveKeyWithValue(name, uid), "runtime %s did not survive", name)
		}

		By("letting the job end")
		uid := u.pod.UID
		Expect(u.cluster.Get(ctx, u.pod) && u.pod.UID == uid).To(BeTrue(), u.job.Explain("lost its pod"))
		Expect(u.pod.Status.ContainerStatuses).To(HaveEach(HaveField("RestartCount", BeZero())))
		var output bytes.Buffer
		err := u.cluster.Client.Resources().ExecInPod(ctx, u.pod.Namespace, u.pod.Name, u.pod.Spec.Containers[0].Name,
			[]string{"touch", releaseFile}, &output, &bytes.Buffer{})
		Expect(err).NotTo(HaveOccurred())
		u.job.WaitForEnd(ctx)
		u.job.ExpectSuccess()

		if u.refusal != nil {
			testenv.Note("The upgrade had to be forced.")
		}
		for _, w := range u.watches {
			Eventually(ctx, w.latest).Should(Succeed(), "the webhooks of %s do not answer", w.kind)
			w.stop()
			testenv.Note("%s", w)
		}
		expectToRun(ctx, u.namespace, jobs.TrainJob)
	})
}

// knownRefusal matches errors that have one cause and no other. Helm joins several with &&.
type knownRefusal struct{ assertion, pattern string }

// knownRefusals returns those that an upgrade from a release may meet.
func knownRefusals(earlier string) []knownRefusal {
	known := []knownRefusal{
		{adoptsCRDs, `CustomResourceDefinition "[a-z]+\.trainer\.kubeflow\.org" .* invalid ownership metadata`},
		{keepsCertificate, `^[^&]*conflict occurred while applying object \S+/jobset-webhook-server-cert [^&]*$`},
	}
	if version, err := semver.NewVersion(earlier); err == nil && version.Major() == 2 && version.Minor() < 2 {
		known = append(known, knownRefusal{keepsSelector, `Deployment\.apps "jobset-controller-manager" is invalid: spec\.selector: .* field is immutable`})
	}
	return known
}
