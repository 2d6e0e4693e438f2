package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/docker/go-units"

	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/proc"
)

const (
	// The kubelet's failCgroupV1 is on by default from 1.35, and it has run on cgroup v2 since 1.19.
	firstWithoutCgroupV1 = 35
	firstWithCgroupV2    = 19

	leastMemory, ampleMemory = 1 << 30, 4e9
	leastDisk, ampleDisk     = 1e9, 10e9

	// Kind's documentation calls these limits too low for many nodes.
	lowInotifyInstances, lowInotifyWatches = 128, 8192
)

// podmanVersion matches Podman's line, which starts with the name that it was called by. Docker's has a capital.
var podmanVersion = regexp.MustCompile(`^(?:podman|docker) version (\S+)$`)

// Program checks for the program through which Kind works on the engine. The engine may be nil.
func Program(ctx context.Context, docker *engine.Engine) Check {
	path, err := exec.LookPath("docker")
	if docker == nil && err != nil || docker != nil && docker.IsPodman() {
		path, err = exec.LookPath("podman")
	}
	switch {
	case err != nil && docker != nil && docker.IsPodman():
		return Check{"docker", Failed, "the engine is Podman, but the podman program is not on PATH", "Install Podman's command line, which Kind needs."}
	case err != nil:
		return Check{"docker", Failed, "the docker program is not on PATH", "Install Docker's command line, which Kind needs."}
	case docker == nil:
	case docker.IsPodman():
		if err := docker.CheckPodmanProgram(ctx); err != nil {
			return failure("docker", err, "Repair Podman until podman info works.")
		}
	default:
		printed, _ := proc.Output(proc.Command(ctx, "docker", "--version"))
		if version := podmanVersion.FindStringSubmatch(printed); version != nil {
			return Check{"docker", Failed, fmt.Sprintf("%s is Podman %s, but the engine at %s is Docker", path, version[1], docker.Host()),
				"Install Docker's own command line, or set DOCKER_HOST to Podman's socket."}
		}
	}
	return Check{Name: "docker", Status: OK, Detail: path}
}

// Cgroups checks the engine's cgroup version against each cluster's Kubernetes version.
func Cgroups(machine engine.Machine, clusters ...Cluster) Check {
	const useV2 = "Boot the engine's machine with systemd.unified_cgroup_hierarchy=1"
	if machine.CgroupV1 && machine.Rootless {
		return Check{"cgroups", Failed, "the engine is rootless and uses cgroup v1, on which Kind cannot run", useV2 + "."}
	}
	check := Check{Name: "cgroups", Status: OK, Detail: "cgroup v2"}
	if machine.CgroupV1 {
		check.Detail = fmt.Sprintf("cgroup v1, which works up to Kubernetes 1.%d", firstWithoutCgroupV1-1)
	}
	for _, cluster := range clusters {
		switch {
		case !machine.CgroupV1 && cluster.Minor > 0 && cluster.Minor < firstWithCgroupV2:
			return Check{"cgroups", Failed, fmt.Sprintf("the engine uses cgroup v2, on which Kubernetes 1.%d cannot run", cluster.Minor),
				fmt.Sprintf("Use --kubernetes 1.%d or later.", firstWithCgroupV2)}
		case !machine.CgroupV1 || cluster.SetsFailCgroupV1:
		case cluster.Minor >= firstWithoutCgroupV1:
			return Check{"cgroups", Failed, fmt.Sprintf("the engine uses cgroup v1, on which the kubelet of Kubernetes 1.%d refuses to start", cluster.Minor),
				fmt.Sprintf("%s, use --kubernetes 1.%d, or set the kubelet's failCgroupV1 to false in a Kind config.", useV2, firstWithoutCgroupV1-1)}
		case cluster.Minor == 0:
			check.Status, check.Fix = Warning, fmt.Sprintf("The node image's name does not show its Kubernetes version. If the version is later than that: %s.", useV2)
		}
	}
	return check
}

// Platform checks that docker would start the nodes for the engine's own architecture.
func Platform(arch string) Check {
	asked := os.Getenv("DOCKER_DEFAULT_PLATFORM")
	aliases := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}
	names := func(part string) bool { return part == arch || part == aliases[arch] }
	if asked == "" || asked == "linux" || slices.ContainsFunc(strings.Split(strings.ToLower(asked), "/"), names) {
		return Check{Name: "platform", Status: OK, Detail: "nodes and images are linux/" + arch}
	}
	return Check{"platform", Failed, fmt.Sprintf("DOCKER_DEFAULT_PLATFORM is %s, but Kind's nodes run only as linux/%s, the engine's own platform", asked, arch),
		"Unset it for this command: env -u DOCKER_DEFAULT_PLATFORM e2e-runner ..."}
}

