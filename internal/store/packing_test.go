package store

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestPhrasesNeverChange(t *testing.T) {
	if got := fmt.Sprintf("%x", sha256.Sum256([]byte(phrases))); got != "903a5331d3fba5804046efd610c0a8fcc5545fba125012b774751da899deb6c2" {
		t.Errorf("the phrases have the hash %s: stored objects refer to them, so new ones need a new format", got)
	}
}

func TestPackedBodiesReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 2000 {
		// Runs of the phrases, of noise and of what came before, up to the largest object.
		plain, size := []byte{0}, random.IntN(4000)
		if round%200 == 0 {
			size = MaxObjectBytes
		}
		for len(plain) < size {
			from := [][]byte{[]byte(phrases), fmt.Append(nil, random.Uint64()), plain}[random.IntN(3)]
			start := random.IntN(len(from))
			plain = append(plain, from[start:min(len(from), start+random.IntN(300))]...)
		}
		packed, err := packedBody(pack(plain))
		must(t, err)
		if got := packed.appendTo([]byte("x")); packed.len() != len(plain) || got[0] != 'x' || !bytes.Equal(got[1:], plain) {
			t.Fatalf("round %d: a body of %d bytes reads back as %d others", round, len(plain), len(got)-1)
		}
	}
}
