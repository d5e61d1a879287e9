package cri

import (
	"context"
	"errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	runtimev1 "k8s.io/cri-api/pkg/apis/runtime/v1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/nodelet/inputs"
)

// config prepares the files that the container is to have, and says how to create it.
func (l *launch) config(ctx context.Context, image *runtimev1.Image) (*runtimev1.ContainerConfig, error) {
	pod, spec := l.facts.Pod, l.spec
	env, err := l.environment(ctx, l.facts, spec)
	if err != nil {
		return nil, err
	}
	security, err := l.runtime.containerSecurity(pod, spec, image)
	if err != nil {
		return nil, err
	}
	mounts, err := l.mounts(ctx, env)
	if err != nil {
		return nil, err
	}
	logPath, _ := filepath.Rel(filepath.Join(l.dir, "logs"), filepath.Join(l.runDir(spec.Name, l.run.Attempt), logName))
	config := &runtimev1.ContainerConfig{
		Metadata: &runtimev1.ContainerMetadata{Name: spec.Name, Attempt: uint32(l.run.Attempt)},
		Image:    &runtimev1.ImageSpec{Image: image.Id, UserSpecifiedImage: spec.Image},
		Command:  env.ExpandAll(spec.Command), Args: env.ExpandAll(spec.Args), WorkingDir: spec.WorkingDir,
		Labels: l.runtime.labels(pod), Annotations: map[string]string{annotationImage: spec.Image},
		Mounts: mounts, LogPath: logPath, Stdin: spec.Stdin, StdinOnce: spec.StdinOnce, Tty: spec.TTY,
		Linux: &runtimev1.LinuxContainerConfig{Resources: cgroupSettings(pod, spec, l.facts.Allocatable.Memory().Value()), SecurityContext: security},
	}
	config.Labels[labelContainer] = spec.Name
	for _, name := range slices.Sorted(maps.Keys(env)) {
		config.Envs = append(config.Envs, &runtimev1.KeyValue{Key: name, Value: []byte(env[name])})
	}
	return config, nil
}

var propagations = map[corev1.MountPropagationMode]runtimev1.MountPropagation{
	corev1.MountPropagationHostToContainer: runtimev1.MountPropagation_PROPAGATION_HOST_TO_CONTAINER,
	corev1.MountPropagationBidirectional:   runtimev1.MountPropagation_PROPAGATION_BIDIRECTIONAL,
}

func (l *launch) mounts(ctx context.Context, env inputs.Env) (mounts []*runtimev1.Mount, _ error) {
	if err := l.volumes.Mount(ctx, l.facts); err != nil { // an adopted pod's are not known yet
		return nil, err
	}
	for i := range l.spec.VolumeMounts {
		mount := &l.spec.VolumeMounts[i]
		subPath := mount.SubPath
		if mount.SubPathExpr != "" {
			if subPath = env.Expand(mount.SubPathExpr); subPath == "" || strings.Contains(subPath, "$(") {
				return nil, errors.New("subPathExpr " + mount.SubPathExpr + " uses a variable that has no value")
			}
		}
		source, readOnly, err := l.volumes.Path(l.spec.Name, i, mount, subPath)
		if err != nil {
			return nil, err
		}
		mounts = append(mounts, &runtimev1.Mount{
			ContainerPath: path.Join("/", mount.MountPath), HostPath: source, Readonly: readOnly,
			Propagation: propagations[ptr.Deref(mount.MountPropagation, "")],
		})
	}

	dir := l.runDir(l.spec.Name, l.run.Attempt)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	nodeHosts, _ := os.ReadFile("/etc/hosts")
	for _, file := range []struct {
		name, at, content string
		mode              os.FileMode
	}{
		{"hosts", "/etc/hosts", hostsFile(l.facts, string(nodeHosts)), 0o644},
		{messageName, l.spec.TerminationMessagePath, "", 0o666},
	} {
		at, source := path.Join("/", file.at), filepath.Join(dir, file.name)
		if file.at == "" || slices.ContainsFunc(mounts, func(m *runtimev1.Mount) bool { return m.ContainerPath == at }) {
			continue
		}
		if err := errors.Join(os.WriteFile(source, []byte(file.content), file.mode), os.Chmod(source, file.mode)); err != nil {
			return nil, err
		}
		mounts = append(mounts, &runtimev1.Mount{ContainerPath: at, HostPath: source})
	}
	return mounts, nil
}

// cgroupSettings turns requests and limits into what the kernel enforces.
func cgroupSettings(pod *corev1.Pod, spec *corev1.Container, nodeMemory int64) *runtimev1.LinuxContainerResources {
	const (
		period, leastQuota      = 100_000, 1000 // microseconds
		leastShares, mostShares = 2, 1 << 18
	)
	millicores := func(cpu *resource.Quantity) int64 { return min(cpu.MilliValue(), 1<<30) }
	requests, limits := spec.Resources.Requests, spec.Resources.Limits
	settings := &runtimev1.LinuxContainerResources{
		CpuShares:          min(max(millicores(requests.Cpu())*1024/1000, leastShares), mostShares),
		MemoryLimitInBytes: limits.Memory().Value(), MemorySwapLimitInBytes: limits.Memory().Value(),
	}
	if limit := millicores(limits.Cpu()); limit > 0 {
		settings.CpuPeriod, settings.CpuQuota = period, max(limit*period/1000, leastQuota)
	}
	// Out of memory, the kernel kills BestEffort containers first and Guaranteed ones last.
	switch pod.Status.QOSClass {
	case corev1.PodQOSGuaranteed:
		settings.OomScoreAdj = -997
	case corev1.PodQOSBurstable:
		share := requests.Memory().AsApproximateFloat64() / float64(max(nodeMemory, 1))
		settings.OomScoreAdj = min(max(1000-int64(1000*min(share, 1)), 3), 999)
	default:
		settings.OomScoreAdj = 1000
	}
	return settings
}
