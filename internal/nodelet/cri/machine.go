package cri

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	runtimev1 "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/skiff-k8s/skiff/internal/nodelet/lifecycle"
	"github.com/skiff-k8s/skiff/internal/timings"
)

const (
	// memoryReserve is how little memory may be left before pods are evicted.
	memoryReserve = 100 << 20
	// maxImages is how many of its images, the largest, a Node lists.
	maxImages   = 50
	defaultPods = 110
)

// describeHost returns what does not change about the machine.
func (r *Runtime) describeHost() (*lifecycle.Machine, error) {
	address, err := net.ResolveTCPAddr("tcp4", r.config.Address)
	if err != nil || address.IP == nil {
		return nil, fmt.Errorf("a real node takes its address from --advertise-address, and %q gives none", r.config.Address)
	}
	machine := &lifecycle.Machine{
		IP: address.IP.String(),
		Capacity: corev1.ResourceList{
			corev1.ResourceCPU:              *resource.NewQuantity(int64(runtime.NumCPU()), resource.DecimalSI),
			corev1.ResourceMemory:           *resource.NewQuantity(memoryInfo("MemTotal"), resource.BinarySI),
			corev1.ResourceEphemeralStorage: *resource.NewQuantity(diskSize(r.config.DataDir), resource.BinarySI),
			corev1.ResourcePods:             *resource.NewQuantity(defaultPods, resource.DecimalSI),
		},
		Info: corev1.NodeSystemInfo{
			OperatingSystem: runtime.GOOS, Architecture: runtime.GOARCH,
			KernelVersion: setting("/proc/sys/kernel/osrelease", ""), BootID: setting("/proc/sys/kernel/random/boot_id", ""),
			OSImage: strings.Trim(setting("/etc/os-release", "PRETTY_NAME="), `"`),
		},
	}
	maps.Copy(machine.Capacity, r.config.Capacity)
	return machine, nil
}

// setting returns the rest of a file's first line that starts with prefix, or nothing.
func setting(file, prefix string) string {
	content, _ := os.ReadFile(file)
	for line := range strings.Lines(string(content)) {
		if value, found := strings.CutPrefix(line, prefix); found {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func memoryInfo(name string) int64 {
	kibibytes, _ := strconv.ParseInt(strings.TrimSuffix(setting("/proc/meminfo", name+":"), " kB"), 10, 64)
	return kibibytes << 10
}

// ask fills in whether containerd can run pods, and which images it has.
func (r *Runtime) ask(ctx context.Context, machine *lifecycle.Machine) error {
	health, err := r.Pods.Status(ctx, &runtimev1.StatusRequest{})
	if err != nil {
		return err
	}
	list, err := r.Images.ListImages(ctx, &runtimev1.ListImagesRequest{})
	if err != nil {
		return err
	}
	machine.Down, machine.Images = "", nil
	for _, condition := range health.Status.GetConditions() {
		if !condition.Status && (condition.Type == runtimev1.RuntimeReady || condition.Type == runtimev1.NetworkReady) {
			machine.Down = fmt.Sprintf("%s=false: %s", condition.Type, condition.Message)
		}
	}
	slices.SortFunc(list.Images, func(a, b *runtimev1.Image) int { return cmp.Or(cmp.Compare(b.Size, a.Size), cmp.Compare(a.Id, b.Id)) })
	for _, image := range list.Images[:min(len(list.Images), maxImages)] {
		names := slices.Sorted(slices.Values(slices.Concat(image.RepoDigests, image.RepoTags)))
		machine.Images = append(machine.Images, corev1.ContainerImage{Names: names, SizeBytes: int64(image.Size)})
	}
	return nil
}

// followMachine keeps the Machine and the containers' usage current. containerd may be
// away for as long as a nodelet may be silent before the node is said to be down.
func (r *Runtime) followMachine() {
	answered, lastShort := time.Now(), time.Time{}
	for pause := time.Duration(0); timings.Sleep(r.ctx, pause); {
		was := r.machine.Load()
		machine := *was
		ctx, cancel := context.WithTimeout(r.ctx, r.config.Timings.NodeSilence)
		if err := r.ask(ctx, &machine); err == nil {
			answered = time.Now()
		} else if time.Since(answered) > r.config.Timings.NodeSilence {
			machine.Down = r.name + " does not answer"
		}
		capacity := machine.Capacity[corev1.ResourceMemory]
		used, err := r.measure(ctx)
		if err == nil && min(capacity.Value()-used, memoryInfo("MemAvailable")) < min(memoryReserve, capacity.Value()/4) {
			lastShort = time.Now()
			r.config.Listener.MemoryShort(r.config.Node)
		}
		cancel()
		// The condition lingers, or the evicted pod's replacement would come straight back.
		machine.MemoryPressure = time.Since(lastShort) < r.config.Timings.MaxBackoff
		if !reflect.DeepEqual(&machine, was) {
			r.machine.Store(&machine)
			r.config.Listener.MachineChanged()
		}
		if pause = lifecycle.UsageWindow; machine.Down != "" {
			pause = pollInterval
		}
	}
}

// measure samples the running containers, and returns the memory that they use together.
func (r *Runtime) measure(ctx context.Context) (memory int64, _ error) {
	list, err := r.Pods.ListContainerStats(ctx, &runtimev1.ListContainerStatsRequest{Filter: &runtimev1.ContainerStatsFilter{LabelSelector: r.owned("")}})
	if err != nil {
		return 0, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, stats := range list.Stats {
		w := r.watched[stats.Attributes.GetId()]
		if w == nil || stats.Cpu == nil {
			continue
		}
		if elapsed := stats.Cpu.Timestamp - w.cpu.GetTimestamp(); w.cpu != nil && elapsed > 0 {
			spent := float64(stats.Cpu.UsageCoreNanoSeconds.GetValue()) - float64(w.cpu.UsageCoreNanoSeconds.GetValue())
			w.usage.NanoCores, w.measured = int64(max(spent, 0)/float64(elapsed)*1e9), true
		}
		w.cpu, w.usage.MemoryBytes = stats.Cpu, int64(stats.Memory.GetWorkingSetBytes().GetValue())
		memory += w.usage.MemoryBytes
		if w.diskLimit > 0 && int64(stats.WritableLayer.GetUsedBytes().GetValue()) > w.diskLimit {
			w.overflowed()
		}
	}
	return memory, nil
}

// Usage is what container i was last measured to use. Its CPU takes two measurements.
func (s *Sandbox) Usage(i int) (lifecycle.Usage, bool) {
	s.runtime.mu.Lock()
	defer s.runtime.mu.Unlock()
	if w := s.runtime.watched[s.ContainerID(i)]; w != nil {
		return w.usage, w.measured
	}
	return lifecycle.Usage{}, false
}

func diskSize(dir string) int64 {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return 0
	}
	return int64(disk.Blocks) * int64(disk.Bsize) //nolint:unconvert // The types differ between systems.
}
