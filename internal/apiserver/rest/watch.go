package rest

import (
	"context"
	"encoding/binary"
	"math"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/apiserver"
	"github.com/skiff-k8s/skiff/internal/store"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

// stallLimit is how long a client may leave its watch unread before it is cut off.
const stallLimit = time.Minute

var eventTypes = map[skiffv1.Change_Type]watch.EventType{
	skiffv1.Change_TYPE_ADDED:    watch.Added,
	skiffv1.Change_TYPE_MODIFIED: watch.Modified,
	skiffv1.Change_TYPE_DELETED:  watch.Deleted,
}

func (req *request) watch(ctx context.Context) error {
	query, err := req.readListQuery()
	if err != nil {
		return err
	}
	watcher, err := req.server.Watch(ctx, req.caller, []*apiserver.Selector{query.selector},
		apiserver.WatchOptions{After: query.version, Snapshot: ptr.Deref(query.SendInitialEvents, query.version == 0)})
	// Clients look for a version that is too old in the stream, and for all else in the status code.
	if err != nil && !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
		return err
	}
	if seconds := ptr.Deref(query.TimeoutSeconds, 0); seconds > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(min(seconds, math.MaxInt32))*time.Second)
		defer cancel()
	}
	s := req.newStream()
	if err == nil {
		defer watcher.Close()
		err = s.follow(ctx, watcher, query)
	}
	// An apiserver that is stopping or cut off just ends the stream: the client then
	// resumes on another, where after an ERROR event it would list everything again.
	if err != nil && ctx.Err() == nil && !apierrors.IsServiceUnavailable(err) {
		status := api.StatusOf(err)
		status.TypeMeta = metav1.TypeMeta{}
		_ = s.put(watch.Error, func(out *output) (err error) {
			out.buf, err = req.form.appendMessage(out.buf, statusKind, &status)
			return err
		})
	}
	_ = s.flush()
	return nil
}

// stream frames the events of one watch.
type stream struct {
	*request
	control *http.ResponseController
	// out holds the events that are not yet sent, and object the one being encoded.
	// They are borrowed for one batch, so that an idle watch holds no buffer.
	out, object  *output
	deadline     time.Time
	namedColumns bool
}

func (req *request) newStream() *stream {
	media := req.form.media()
	if req.form.protobuf {
		media += ";stream=watch"
	}
	req.w.Header().Set("Content-Type", media)
	req.w.WriteHeader(http.StatusOK)
	return &stream{request: req, control: http.NewResponseController(req.w)}
}

// follow sends events until something ends the watch.
func (s *stream) follow(ctx context.Context, watcher *apiserver.Watcher, query listQuery) error {
	for _, entry := range watcher.Snapshot {
		if err := s.putEntry(watch.Added, entry); err != nil {
			return err
		}
	}
	if query.AllowWatchBookmarks && ptr.Deref(query.SendInitialEvents, false) {
		if err := s.putBookmark(watcher.Start, map[string]string{metav1.InitialEventsAnnotationKey: "true"}); err != nil {
			return err
		}
	}
	for told := query.version; ; {
		if err := s.flush(); err != nil {
			return err
		}
		events, upTo, err := watcher.Next(ctx)
		if err != nil {
			return err
		}
		served := s.followDefinition()
		for _, event := range events {
			if err := s.putEntry(eventTypes[event.Type], event.Entry); err != nil {
				return err
			}
			told = event.Version
		}
		if len(events) == 0 && query.AllowWatchBookmarks && upTo > told {
			if err := s.putBookmark(upTo, nil); err != nil {
				return err
			}
			told = upTo
		}
		if !served {
			return nil
		}
	}
}

// followDefinition has a custom kind's events shown by its latest schema, and reports whether it is still served.
func (s *stream) followDefinition() (served bool) {
	kind := s.target.Kind
	if kind.Custom {
		if kind = s.server.CachedKinds().Lookup(kind.Group, kind.Version, kind.Plural); kind != nil {
			s.target.Kind, s.body = kind, kind.Resource
		}
	}
	return kind != nil
}

func (s *stream) putEntry(what watch.EventType, entry *store.Entry) error {
	return s.put(what, func(out *output) (err error) {
		if s.form.table {
			withColumns := !s.namedColumns
			s.namedColumns = true
			return s.putTable(out, metav1.ListMeta{ResourceVersion: entry.Version.String()}, []*store.Entry{entry}, withColumns)
		}
		out.buf, err = s.appendObject(out.buf, entry)
		return err
	})
}

// putBookmark sends an object that is empty but for its version.
func (s *stream) putBookmark(version api.Version, annotations map[string]string) error {
	return s.put(watch.Bookmark, func(out *output) (err error) {
		if s.form.table {
			return s.putTable(out, metav1.ListMeta{ResourceVersion: version.String()}, nil, false)
		}
		mark := metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ResourceVersion: version.String(), Annotations: annotations}}
		out.buf, err = s.form.appendMessage(out.buf, s.itemKind(), &mark)
		return err
	})
}

// put frames the object that encode writes as one event.
func (s *stream) put(what watch.EventType, encode func(*output) error) error {
	if s.out == nil {
		s.out, s.object = borrowOutput(s.w, 0), borrowOutput(nil, 0)
		s.object.whole = true
	}
	s.object.buf = s.object.buf[:0]
	if err := encode(s.object); err != nil {
		return err
	}
	buf, object := s.out.buf, s.object.buf
	if s.form.protobuf {
		buf = binary.BigEndian.AppendUint32(buf, uint32(fieldSize(len(what))+fieldSize(fieldSize(len(object)))))
		buf = appendHead(appendField(buf, fieldEventType, string(what)), fieldEventObject, fieldSize(len(object)))
		buf = appendField(buf, fieldRawExtension, object)
	} else {
		buf = append(append(append(buf, `{"type":"`...), what...), `","object":`...)
		buf = append(append(buf, object...), "}\n"...)
	}
	if s.out.buf = buf; len(buf) >= spillSize {
		return s.flush()
	}
	return nil
}

func (s *stream) flush() error {
	if time.Until(s.deadline) < stallLimit {
		s.deadline = time.Now().Add(stallLimit * 3 / 2)
		_ = s.control.SetWriteDeadline(s.deadline)
	}
	if s.out != nil {
		err := s.out.send()
		s.out.release()
		s.object.release()
		if s.out, s.object = nil, nil; err != nil {
			return err
		}
	}
	return s.control.Flush()
}
