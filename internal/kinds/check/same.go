package check

import (
	"bytes"

	"k8s.io/apimachinery/pkg/api/equality"
)

// Same reports whether two parts of objects mean the same. Equal encodings settle
// the common case; reflection is left to tell that 1Gi is 1024Mi.
func Same[S any, T interface {
	*S
	Marshal() ([]byte, error)
}](a, b T) bool {
	if a == nil || b == nil {
		return a == b
	}
	first, firstErr := a.Marshal()
	second, secondErr := b.Marshal()
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second) || equality.Semantic.DeepEqual(a, b)
}
