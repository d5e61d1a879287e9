package main

import (
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// demanding is a Deployment whose pods each ask for so much of a node's 32 CPUs.
func demanding(name string, replicas int, cpu, priorityClass string) *appsv1.Deployment {
	d := deployment(name, replicas)
	d.Spec.Template.Spec.Containers[0].Resources.Requests["cpu"] = resource.MustParse(cpu)
	d.Spec.Template.Spec.PriorityClassName = priorityClass
	return d
}

// refusing is the step that creates d and waits until each of its pods is marked Unschedulable.
func (t *trial) refusing(figure string, d *appsv1.Deployment) step {
	count := int(*d.Spec.Replicas)
	return step{figure: figure, count: count, fills: true, work: func(r *run) error {
		marked := map[string]bool{}
		return await(r, r.api.CoreV1().Pods(r.namespace), create(r, r.api.AppsV1().Deployments(r.namespace).Create, d), func(p *corev1.Pod) bool {
			if p.Labels["app"] == d.Name && isUnschedulable(p) {
				marked[p.Name] = true
			}
			return len(marked) == count
		})
	}}
}

func isUnschedulable(p *corev1.Pod) bool {
	return p.Spec.NodeName == "" && slices.ContainsFunc(p.Status.Conditions,
		func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable })
}

// unschedulable starts and rolls pods beside ten times as many that fit nowhere. Each
// pod that the rollout removes frees room, and so is a reason to try those again.
func unschedulable(t *trial) error {
	count := 100 * t.size
	web := deployment("web", count)
	return t.measure(
		t.refusing("mark_unschedulable", demanding("huge", 10*count, "64", "")),
		step{figure: "start_beside_unschedulable", count: count, check: t.expectReady(count, image, "web"),
			work: func(r *run) error { return failure(r.deploy(web)) }},
		step{figure: "roll_beside_unschedulable", count: count, check: t.expectReady(count, nextImage, "web"),
			work: func(r *run) error { return failure(r.upgrade(web)) }})
}

// preemption fills each node with one pod of top priority and twenty of none. Pods of
// middle priority follow: first some that no eviction can help, since they want a whole
// node, and then some that each need one victim.
func preemption(t *trial) error {
	for name, value := range map[string]int32{"middle": 100, "top": 1000} {
		class := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: value}
		if err := create(t.run, t.api.SchedulingV1().PriorityClasses().Create, class)(); err != nil {
			return err
		}
	}
	low, urgent := 20*t.nodes, 5*t.nodes
	if err := t.runEverywhere(demanding("guard", t.nodes, "1", "top")); err != nil {
		return err
	}
	if _, err := t.deploy(demanding("low", low, "1550m", "")); err != nil {
		return err
	}
	hopeless := t.refusing("preempt_in_vain", demanding("hopeless", urgent, "32", "middle"))
	hopeless.check = t.expectReady(t.nodes+low, image, "guard", "low")
	work := func(r *run) error { return failure(r.deploy(demanding("urgent", urgent, "1550m", "middle"))) }
	return t.measure(hopeless, step{figure: "preempt", count: urgent, work: work, check: func() error {
		return errors.Join(t.expectReady(t.nodes+urgent, image, "guard", "urgent")(), t.noNodeOverfull())
	}})
}

func (t *trial) noNodeOverfull() error {
	list, err := t.api.CoreV1().Pods(t.namespace).List(t.ctx, metav1.ListOptions{FieldSelector: "spec.nodeName!="})
	if err != nil {
		return err
	}
	asked := map[string]int64{}
	for _, p := range list.Items {
		if asked[p.Spec.NodeName] += p.Spec.Containers[0].Resources.Requests.Cpu().MilliValue(); asked[p.Spec.NodeName] > 32000 {
			return fmt.Errorf("%s holds more than its CPUs allow", p.Spec.NodeName)
		}
	}
	return nil
}
