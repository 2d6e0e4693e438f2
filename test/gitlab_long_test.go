//go:build long && linux

package test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// dindCertificates makes what the entrypoint of docker:dind does, in the same places.
const dindCertificates = `cd /certs
new() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 1 "$@" 2>/dev/null; }
new -subj /CN=ca -keyout ca.key -out ca.pem
for side in server client; do
  mkdir -p $side
  cp ca.pem $side/
  new -subj /CN=$side -CA ca.pem -CAkey ca.key -keyout $side/key.pem -out $side/cert.pem \
    -addext subjectAltName=DNS:docker -addext extendedKeyUsage=${side}Auth
done`

// The job and its service are two containers on one network, as GitLab's Docker executor starts them.
// Both are Debian's, so the job's tools are there already, and only its last command runs.
func TestTheGitLabJobOfTheGuide(t *testing.T) {
	needsEngine(t)
	var pipeline struct {
		E2E struct {
			Variables map[string]string
			Script    []string
			Artifacts struct{ Reports struct{ JUnit string } }
		}
	}
	block := regexp.MustCompile("(?s)## GitLab CI\n.*?```yaml\n(.*?)```").FindStringSubmatch(readFile(t, "../docs/guides/ci.md"))
	if block == nil || yaml.Unmarshal([]byte(block[1]), &pipeline) != nil {
		t.Fatalf("the guide has no GitLab job: %q", block)
	}
	network, example := "--network="+isolatedNetwork(t), newExample(t)
	service := startMachine(t, "docker", network, "--network-alias=docker", "--privileged", "--volume=/var/lib/docker", "--volume=/certs/client")
	service.sh(t, dindCertificates)
	service.serve(t, "dockerd --host=unix:///var/run/docker.sock --host=tcp://0.0.0.0:2376 --tlsverify "+
		"--tlscacert=/certs/server/ca.pem --tlscert=/certs/server/cert.pem --tlskey=/certs/server/key.pem", "docker version")

	certificates := shell(t, ".", "docker", "inspect", `--format={{range .Mounts}}{{if eq .Destination "/certs/client"}}{{.Name}}{{end}}{{end}}`, service.id)
	flags := append(withRunner(t, example), network, "--volume="+certificates+":/certs/client:ro", "--env=CI=true")
	for name, value := range pipeline.E2E.Variables {
		flags = append(flags, "--env="+name+"="+value)
	}
	job := startMachine(t, "docker", flags...)
	buildWorkloadFromADockerfile(t, example)
	example.edit(t, "e2e.yaml", "workers: 0", "workers: 1")
	job.sh(t, "e2e-runner node-image")
	job.start(t, "e2e-runner doctor").wait(0).says("API servers will listen on its private address")

	run := job.start(t, pipeline.E2E.Script[len(pipeline.E2E.Script)-1]).wait(0)
	t.Log(run.output())
	run.says("PASSED: 6 passed")
	equal(t, "the JUnit report has specs", strings.Contains(readFile(t, filepath.Join(example.dir, pipeline.E2E.Artifacts.Reports.JUnit)), "<testcase"), true)
	equal(t, "containers left", service.sh(t, "docker ps --all --quiet"), "")
}
