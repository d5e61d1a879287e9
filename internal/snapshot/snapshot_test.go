package snapshot

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func read(t *testing.T, file []byte) (Header, string, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "snapshot")
	if err := os.WriteFile(path, file, 0o600); err != nil {
		t.Fatal(err)
	}
	var content strings.Builder
	header, err := Read(path, &content)
	return header, content.String(), err
}

func TestNoDamageGoesUnnoticed(t *testing.T) {
	const content = "the bytes of an etcd file"
	var file bytes.Buffer
	if err := Write(&file, Header{Cluster: "c", Revision: 42, Bytes: int64(len(content))}, strings.NewReader(content)); err != nil {
		t.Fatal(err)
	}
	want, got, err := read(t, file.Bytes())
	if err != nil || got != content || want.Revision != 42 {
		t.Fatalf("got %+v, %q, %v", want, got, err)
	}
	for i := range file.Len() {
		if _, _, err := read(t, file.Bytes()[:i]); err == nil {
			t.Errorf("a file cut at %d was accepted", i)
		}
		flipped := slices.Clone(file.Bytes())
		flipped[i] ^= 0x10
		if header, got, err := read(t, flipped); err == nil && (header != want || got != content) {
			t.Errorf("a change to byte %d gave %+v and %q", i, header, got)
		}
	}
}

func TestSnapshotOfFormat1IsRead(t *testing.T) {
	var file bytes.Buffer
	packed := gzip.NewWriter(&file)
	_, _ = io.WriteString(packed, `{"kind":"skiff snapshot","format":1,"cluster":"c","taken":"2027-01-02T15:30:00Z","revision":42,"bytes":4}`+"\netcd")
	_ = packed.Close()
	if header, got, err := read(t, file.Bytes()); err != nil || got != "etcd" || header.Revision != 42 {
		t.Errorf("got %+v, %q, %v", header, got, err)
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	for content, want := range map[string]string{
		"some text\n": "not a skiff snapshot",
		`{"kind": "skiff snapshot", "format": 3}` + "\n": "format 3",
	} {
		var file bytes.Buffer
		packed := gzip.NewWriter(&file)
		_, _ = io.WriteString(packed, content)
		_ = packed.Close()
		if _, _, err := read(t, file.Bytes()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}
