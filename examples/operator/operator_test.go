package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skiff-k8s/skiff/skifftest"
)

func TestOperatorSurvivesAnAPIServerKill(t *testing.T) {
	ctrl.SetLogger(logr.Discard())
	cluster := skifftest.Start(t, skifftest.Options{})
	if _, err := cluster.Kubectl("", "apply", "-f", "crd.yaml"); err != nil {
		t.Fatal(err)
	}
	scheme, err := newScheme()
	if err != nil {
		t.Fatal(err)
	}
	ctx, config := t.Context(), cluster.Config()
	api, err := client.New(config, client.Options{Scheme: scheme})
	if err != nil {
		t.Fatal(err)
	}
	stopped := make(chan error, 1)
	go func() { stopped <- run(ctx, config) }()
	t.Cleanup(func() {
		if err := <-stopped; err != nil {
			t.Errorf("the operator failed: %v", err)
		}
	})

	site := &Website{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "shop"}}
	site.Spec.Image = "shop:1"
	skifftest.Eventually(t, time.Minute, "the Website", func() error { return api.Create(ctx, site) })
	scaleTo := func(replicas int32) {
		t.Helper()
		skifftest.Eventually(t, time.Minute, "the replicas", func() error {
			err := api.Patch(ctx, site, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas)))
			if err == nil && site.Status.Ready != replicas {
				return fmt.Errorf("%d of %d replicas are ready", site.Status.Ready, replicas)
			}
			return err
		})
	}
	scaleTo(2)
	// The gateway sends clients to the Raft leader, so this is the apiserver that the operator uses.
	cluster.Kill("apiserver/leader")
	scaleTo(5)

	skifftest.Eventually(t, time.Minute, "the Website's deletion", func() error { return client.IgnoreNotFound(api.Delete(ctx, site)) })
	skifftest.Eventually(t, time.Minute, "its Deployment to go", func() error {
		if err := api.Get(ctx, client.ObjectKeyFromObject(site), &appsv1.Deployment{}); !apierrors.IsNotFound(err) {
			return fmt.Errorf("the Deployment has not been collected: %w", err)
		}
		return nil
	})
}
