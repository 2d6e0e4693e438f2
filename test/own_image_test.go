package test

import (
	"path/filepath"
	"testing"
)

// The stand-in has the layout of a release-1.9 checkout. Its config keeps the profile's image and
// variable, and replaces what would need the internet: the base, the operator and pytest.
const standInConfig = `version: 1
extends: training-operator
clusters: {main: {workers: 0}}
images:
  jax-mnist:
    dockerfile: {bases: {"python:3.13": tiny-base}}
    offline: null
suites:
  upstream:
    images: [jax-mnist]
    components: []
    command: {dir: null, env: {PYTHONPATH: null}, run: [sh, run-pod.sh]}
`

const runPod = `kubectl() { docker exec "$NODE" kubectl --kubeconfig=/etc/kubernetes/admin.conf "$@"; }
pod=mnist-$$
trap 'kubectl delete pod "$pod" --now' EXIT
kubectl run "$pod" --restart=Never --image-pull-policy=Never --image="${USE_IMAGE:-$JAX_JOB_IMAGE}"
kubectl wait pod "$pod" --for=jsonpath='{.status.containerStatuses[0].state.terminated}' --timeout=2m
test "$(kubectl get pod "$pod" -o jsonpath='{.status.containerStatuses[0].state.terminated.exitCode}')" = 0
`

func testOwnImage(t *testing.T, example checkout, cluster string) {
	const script = "examples/jax/jax-dist-spmd-mnist/train.sh"
	standIn := checkout{example.with("NODE=" + cluster + "-control-plane")}
	standIn.dir = t.TempDir()
	for file, content := range map[string]string{
		"go.mod":     "module github.com/kubeflow/training-operator\n",
		"e2e.yaml":   standInConfig,
		"run-pod.sh": runPod,
		script:       "exit 0\n",
		filepath.Join(script, "../Dockerfile"): `FROM python:3.13
COPY train.sh /
ENTRYPOINT ["sh", "/train.sh"]
`,
	} {
		writeFile(t, filepath.Join(standIn.dir, file), content)
	}

	_, report := standIn.reported(t, 0, "test", "upstream")
	built := report.image("jax-mnist")
	equal(t, "the image was seen running", built.VerifiedRunning, true)

	const published = "docker.io/kubeflow/jaxjob-dist-spmd-mnist:latest"
	shell(t, ".", "docker", "exec", cluster+"-control-plane", "ctr", "-n", "k8s.io", "images", "tag", built.Reference, published)
	run, report := standIn.with("USE_IMAGE="+published).reported(t, 1, "test", "upstream")
	run.says("uses the published " + published)
	equal(t, "specs that fail with a published copy", report.specsIn("failed"), []string{"pods run the images under test"})

	standIn.edit(t, script, "exit 0", "exit 1")
	_, report = standIn.reported(t, 1, "test", "upstream")
	equal(t, "specs that fail with a broken image", len(report.specsIn("failed")), 1)
	equal(t, "the broken image was seen running", report.image("jax-mnist").VerifiedRunning, true)
}
