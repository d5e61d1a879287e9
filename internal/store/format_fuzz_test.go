package store

import (
	"bytes"
	"testing"

	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

// FuzzRecord reads any key and value as a stored record. What is accepted must read back the same.
func FuzzRecord(f *testing.F) {
	for key, record := range map[string]*skiffv1.Record{
		"objects/pods/default/web": {Slot: 7, Node: "node-1", Body: pack([]byte("\n\x03\n\x01a")), Provenance: []byte("\n\x05admin")},
		"tombstones/3":             {Slot: 3, DeletedKey: "objects/nodes//node-1"},
	} {
		value, _ := encodeRecord(record)
		f.Add(key, value)
	}
	f.Fuzz(func(t *testing.T, key string, value []byte) {
		const revision = 42
		entry, err := decodeRecord(key, value, revision)
		if err != nil {
			return
		}
		entry.Labels()
		if revisionOf(entry.Version) != revision || entry.Version == versionAfter(revision) {
			t.Fatalf("a record of revision %d has version %d", revision, entry.Version)
		}
		value, err = encodeRecord(&skiffv1.Record{Slot: uint32(entry.Version % slots), Node: entry.Node, Body: pack(entry.Body())})
		must(t, err)
		again, err := decodeRecord(objectKey(entry.Resource, entry.Key), value, revision)
		must(t, err)
		if again.Resource != entry.Resource || again.Key != entry.Key || again.Version != entry.Version || !bytes.Equal(again.Body(), entry.Body()) {
			t.Fatalf("%+v reads back as %+v", entry, again)
		}
	})
}