// Address checks that we will reach each cluster's API server, which Kind publishes on the engine's machine.
func Address(host string, location engine.Location, clusters ...Cluster) Check {
	check := Check{Name: "address", Status: OK, Detail: "the engine publishes ports on this machine"}
	if !location.Remote {
		return check
	}
	check.Detail = "the engine is on another host, and a Kind config says where the API server listens"
	for _, cluster := range clusters {
		switch {
		case cluster.SetsAPIServer:
		case location.PrivateAddress != "" && !cluster.KeepsAPIServerOnLoopback:
			check.Detail = "the engine is on another host, and API servers will listen on its private address, " + location.PrivateAddress
		default:
			return Check{"address", Failed, fmt.Sprintf("the engine at %s is on another host, where a cluster's API server would listen only on loopback", host),
				"Run e2e-runner on that host, or there in a container with --network host. Or, in a Kind config, set " +
					"networking.apiServerAddress to an address of that host, or networking.apiServerPort to a port that you forward."}
		}
	}
	return check
}

// layers says how images will reach the nodes.
func layers(machine engine.Machine) Check {
	if machine.Rootless {
		return Check{"layers", Warning, "the engine is rootless, so nodes cannot share unpacked layers, and each gets a copy of every image",
			"For faster loads and less use of the disk, use a rootful engine."}
	}
	return Check{Name: "layers", Status: OK, Detail: "the engine is rootful, as nodes need to share unpacked layers"}
}

// Memory checks how much the engine's machine has in all.
func Memory(machine engine.Machine) Check {
	return graded("memory", machine.Memory, leastMemory, ampleMemory, "the engine's machine has %s of memory",
		"Give Docker at least 4 GB, or use --workers 0.")
}

// CacheDisk checks that the cache folder can be written, and has room.
func CacheDisk(dir string) Check {
	const elsewhere = "set E2E_CACHE_DIR to another folder."
	const writable = 2
	var disk syscall.Statfs_t
	err := os.MkdirAll(dir, 0o755)
	if err == nil {
		err = errors.Join(syscall.Access(dir, writable), syscall.Statfs(dir, &disk))
	}
	if err != nil {
		return failure("cache", fmt.Errorf("the cache folder %s cannot be written: %w", dir, err), "Fix its permissions, or "+elsewhere)
	}
	return graded("cache", int64(disk.Bavail*uint64(disk.Bsize)), leastDisk, ampleDisk, "the cache's disk has %s free",
		"Run e2e-runner prune --caches, or "+elsewhere)
}

func engineDisk(free int64) Check {
	return graded("disk", free, leastDisk, ampleDisk, "the engine's disk has %s free",
		"Run e2e-runner prune --all, remove what docker system df shows to be unused, or enlarge Docker's disk.")
}

func graded(name string, bytes, least, ample int64, detail, fix string) Check {
	check := Check{name, Warning, fmt.Sprintf(detail, units.HumanSizeWithPrecision(float64(bytes), 3)), fix}
	if bytes < least {
		check.Status = Failed
	} else if bytes >= ample {
		check.Status, check.Fix = OK, ""
	}
	return check
}

func inotify(instances, watches int64) Check {
	check := Check{Name: "inotify", Status: OK, Detail: fmt.Sprintf("%d instances and %d watches", instances, watches)}
	if instances <= lowInotifyInstances || watches <= lowInotifyWatches {
		check.Status, check.Detail = Warning, check.Detail+`; with several nodes, pods may fail with "too many open files"`
		check.Fix = fmt.Sprintf("On the engine's machine, run: sudo sysctl fs.inotify.max_user_instances=%d fs.inotify.max_user_watches=%d",
			max(instances, 512), max(watches, 524288))
	}
	return check
}

var (
	builderRuns    = regexp.MustCompile(`(?m)^Status:\s+running`)
	builderVersion = regexp.MustCompile(`(?mi)^BuildKit(?: version)?:\s+(\S+)`)
)

// buildKit asks the builder that builds use: the engine's own, which is named after the context.
func buildKit(ctx context.Context, docker *engine.Engine, needed bool) Check {
	if docker.IsPodman() {
		return Check{Name: "buildkit", Status: OK, Detail: "Podman has no BuildKit, so podman build takes Dockerfiles, and ignores their syntax line"}
	}
	described, err := proc.Output(proc.Command(ctx, "docker", "context", "show"))
	if err == nil {
		described, err = proc.Output(proc.Command(ctx, "docker", "buildx", "inspect", described))
	}
	if err == nil && !builderRuns.MatchString(described) {
		err = fmt.Errorf("the engine's builder does not run: %s", described)
	}
	if err != nil {
		check := failure("buildkit", fmt.Errorf("no Dockerfile can be built: %w", err), "")
		check.Fix = "Install Docker's buildx plugin, and check it with: docker buildx ls"
		if !needed {
			check.Status = Warning
		}
		return check
	}
	check := Check{Name: "buildkit", Status: OK, Detail: "buildx reaches the engine's BuildKit"}
	if version := builderVersion.FindStringSubmatch(described); version != nil {
		check.Detail += " " + version[1]
	}
	return check
}
