package rest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skiff-k8s/skiff/internal/apiserver/manifest"
)

var errTooLarge = apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("limit is %d", manifest.MaxBytes))

func (req *request) contentType() string {
	media, _, _ := strings.Cut(req.Header.Get("Content-Type"), ";")
	if media = strings.ToLower(strings.TrimSpace(media)); media == "" {
		return mediaJSON
	}
	return media
}

func (req *request) readBody() (body []byte, err error) {
	const trusted = 64 << 10 // a longer body gets its room only as it arrives
	switch length := req.ContentLength; {
	case length > manifest.MaxBytes:
		return nil, errTooLarge
	case length >= 0 && length <= trusted:
		body = make([]byte, length)
		_, err = io.ReadFull(req.Body, body)
	default:
		body, err = io.ReadAll(io.LimitReader(req.Body, manifest.MaxBytes+1))
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, apierrors.NewBadRequest("the body did not arrive in time")
	case err != nil:
		return nil, apierrors.NewBadRequest("cannot read the body: " + err.Error())
	case len(body) > manifest.MaxBytes:
		return nil, errTooLarge
	}
	return body, nil
}

// readObject returns the protobuf encoding of the object in the body.
func (req *request) readObject(fieldValidation string) ([]byte, error) {
	body, err := req.readBody()
	if err != nil {
		return nil, err
	}
	if req.contentType() == mediaProtobuf && !req.body.Custom {
		envelope, err := openEnvelope(body)
		if err == nil {
			err = manifest.CheckType(req.body, envelope.GroupVersionKind())
		}
		if err != nil {
			return nil, manifest.Unreadable(req.body, err)
		}
		return envelope.Raw, nil
	}
	text, repeated, err := req.asJSON(body)
	if err != nil {
		return nil, err
	}
	obj, doubts, err := manifest.Decode(req.body, text)
	if err != nil {
		return nil, manifest.Unreadable(req.body, err)
	}
	warnings, err := append(repeated, doubts...).Judge(fieldValidation)
	if err != nil {
		return nil, manifest.Unreadable(req.body, err)
	}
	req.warn(warnings)
	return obj.Marshal()
}

func (req *request) readDeleteOptions(options *metav1.DeleteOptions) error {
	body, err := req.readBody()
	if err != nil || len(body) == 0 {
		return err
	}
	if req.contentType() == mediaProtobuf {
		var envelope runtime.Unknown
		if envelope, err = openEnvelope(body); err == nil {
			err = options.Unmarshal(envelope.Raw)
		}
		options.Kind = envelope.Kind
	} else {
		if body, _, err = req.asJSON(body); err != nil {
			return err
		}
		_, err = manifest.Unmarshal(body, options)
	}
	if err == nil && options.Kind != "" && options.Kind != "DeleteOptions" {
		err = fmt.Errorf("it is a %s", options.Kind)
	}
	if err != nil {
		return apierrors.NewBadRequest("the body cannot be handled as DeleteOptions: " + err.Error())
	}
	return nil
}

func openEnvelope(body []byte) (envelope runtime.Unknown, err error) {
	encoded, marked := bytes.CutPrefix(body, []byte(protobufMagic))
	if !marked {
		return envelope, errors.New(`a protobuf body must begin with "k8s\x00"`)
	}
	err = envelope.Unmarshal(encoded)
	return envelope, err
}

func (req *request) asJSON(body []byte) ([]byte, manifest.Doubts, error) {
	switch req.contentType() {
	case mediaJSON:
		text, err := manifest.FromJSON(body)
		return text, nil, err
	case mediaYAML:
		return manifest.FromYAML(body)
	}
	return nil, nil, refusal(http.StatusUnsupportedMediaType, metav1.StatusReasonUnsupportedMediaType, fmt.Sprintf(
		"the body is %q, and must be %s, %s or, but for custom resources, %s", req.contentType(), mediaJSON, mediaYAML, mediaProtobuf))
}
