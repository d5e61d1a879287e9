package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ReasonFenced marks a write that was refused because its sender no longer leads.
const ReasonFenced metav1.StatusReason = "Fenced"

// NewFenced refuses a write sent under a term of lease that is no longer current.
func NewFenced(lease string, term uint64) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusForbidden, Reason: ReasonFenced,
		Message: fmt.Sprintf("fenced: the claim on term %d of lease %q is no longer current", term, lease),
	}}
}

// IsFenced reports whether err came from NewFenced.
func IsFenced(err error) bool { return apierrors.ReasonForError(err) == ReasonFenced }

// NewOutcomeUnknown reports a write that may or may not have been committed.
func NewOutcomeUnknown(why error) error {
	return apierrors.NewTimeoutError(fmt.Sprintf("%v; the write may or may not have been committed", why), 0)
}

// IsOutcomeUnknown reports whether err came from NewOutcomeUnknown. After any other
// error, a write is known not to have been committed.
func IsOutcomeUnknown(err error) bool {
	return apierrors.ReasonForError(err) == metav1.StatusReasonTimeout
}

// StatusOf returns err as both doors report it.
func StatusOf(err error) metav1.Status {
	var known apierrors.APIStatus
	switch {
	case errors.As(err, &known):
	case errors.Is(err, context.DeadlineExceeded):
		known = apierrors.NewTimeoutError("the request did not finish within its timeout", 0)
	default:
		known = apierrors.NewInternalError(err)
	}
	return known.Status()
}

// IsNamespaceTerminating reports whether a create was refused because its namespace is being deleted.
func IsNamespaceTerminating(err error) bool {
	return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}
