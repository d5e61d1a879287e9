package cri

import (
	"context"

	runtimev1 "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/skiff-k8s/skiff/internal/api"
)

// Stream returns a function that has containerd prepare a stream to container i, or for a
// port-forward to the pod. containerd serves it once, at the URL that the function returns.
func (s *Sandbox) Stream(i int, request api.StreamRequest) func(context.Context) (string, error) {
	pods, options, id := s.runtime.Pods, request.Options, s.ID()
	if request.Kind != api.StreamPortForward {
		id = s.ContainerID(i)
	}
	return func(ctx context.Context) (_ string, err error) {
		var reply interface{ GetUrl() string }
		switch request.Kind {
		case api.StreamExec:
			reply, err = pods.Exec(ctx, &runtimev1.ExecRequest{
				ContainerId: id, Cmd: options.Command, Tty: options.TTY, Stdin: options.Stdin, Stdout: options.Stdout, Stderr: options.Stderr,
			})
		case api.StreamAttach:
			reply, err = pods.Attach(ctx, &runtimev1.AttachRequest{
				ContainerId: id, Tty: options.TTY, Stdin: options.Stdin, Stdout: options.Stdout, Stderr: options.Stderr,
			})
		default:
			reply, err = pods.PortForward(ctx, &runtimev1.PortForwardRequest{PodSandboxId: id, Port: request.Ports})
		}
		if err != nil {
			return "", plain(err)
		}
		return reply.GetUrl(), nil
	}
}
