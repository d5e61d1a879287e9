// Package snapshot is the file that `skiff snapshot save` writes: in gzip, whose checksum
// covers all of it, a Header as one line of JSON and then one member's etcd file.
package snapshot

import (
	"bufio"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

// format is the version of the newest records that the file may hold. Its layout has never changed.
const (
	kind   = "skiff snapshot"
	format = 2
)

// Header says what a snapshot holds.
type Header struct {
	Kind   string `json:"kind"`
	Format int    `json:"format"`
	// Cluster is what ClusterOf says of the cluster that it was taken from.
	Cluster string    `json:"cluster"`
	Taken   time.Time `json:"taken"`
	// Revision is etcd's, at the end of the snapshot or a little later.
	Revision int64 `json:"revision"`
	// Bytes is the size of the etcd file.
	Bytes int64 `json:"bytes"`
}

// ClusterOf names a cluster by its certificate authority, which it keeps for life.
func ClusterOf(authorityPEM []byte) string { return fmt.Sprintf("%x", sha256.Sum256(authorityPEM)) }

// Write writes a snapshot. It fills in the header's kind and format.
func Write(w io.Writer, header Header, etcdFile io.WriterTo) error {
	header.Kind, header.Format = kind, format
	packed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
	if err := json.NewEncoder(packed).Encode(header); err != nil {
		return err
	}
	if _, err := etcdFile.WriteTo(packed); err != nil {
		return err
	}
	return packed.Close()
}

// Read copies the etcd file out of the snapshot at path. It fails unless all is sound.
func Read(path string, etcdFile io.Writer) (header Header, err error) {
	file, err := os.Open(path)
	if err != nil {
		return header, err
	}
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	if err != nil {
		return header, fmt.Errorf("%s is not a skiff snapshot: %w", path, err)
	}
	content := bufio.NewReader(unpacked)
	line, err := content.ReadSlice('\n')
	switch {
	case err != nil || json.Unmarshal(line, &header) != nil || header.Kind != kind:
		return header, fmt.Errorf("%s is not a skiff snapshot, or its beginning is damaged", path)
	case header.Format < 1 || header.Format > format:
		return header, fmt.Errorf("%s is a snapshot of format %d, and this skiff reads formats up to %d: use the skiff that wrote it", path, header.Format, format)
	}
	// Asking for one byte more reaches the checksum.
	copied, err := io.Copy(etcdFile, io.LimitReader(content, header.Bytes+1))
	if err == nil && copied != header.Bytes {
		err = errors.New("its length is wrong")
	}
	if unwritable := new(os.PathError); err != nil && !errors.As(err, &unwritable) {
		err = fmt.Errorf("%s is damaged: %w", path, err)
	}
	return header, err
}

// stride is how far a restore moves the revision on: 115 days of 1,000 transactions a second.
const stride = 10_000_000_000

// NextRevision is the revision at which a restored cluster begins.
//
// Clients have seen versions from after the snapshot, and how late they were may be lost
// with the members. So a restore skips far beyond the snapshot, and beyond the cluster's
// last restore, which may have been of this same file.
func NextRevision(snapshot, lastRestore int64) int64 {
	return max(snapshot, lastRestore) + stride
}

// FirstTerm is the least term of a leader in a cluster restored at a revision. Terms skip
// as revisions do, so that none is used twice.
func FirstTerm(revision int64) uint64 { return uint64(revision/stride) * 100_000 }
