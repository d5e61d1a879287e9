package client

import (
	"context"

	"google.golang.org/grpc/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skiff-k8s/skiff/internal/api"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

// Call makes one call on the present link. It is cancelled if the link fails.
func Call[R any](ctx context.Context, c *Client, call func(context.Context, *Link) (R, error)) (reply R, err error) {
	link, err := c.Link(ctx)
	if err != nil {
		return reply, err
	}
	ctx, cancel := link.Bind(ctx)
	defer cancel()
	reply, err = call(ctx, link)
	return reply, ErrorFrom(err)
}

// Get reads one object from an apiserver.
func Get[T api.Object](ctx context.Context, c *Client, resource api.Type[T], key api.Key) (obj T, err error) {
	reply, err := Call(ctx, c, func(ctx context.Context, link *Link) (*skiffv1.Object, error) {
		return link.Objects.Get(ctx, &skiffv1.GetRequest{Resource: resource.Name, Namespace: key.Namespace, Name: key.Name})
	})
	if err != nil {
		return obj, err
	}
	return decode(resource, reply)
}

// List reads from an apiserver the objects that filter picks.
func List[T api.Object](ctx context.Context, c *Client, resource api.Type[T], filter Filter) ([]T, error) {
	reply, err := Call(ctx, c, func(ctx context.Context, link *Link) (*skiffv1.ListResponse, error) {
		return link.Objects.List(ctx, &skiffv1.ListRequest{Selector: filter.selector(resource.Name)})
	})
	if err != nil {
		return nil, err
	}
	objects := make([]T, len(reply.Objects))
	for i, encoded := range reply.Objects {
		if objects[i], err = decode(resource, encoded); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

func decode[T api.Object](resource api.Type[T], encoded *skiffv1.Object) (T, error) {
	obj, err := resource.Decode(encoded.Body, api.Version(encoded.Version))
	return api.As[T](obj), err
}

// Filter picks some of a resource's objects. The zero value picks all.
type Filter struct {
	Namespace string
	// Labels and Fields are selectors, as kubectl takes them.
	Labels, Fields string
	// Nodes picks only what belongs to one of these nodes.
	Nodes []string
}

func (f Filter) selector(resource string) *skiffv1.Selector {
	return &skiffv1.Selector{Resource: resource, Namespace: f.Namespace, Labels: f.Labels, Fields: f.Fields, Nodes: f.Nodes}
}

// ErrorFrom turns a gRPC error that carries an apiserver's refusal back into one that
// package apierrors understands. Any other error is returned as it is.
func ErrorFrom(err error) error {
	if err == nil {
		return nil
	}
	for _, detail := range status.Convert(err).Details() {
		if refusal, ok := detail.(*skiffv1.Error); ok {
			return refusalFrom(refusal)
		}
	}
	return err
}

func refusalFrom(refusal *skiffv1.Error) error {
	decoded := &apierrors.StatusError{}
	if err := decoded.ErrStatus.Unmarshal(refusal.Status); err != nil {
		return api.NewOutcomeUnknown(err)
	}
	return decoded
}
