package apiserver

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skiff-k8s/skiff/internal/api"
)

var _ = extend(func(s *Server, catalog *Catalog) {
	catalog.addSubresource(api.Pods.Resource, SubresourceInfo{Name: "log", Body: api.Pods.Resource, Verbs: []string{string(Get)}, Stream: s.servePodLog})
})

// servePodLog passes on a container's log from its nodelet.
func (s *Server) servePodLog(w http.ResponseWriter, r *http.Request, _ Caller, target Target) error {
	options, err := parseLogOptions(target.Name, r.URL.Query())
	if err != nil {
		return err
	}
	pod, nodelet, err := s.nodeletOfPod(r.Context(), target)
	if pod == nil {
		return err
	}
	var unknown error
	if options.Container, unknown = chooseContainer(pod, options.Container); unknown != nil {
		return unknown
	}
	if process, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]; mirror {
		return apierrors.NewBadRequest(fmt.Sprintf("pod %s only mirrors a process of the control plane: `skiff logs %s` prints its log", pod.Name, process))
	}
	if pod.Spec.NodeName == "" {
		w.WriteHeader(http.StatusNoContent)
		return nil
	} else if err != nil {
		return err
	}
	ctx, cancel := s.stream(r.Context())
	defer cancel()
	log, err := s.askNodelet(ctx, nodelet, api.NodeletLog, api.LogRequest{Pod: pod.UID, Options: options})
	if err != nil {
		return err
	}
	defer log.Close()
	w.Header().Set("Content-Type", "text/plain")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	out := flushingWriter{w}
	_, _ = out.Write(nil)
	if _, err := io.Copy(out, log); err != nil {
		panic(http.ErrAbortHandler) // a log that was cut short must not look whole
	}
	return nil
}

type flushingWriter struct{ w http.ResponseWriter }

func (f flushingWriter) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	if err == nil {
		err = http.NewResponseController(f.w).Flush()
	}
	return n, err
}

// chooseContainer checks the name of a container, which may be left out if the pod has one.
func chooseContainer(pod *corev1.Pod, name string) (string, error) {
	var names []string
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		names = append(names, container.Name)
	}
	switch {
	case name == "" && len(pod.Spec.Containers) == 1:
		return pod.Spec.Containers[0].Name, nil
	case name == "":
		return "", apierrors.NewBadRequest(fmt.Sprintf("a container name must be specified for pod %s, choose one of: %v", pod.Name, names))
	case !slices.Contains(names, name):
		return "", apierrors.NewBadRequest(fmt.Sprintf("container %s is not valid for pod %s", name, pod.Name))
	}
	return name, nil
}

func parseLogOptions(pod string, query url.Values) (options corev1.PodLogOptions, err error) {
	options.Container = query.Get("container")
	for name, flag := range map[string]*bool{"follow": &options.Follow, "previous": &options.Previous, "timestamps": &options.Timestamps} {
		values := query[name]
		_ = runtime.Convert_Slice_string_To_bool(&values, flag, nil) // any text is true or false
	}
	var problems field.ErrorList
	for _, number := range []struct {
		name  string
		into  **int64
		least int64
	}{{"tailLines", &options.TailLines, 0}, {"limitBytes", &options.LimitBytes, 1}, {"sinceSeconds", &options.SinceSeconds, 1}} {
		if values := query[number.name]; len(values) > 0 {
			*number.into = new(int64)
			if err := runtime.Convert_Slice_string_To_int64(&values, *number.into, nil); err != nil {
				return options, apierrors.NewBadRequest(fmt.Sprintf("invalid %s: %v", number.name, err))
			}
			if n := **number.into; n < number.least {
				problems = append(problems, field.Invalid(field.NewPath(number.name), n, fmt.Sprint("must be greater than or equal to ", number.least)))
			}
		}
	}
	if since := query.Get("sinceTime"); since != "" {
		options.SinceTime = &metav1.Time{}
		if err := options.SinceTime.UnmarshalQueryParameter(since); err != nil {
			return options, apierrors.NewBadRequest("invalid sinceTime: " + err.Error())
		}
		if options.SinceSeconds != nil {
			problems = append(problems, field.Forbidden(field.NewPath("sinceTime"), "at most one of `sinceTime` or `sinceSeconds` may be specified"))
		}
	}
	if stream := query.Get("stream"); stream != "" && stream != corev1.LogStreamAll {
		problems = append(problems, field.NotSupported(field.NewPath("stream"), stream, []string{corev1.LogStreamAll}))
	}
	if len(problems) > 0 {
		return options, apierrors.NewInvalid(schema.GroupKind{Kind: "PodLogOptions"}, pod, problems)
	}
	return options, nil
}
