package api

import (
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// The resources that skiff's own components read or write. Their rules are in package kinds.
var (
	ConfigMaps             = Define[corev1.ConfigMap](corev1.SchemeGroupVersion, "ConfigMap", "configmaps", Namespaced)
	Endpoints              = Define[corev1.Endpoints](corev1.SchemeGroupVersion, "Endpoints", "endpoints", Namespaced) //nolint:staticcheck // Deprecated upstream, but still served.
	Events                 = Define[corev1.Event](corev1.SchemeGroupVersion, "Event", "events", Namespaced)
	Namespaces             = Define[corev1.Namespace](corev1.SchemeGroupVersion, "Namespace", "namespaces", ClusterWide)
	Nodes                  = Define[corev1.Node](corev1.SchemeGroupVersion, "Node", "nodes", ClusterWide)
	PersistentVolumeClaims = Define[corev1.PersistentVolumeClaim](corev1.SchemeGroupVersion, "PersistentVolumeClaim", "persistentvolumeclaims", Namespaced)
	PersistentVolumes      = Define[corev1.PersistentVolume](corev1.SchemeGroupVersion, "PersistentVolume", "persistentvolumes", ClusterWide)
	Pods                   = Define[corev1.Pod](corev1.SchemeGroupVersion, "Pod", "pods", Namespaced)
	ReplicationControllers = Define[corev1.ReplicationController](corev1.SchemeGroupVersion, "ReplicationController", "replicationcontrollers", Namespaced)
	Secrets                = Define[corev1.Secret](corev1.SchemeGroupVersion, "Secret", "secrets", Namespaced)
	ServiceAccounts        = Define[corev1.ServiceAccount](corev1.SchemeGroupVersion, "ServiceAccount", "serviceaccounts", Namespaced)
	Services               = Define[corev1.Service](corev1.SchemeGroupVersion, "Service", "services", Namespaced)

	ControllerRevisions = Define[appsv1.ControllerRevision](appsv1.SchemeGroupVersion, "ControllerRevision", "controllerrevisions", Namespaced)
	DaemonSets          = Define[appsv1.DaemonSet](appsv1.SchemeGroupVersion, "DaemonSet", "daemonsets", Namespaced)
	Deployments         = Define[appsv1.Deployment](appsv1.SchemeGroupVersion, "Deployment", "deployments", Namespaced)
	ReplicaSets         = Define[appsv1.ReplicaSet](appsv1.SchemeGroupVersion, "ReplicaSet", "replicasets", Namespaced)
	StatefulSets        = Define[appsv1.StatefulSet](appsv1.SchemeGroupVersion, "StatefulSet", "statefulsets", Namespaced)

	CronJobs = Define[batchv1.CronJob](batchv1.SchemeGroupVersion, "CronJob", "cronjobs", Namespaced)
	Jobs     = Define[batchv1.Job](batchv1.SchemeGroupVersion, "Job", "jobs", Namespaced)

	ClusterRoleBindings = Define[rbacv1.ClusterRoleBinding](rbacv1.SchemeGroupVersion, "ClusterRoleBinding", "clusterrolebindings", ClusterWide)
	ClusterRoles        = Define[rbacv1.ClusterRole](rbacv1.SchemeGroupVersion, "ClusterRole", "clusterroles", ClusterWide)
	RoleBindings        = Define[rbacv1.RoleBinding](rbacv1.SchemeGroupVersion, "RoleBinding", "rolebindings", Namespaced)
	Roles               = Define[rbacv1.Role](rbacv1.SchemeGroupVersion, "Role", "roles", Namespaced)

	EndpointSlices           = Define[discoveryv1.EndpointSlice](discoveryv1.SchemeGroupVersion, "EndpointSlice", "endpointslices", Namespaced)
	HorizontalPodAutoscalers = Define[autoscalingv2.HorizontalPodAutoscaler](autoscalingv2.SchemeGroupVersion, "HorizontalPodAutoscaler", "horizontalpodautoscalers", Namespaced)
	Leases                   = Define[coordinationv1.Lease](coordinationv1.SchemeGroupVersion, "Lease", "leases", Namespaced)
	PodDisruptionBudgets     = Define[policyv1.PodDisruptionBudget](policyv1.SchemeGroupVersion, "PodDisruptionBudget", "poddisruptionbudgets", Namespaced)
	PriorityClasses          = Define[schedulingv1.PriorityClass](schedulingv1.SchemeGroupVersion, "PriorityClass", "priorityclasses", ClusterWide)
	StorageClasses           = Define[storagev1.StorageClass](storagev1.SchemeGroupVersion, "StorageClass", "storageclasses", ClusterWide)
)

// The bodies of subresources.
var (
	Bindings      = Define[corev1.Binding](corev1.SchemeGroupVersion, "Binding", "bindings", Namespaced)
	Evictions     = Define[policyv1.Eviction](policyv1.SchemeGroupVersion, "Eviction", "evictions", Namespaced)
	TokenRequests = Define[authenticationv1.TokenRequest](authenticationv1.SchemeGroupVersion, "TokenRequest", "tokenrequests", Namespaced)
	Scales        = Define[autoscalingv1.Scale](autoscalingv1.SchemeGroupVersion, "Scale", "scales", Namespaced)
)
