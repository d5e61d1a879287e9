package store

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"slices"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// etcdLogger sends etcd's messages to the process's log. etcd warns at length about
// every member that is down, which here is everyday business, so below an error they
// count as debugging; trackQuorum tells the story instead.
func etcdLogger() *zap.Logger {
	return zap.New(zapcore.NewSamplerWithOptions(slogCore{}, time.Second, 5, 0))
}

type slogCore struct{ fields []zapcore.Field }

func slogLevel(level zapcore.Level) slog.Level {
	switch {
	case level >= zapcore.ErrorLevel:
		return slog.LevelError
	case level >= zapcore.InfoLevel:
		return slog.LevelDebug
	}
	return slog.LevelDebug - 4
}

func (slogCore) Enabled(level zapcore.Level) bool {
	return slog.Default().Enabled(context.Background(), slogLevel(level))
}

func (c slogCore) With(fields []zapcore.Field) zapcore.Core {
	return slogCore{slices.Concat(c.fields, fields)}
}

func (c slogCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if c.Enabled(entry.Level) {
		return checked.AddCore(entry, c)
	}
	return checked
}

func (c slogCore) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	values := zapcore.NewMapObjectEncoder()
	for _, field := range slices.Concat(c.fields, fields) {
		if err, ok := field.Interface.(error); ok && errors.Is(err, net.ErrClosed) {
			return nil // etcd takes the closing of its own listener for a failure
		}
		field.AddTo(values)
	}
	var attrs []slog.Attr
	for _, key := range slices.Sorted(maps.Keys(values.Fields)) {
		attrs = append(attrs, slog.Any(key, values.Fields[key]))
	}
	slog.LogAttrs(context.Background(), slogLevel(entry.Level), "etcd: "+entry.Message, attrs...)
	return nil
}

func (slogCore) Sync() error { return nil }
