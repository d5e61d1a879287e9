package main

import "slices"

// A figure is something that is measured, as docs/performance.md words it.
type figure struct {
	name, title, unit string
	// target is the lead over the peer that skiff aims for, if any.
	target float64
}

// perSecond is the one unit of which more is better.
const perSecond = "/s"

var figures = []figure{
	{"boot_to_ready_pods_s", "Start to three Ready pods", " s", 5},
	{"idle_memory_mib", "Idle memory", " MiB", 5},
	{"idle_cpu_percent", "Idle CPU, of one core", "%", 1.5},
	{"replace_pod_ms", "Pod deleted to replacement Ready", " ms", 5},
	{"lone_write_ms", "One client's write", " ms", 2},
	{"writes_per_s", "Writes, 64 clients", perSecond, 5},
	{"reads_per_s", "Linearizable reads, 64 clients", perSecond, 2},
	{"burst_pods_per_s", "Burst of pods, created to Ready", perSecond, 20},
	{"burst_cpu_ms_per_pod", "Control-plane CPU a pod", " ms", 20},
	{"burst_memory_mib", "Memory after the burst", " MiB", 5},
	{"burst_later_memory_mib", "The same 3 s later", " MiB", 0},
	{"list_pods_json_ms", "Listing its pods as JSON", " ms", 3},
	{"rollout_pods_per_s", "Rolling them to a new image", perSecond, 20},
	{"wide_pods_per_s", "Burst of 10,000 pods on 1,000 nodes", perSecond, 40},
	{"spread_pods_per_s", "Burst with anti-affinity and zone spread", perSecond, 20},
	{"kill_scheduler_ms", "Scheduler killed to a new pod Ready", " ms", 200},
	{"kill_controller-manager_ms", "Controller-manager killed", " ms", 200},
	{"freeze_scheduler_ms", "Scheduler frozen to a new pod Ready", " ms", 10},
	{"freeze_controller-manager_ms", "Controller-manager frozen", " ms", 10},
	{"kill_raft_leader_write_gap_ms", "Raft leader killed to the next write", " ms", 2.5},

	{"one_deployment", "One Deployment of N replicas", " s", 0},
	{"kubectl_get_pods", "`kubectl get pods -A` of N pods", " s", 0},
	{"skiff_status", "`skiff status` with N pods", " s", 0},
	{"drain", "Draining N pods, until replaced", " s", 0},
	{"many_deployments", "N Deployments of one replica", " s", 0},
	{"service_endpoints", "A Service with N endpoints", " s", 0},
	{"delete_namespace", "Deleting a namespace of N Deployments", " s", 0},
	{"job", "A Job of N pods, a tenth at a time", " s", 0},
	{"statefulset_parallel", "A StatefulSet of N, in parallel", " s", 0},
	{"statefulset_ordered", "A StatefulSet of N, in order", " s", 0},
	{"daemonset", "A DaemonSet on N nodes", " s", 0},
	{"mark_unschedulable", "N pods created and marked unschedulable", " s", 0},
	{"start_beside_unschedulable", "Starting N pods beside those", " s", 0},
	{"roll_beside_unschedulable", "Rolling N pods beside those", " s", 0},
	{"preempt_in_vain", "N pods that no preemption can help", " s", 0},
	{"preempt", "N pods that each preempt one", " s", 0},
	{"watchers", "100 changes to N watchers", " s", 0},
	{"helm_install", "`helm install --wait` of N objects", " s", 0},
	{"server_side_apply", "N Deployments, each applied four times", " s", 0},
	{"custom_resources", "N custom resources created, patched and listed", " s", 0},
}

func figureNamed(name string) figure {
	if i := slices.IndexFunc(figures, func(f figure) bool { return f.name == name }); i >= 0 {
		return figures[i]
	}
	return figure{name: name, title: name}
}
