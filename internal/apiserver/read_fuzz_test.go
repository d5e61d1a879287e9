package apiserver

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skiff-k8s/skiff/internal/api"
)

// FuzzContinueToken wants any text either refused as a bad request, or read as a token that reads back the same.
func FuzzContinueToken(f *testing.F) {
	f.Add(continueToken{Version: 42007, From: api.Key{Namespace: "default", Name: "web"}}.String())
	f.Add("e30")
	f.Fuzz(func(t *testing.T, text string) {
		token, err := parseContinueToken(text)
		if err != nil {
			if !apierrors.IsBadRequest(err) {
				t.Fatalf("got %v, want a bad request", err)
			}
			return
		}
		if again, err := parseContinueToken(token.String()); err != nil || again != token {
			t.Fatalf("%v reads back as %v, %v", token, again, err)
		}
	})
}
