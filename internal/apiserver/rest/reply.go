package rest

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"unicode"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"sigs.k8s.io/yaml"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/store"
)

var (
	errNoSuchPath = refusal(http.StatusNotFound, metav1.StatusReasonNotFound, "the server could not find the requested resource")
	errMethod     = refusal(http.StatusMethodNotAllowed, metav1.StatusReasonMethodNotAllowed, "the server does not allow this method on the requested resource")

	statusKind = schema.GroupVersionKind{Version: "v1", Kind: "Status"}
)

func refusal(code int32, reason metav1.StatusReason, message string) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: code, Reason: reason, Message: message,
		Details: &metav1.StatusDetails{}, // kubectl debug crashes on a 404 without them
	}}
}

// spillSize is how much of a long answer is sent at a time.
const spillSize = 256 << 10

// output gathers an answer. A short one goes out whole, with its length.
type output struct {
	w   http.ResponseWriter
	buf []byte
	// code is the status still to be sent. It is zero once the answer has begun.
	code int
	// whole holds the answer back until it is complete.
	whole bool
}

var outputs = sync.Pool{New: func() any { return new(output) }}

// spill sends what has gathered, if it is much.
func (out *output) spill() error {
	if out.whole || len(out.buf) < spillSize {
		return nil
	}
	return out.send()
}

func (out *output) send() error {
	if out.code != 0 {
		out.w.WriteHeader(out.code)
		out.code = 0
	}
	_, err := out.w.Write(out.buf)
	out.buf = out.buf[:0]
	return err
}

func borrowOutput(w http.ResponseWriter, code int) *output {
	out := outputs.Get().(*output)
	*out = output{w: w, buf: out.buf[:0], code: code}
	return out
}

func (out *output) release() {
	if out.w = nil; cap(out.buf) <= 2*spillSize {
		outputs.Put(out)
	}
}

// reply answers with what fill puts in the output.
func (req *request) reply(code int, fill func(*output) error) error {
	out := borrowOutput(req.w, code)
	defer out.release()
	out.whole = req.form.yaml || req.form.pretty
	header := req.w.Header()
	header["Content-Type"] = []string{req.form.media()}
	err := fill(out)
	if err == nil {
		out.buf, err = req.form.finish(out.buf)
	}
	switch begun := out.code == 0; {
	case err != nil && begun:
		panic(http.ErrAbortHandler) // so that half an answer is not taken for a whole one
	case err != nil:
		return err
	case !begun:
		header["Content-Length"] = []string{strconv.Itoa(len(out.buf))}
	}
	_ = out.send() // it fails only if the client has gone
	return nil
}

// finish turns the end of an answer, or a whole one, into its final text.
func (f form) finish(buf []byte) ([]byte, error) {
	switch {
	case f.protobuf:
		return buf, nil
	case f.yaml:
		return yaml.JSONToYAML(buf)
	case f.pretty:
		var indented bytes.Buffer
		err := json.Indent(&indented, buf, "", "  ")
		return append(indented.Bytes(), '\n'), err
	}
	return append(buf, '\n'), nil
}

func (req *request) replyObject(code int, entry *store.Entry) error {
	return req.reply(code, func(out *output) (err error) {
		if req.form.table {
			return req.putTable(out, metav1.ListMeta{ResourceVersion: entry.Version.String()}, []*store.Entry{entry}, true)
		}
		out.buf, err = req.appendObject(out.buf, entry)
		return err
	})
}

func (req *request) replyList(meta metav1.ListMeta, entries []*store.Entry) error {
	return req.reply(http.StatusOK, func(out *output) error { return req.putList(out, meta, entries) })
}

func (req *request) replyStatus(code int, status metav1.Status) error {
	status.TypeMeta = metav1.TypeMeta{}
	return req.reply(code, func(out *output) (err error) {
		out.buf, err = req.form.appendMessage(out.buf, statusKind, &status)
		return err
	})
}

// fail answers with the Status of err.
func (req *request) fail(err error) {
	status := api.StatusOf(err)
	if status.Code == 0 {
		status.Code = http.StatusInternalServerError
	}
	if details := status.Details; details != nil && details.RetryAfterSeconds > 0 {
		req.w.Header().Set("Retry-After", strconv.Itoa(int(details.RetryAfterSeconds)))
	}
	_ = req.replyStatus(int(status.Code), status)
}

// warn adds Warning headers, as many as clients will take.
func (req *request) warn(warnings []string) {
	const most, longest = 64, 1000
	if len(warnings) > most {
		warnings = append(warnings[:most:most], "and "+strconv.Itoa(len(warnings)-most)+" more warnings")
	}
	for _, warning := range warnings {
		printable := strings.Map(func(r rune) rune {
			if unicode.IsControl(r) {
				return ' '
			}
			return r
		}, warning[:min(len(warning), longest)])
		if header, err := utilnet.NewWarningHeader(299, "-", printable); err == nil {
			req.w.Header().Add("Warning", header)
		}
	}
}
