package diagnose

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/procfs"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// workingCores is the least processor use that counts as work. PyTorch uses 0.035 to poll for its peers.
	workingCores = 0.1
	// starvedCores takes its place while this machine, which Kind's nodes share, has no time to spare.
	starvedCores = 0.03
	// growingBytes is the least growth of memory that counts as work, as when a slow disk is being read.
	growingBytes = 1 << 20
	// A node that uses saturated of its processors may be starving a container that has work to do.
	saturated = 0.8
	// shortestInterval keeps one wake-up between two close measurements from looking like work.
	shortestInterval = 2 * time.Second
)

// statsSummary is the part of the kubelet's /stats/summary that is read here.
type statsSummary struct {
	Node measurement
	Pods []struct {
		PodRef struct{ UID types.UID }
		measurement
		Containers []struct {
			Name string
			measurement
		}
	}
}

type measurement struct {
	CPU struct {
		Time                                 time.Time
		UsageNanoCores, UsageCoreNanoSeconds int64
	}
	Memory struct{ UsageBytes int64 }
}

// usage follows the processor time and memory of pods and of their containers. The kubelet measures each
// only every 10 to 20 seconds, and at times of its own, so whichever is measured first is used.
type usage struct {
	// counters are by the pod's UID, followed for a container by "/" and its name.
	counters map[string]*counter
	// worked is when one of them last did.
	worked time.Time
	// host is what readHost returned at this check.
	host     hostTimes
	readHost func() hostTimes
}

// hostTimes are the seconds that this machine's processors have spent. They are zero where that is unknown.
type hostTimes struct{ busy, idle float64 }

func readHostTimes() hostTimes {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return hostTimes{}
	}
	stat, _ := proc.Stat()
	cpu := stat.CPUTotal
	return hostTimes{busy: cpu.User + cpu.Nice + cpu.System + cpu.IRQ + cpu.SoftIRQ + cpu.Steal + cpu.Iowait, idle: cpu.Idle}
}

func (h hostTimes) saturatedSince(earlier hostTimes) bool {
	busy, idle := h.busy-earlier.busy, h.idle-earlier.idle
	return busy >= saturated*(busy+idle)
}

type counter struct {
	last measurement
	host hostTimes
	peak int64
	// idleAt is when the last measurement was taken, if it showed no work since the one before.
	idleAt time.Time
}

func (p *Progress) noteUsage(ctx context.Context, s Scope, running []container, nodes []corev1.Node) error {
	p.usage.host = p.usage.readHost()
	for _, node := range nodes {
		local := slices.DeleteFunc(slices.Clone(running), func(c container) bool { return c.pod.Spec.NodeName != node.Name })
		if len(local) == 0 {
			continue
		}
		text, err := s.Client.Typed.CoreV1().RESTClient().Get().Resource("nodes").Name(node.Name).SubResource("proxy").
			Suffix("stats", "summary").Param("only_cpu_and_memory", "true").DoRaw(ctx)
		var stats statsSummary
		if err == nil {
			err = json.Unmarshal(text, &stats)
		}
		if err != nil {
			return fmt.Errorf("read the stats of node %s: %w", node.Name, err)
		}
		if cores := node.Status.Capacity.Cpu().AsApproximateFloat64(); float64(stats.Node.CPU.UsageNanoCores)/1e9 > saturated*cores {
			p.changed = time.Now()
		}
		for _, pod := range stats.Pods {
			own := slices.DeleteFunc(slices.Clone(local), func(c container) bool { return c.pod.UID != pod.PodRef.UID })
			if len(own) == 0 {
				continue
			}
			threshold := workingCores
			for _, c := range own {
				if limit, limited := c.spec().Resources.Limits[corev1.ResourceCPU]; limited {
					threshold = min(threshold, limit.AsApproximateFloat64()/2)
				}
			}
			p.noteMeasurement(string(pod.PodRef.UID), pod.measurement, threshold)
			for _, c := range pod.Containers {
				p.noteMeasurement(string(pod.PodRef.UID)+"/"+c.Name, c.measurement, threshold)
			}
		}
	}
	return nil
}

func (p *Progress) noteMeasurement(key string, now measurement, threshold float64) {
	c := p.usage.counters[key]
	if c == nil {
		c = &counter{}
		p.usage.counters[key] = c
	}
	first, interval := c.last.CPU.Time.IsZero(), now.CPU.Time.Sub(c.last.CPU.Time)
	// A kubelet that cannot measure reports zeros.
	if now.CPU.UsageCoreNanoSeconds == 0 || interval < shortestInterval {
		return
	}
	if p.usage.host.saturatedSince(c.host) {
		threshold = min(threshold, starvedCores)
	}
	used := time.Duration(now.CPU.UsageCoreNanoSeconds - c.last.CPU.UsageCoreNanoSeconds)
	at := p.sinceLastCheck(now.CPU.Time)
	// The count starts again when a container does.
	if first || used < 0 || used.Seconds() >= threshold*interval.Seconds() || now.Memory.UsageBytes > c.peak+growingBytes {
		// Work in the same interval as other progress, such as a start, is taken to have come with it.
		if withIt := p.changed.Add(max(used, 0)); (first || p.changed.After(at.Add(-interval))) && withIt.Before(at) {
			at = withIt
		}
		p.usage.worked, c.idleAt = latest(p.usage.worked, at), time.Time{}
	} else {
		c.idleAt = at
	}
	c.last, c.host, c.peak = now, p.usage.host, max(c.peak, now.Memory.UsageBytes)
}

// idleUntil says that measurements show each container to have done no work up to a time, or later.
func (u *usage) idleUntil(deadline time.Time, running []container) bool {
	shows := func(key string) bool { return u.counters[key] != nil && !u.counters[key].idleAt.Before(deadline) }
	return !slices.ContainsFunc(running, func(c container) bool {
		return !shows(string(c.pod.UID)) && !shows(string(c.pod.UID)+"/"+c.status.Name)
	})
}
