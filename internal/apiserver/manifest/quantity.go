package manifest

import (
	"bytes"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/skiff-k8s/skiff/internal/api"
)

const (
	maxQuantityDigits = 64
	maxExponentDigits = 3
)

// ScreenQuantities refuses an object, in JSON or protobuf, that has a quantity such as
// 1e999999999. Merely decoding or comparing one takes minutes and gigabytes.
//
// The same text is harmless in any other field, and only decoding tells which field it
// is in. So each such number is spoilt in a copy, and the copy is decoded: a plain
// string does not mind, and a quantity fails at once. TestEnormousQuantityIsRefused guards this.
func ScreenQuantities(of *api.Resource, encoded []byte, decode func(api.Object, []byte) error) error {
	if of.Custom {
		return nil
	}
	spoilt := spoilEnormousNumbers(encoded)
	if spoilt == nil {
		return nil
	}
	err := decode(of.New(), spoilt)
	if errors.Is(err, resource.ErrFormatWrong) || errors.Is(err, resource.ErrSuffix) {
		return fmt.Errorf("%w, with at most %d digits and an exponent of at most %d", resource.ErrFormatWrong, maxQuantityDigits, maxExponentDigits)
	}
	return err
}

// spoilEnormousNumbers returns a copy in which each has a letter for a digit, or nil if there are none.
func spoilEnormousNumbers(encoded []byte) (spoilt []byte) {
	for end := 0; end < len(encoded); end++ {
		start := end
		for end < len(encoded) && '0' <= encoded[end] && encoded[end] <= '9' {
			end++
		}
		if digits := end - start; digits > maxQuantityDigits || digits > maxExponentDigits && endsInExponent(encoded[:start]) {
			if spoilt == nil {
				spoilt = bytes.Clone(encoded)
			}
			// The letter is valid in base64 and in a \u escape. The first digits might be protobuf's own.
			spoilt[start+maxExponentDigits-1] = 'f'
		}
	}
	return spoilt
}

// endsInExponent reports whether text ends as in "1.5e-", but not as part of a UID or a hash may.
func endsInExponent(text []byte) bool {
	text = bytes.TrimSuffix(bytes.TrimSuffix(text, []byte("-")), []byte("+"))
	if len(text) == 0 || text[len(text)-1]|0x20 != 'e' {
		return false
	}
	text = text[:len(text)-1]
	before := bytes.TrimRight(text, "0123456789.+-")
	inHex := len(before) > 0 && 'a' <= before[len(before)-1] && before[len(before)-1] <= 'f'
	return !inHex || len(text)-len(before) > maxQuantityDigits // that letter may be protobuf's length of a long text
}
