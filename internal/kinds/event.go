package kinds

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
)

var events = define(api.Events, Rules[*corev1.Event]{
	ShortNames: []string{"ev"},
	ValidName:  pathSegmentName,
	Validate:   checked(validateEvent),
	Urgency:    api.Droppable, Retention: time.Hour, CreateOnUpdate: true,
	Fields: map[string]func(*corev1.Event) string{
		"involvedObject.kind":            func(e *corev1.Event) string { return e.InvolvedObject.Kind },
		"involvedObject.namespace":       func(e *corev1.Event) string { return e.InvolvedObject.Namespace },
		"involvedObject.name":            func(e *corev1.Event) string { return e.InvolvedObject.Name },
		"involvedObject.uid":             func(e *corev1.Event) string { return string(e.InvolvedObject.UID) },
		"involvedObject.apiVersion":      func(e *corev1.Event) string { return e.InvolvedObject.APIVersion },
		"involvedObject.resourceVersion": func(e *corev1.Event) string { return e.InvolvedObject.ResourceVersion },
		"involvedObject.fieldPath":       func(e *corev1.Event) string { return e.InvolvedObject.FieldPath },
		"reason":                         func(e *corev1.Event) string { return e.Reason },
		"reportingComponent":             func(e *corev1.Event) string { return e.ReportingController },
		"source":                         func(e *corev1.Event) string { return cmp.Or(e.Source.Component, e.ReportingController) },
		"type":                           func(e *corev1.Event) string { return e.Type },
	},
	Columns: []Column[*corev1.Event]{
		timed("Last Seen", "The time since it last happened.", func(e *corev1.Event, now time.Time) string { return since(lastSeen(e), now) }),
		text("Type", "Normal, or Warning.", func(e *corev1.Event) string { return e.Type }),
		text("Reason", "What happened, in a word.", func(e *corev1.Event) string { return e.Reason }),
		text("Object", "What it happened to.", func(e *corev1.Event) string {
			return joinPresent(strings.ToLower(e.InvolvedObject.Kind), "/", e.InvolvedObject.Name)
		}),
		wide(text("Subobject", "The part of the object concerned.", func(e *corev1.Event) string { return e.InvolvedObject.FieldPath })),
		wide(text("Source", "Who reported it.", func(e *corev1.Event) string {
			return joinPresent(cmp.Or(e.Source.Component, e.ReportingController), ", ", cmp.Or(e.Source.Host, e.ReportingInstance))
		})),
		text("Message", "What happened, in full.", func(e *corev1.Event) string { return strings.TrimSpace(e.Message) }),
		wide(timed("First Seen", "The time since it first happened.", func(e *corev1.Event, now time.Time) string { return since(firstSeen(e), now) })),
		wide(number("Count", "How often it happened.", func(e *corev1.Event) int32 {
			if e.Series != nil {
				return e.Series.Count
			}
			return max(e.Count, 1)
		})),
		wide(NameColumn[*corev1.Event]()),
	},
})

// pathSegmentName allows any name that fits in a URL's path, such as "system:basic-user".
func pathSegmentName(name string, prefix bool) []string {
	if prefix {
		return content.IsPathSegmentPrefix(name)
	}
	return content.IsPathSegmentName(name)
}

func validateEvent(root *check.Field, event, _ *corev1.Event) {
	about := event.InvolvedObject.Namespace
	if event.EventTime.IsZero() && cmp.Or(about, metav1.NamespaceDefault) != event.Namespace {
		root.Child("involvedObject").Child("namespace").Invalid(about, "does not match event.namespace")
	}
	if !event.EventTime.IsZero() {
		root.Child("reportingComponent").RequiredIs(event.ReportingController, check.LabelKey)
		root.Child("reportingInstance").Present(event.ReportingInstance)
		root.Child("action").Present(event.Action)
		root.Child("reason").Present(event.Reason)
	}
}

func firstSeen(event *corev1.Event) time.Time {
	if event.FirstTimestamp.IsZero() {
		return event.EventTime.Time
	}
	return event.FirstTimestamp.Time
}

func lastSeen(event *corev1.Event) time.Time {
	switch {
	case event.Series != nil:
		return event.Series.LastObservedTime.Time
	case event.LastTimestamp.IsZero():
		return firstSeen(event)
	default:
		return event.LastTimestamp.Time
	}
}

// joinPresent adds second to first, if there is one.
func joinPresent(first, separator, second string) string {
	if second == "" {
		return first
	}
	return first + separator + second
}
