package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/atomicfile"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

// Format is the version of everything in this file and in packing.go. It is written to the
// data folder, and as the first byte of each record. Records of both formats lie side by side.
const (
	Format = 2
	// plainFormat differs only in that its bodies are not packed.
	plainFormat = 1
)

// The keys in etcd.
const (
	// objects/RESOURCE/NAMESPACE/NAME holds the Record of an object's last change.
	objectPrefix = "objects/"
	// tombstones/SLOT holds the Record of a deletion, which leaves no value of its own to
	// carry a slot and provenance. It is read from the watch; later deletions overwrite it.
	tombstonePrefix = "tombstones/"
	// fences/LEASE holds a term, in decimal. Its revision gives the fence's epoch.
	fencePrefix = "fences/"
	// claims/NAME holds the key of the object that has the name.
	claimPrefix = "claims/"
	// gates/MEMBER/LANE is empty. Its revision is checked by each of a lane's transactions.
	gatePrefix = "gates/"
	// upkeep/turn holds the name of the member that is defragmenting, if one is.
	turnKey = "upkeep/turn"
	// upkeep/restored is empty. A restore puts it.
	restoredKey = "upkeep/restored"
)

// slots is how many versions one etcd revision has room for. etcd gives a whole
// transaction one revision, so a watcher cut off in the middle of one could not say
// where. A version is therefore the revision followed by three digits for the write's
// slot: 42007 is the eighth write of revision 42. The slot is stored in the record, so
// every member derives the same number, after a restart too.
const slots = 1000

func versionAt(revision int64, slot uint32) api.Version {
	return api.Version(revision)*slots + api.Version(slot)
}

// versionAfter is the version of the state that a whole revision leaves. No change has it.
func versionAfter(revision int64) api.Version { return versionAt(revision, slots-1) }

func revisionOf(version api.Version) int64 { return int64(version / slots) }

func objectKey(resource string, key api.Key) string {
	return objectPrefix + resource + "/" + key.Namespace + "/" + key.Name
}

func encodeRecord(record *skiffv1.Record) ([]byte, error) {
	value := append(make([]byte, 0, 1+proto.Size(record)), Format)
	return proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(value, record)
}

// decodeRecord reads the value of an object's key or of a tombstone.
func decodeRecord(etcdKey string, value []byte, revision int64) (*Entry, error) {
	if len(value) == 0 || value[0] != Format && value[0] != plainFormat {
		return nil, fmt.Errorf("%q is not stored in format %d or %d", etcdKey, plainFormat, Format)
	}
	var record skiffv1.Record
	if err := proto.Unmarshal(value[1:], &record); err != nil {
		return nil, fmt.Errorf("decode %q: %w", etcdKey, err)
	}
	if record.Slot >= slots-1 {
		return nil, fmt.Errorf("%q has slot %d, which no batch has", etcdKey, record.Slot)
	}
	if record.DeletedKey != "" {
		etcdKey = record.DeletedKey
	}
	resource, rest, _ := strings.Cut(strings.TrimPrefix(etcdKey, objectPrefix), "/")
	namespace, name, ok := strings.Cut(rest, "/")
	if !ok {
		return nil, fmt.Errorf("%q is not the key of an object", etcdKey)
	}
	stored, err := body{bytes: record.Body}, error(nil)
	if value[0] == Format && len(record.Body) > 0 {
		if stored, err = packedBody(record.Body); err != nil {
			return nil, fmt.Errorf("unpack %q: %w", etcdKey, err)
		}
	}
	return &Entry{
		Resource: resource, Key: api.Key{Namespace: namespace, Name: name}, Version: versionAt(revision, record.Slot),
		Node: record.Node, body: stored, provenance: record.Provenance, batch: record.Batch,
	}, nil
}

// checkFormat marks a data folder with this format before anything is written in it, and
// refuses, untouched, one of a format that it cannot read.
func checkFormat(dir string) error {
	path := filepath.Join(dir, "format")
	found, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	switch format := strings.TrimSpace(string(found)); format {
	case strconv.Itoa(Format):
		return nil
	case "", strconv.Itoa(plainFormat): // A crash may have left the mark empty.
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		return atomicfile.Write(path, fmt.Appendln(nil, Format), 0o600)
	default:
		return fmt.Errorf("%s holds data of format %q, and this skiff reads formats up to %d: use the skiff that wrote it", dir, format, Format)
	}
}
