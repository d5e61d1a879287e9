package owned

import "bytes"

// SameStatus compares two statuses as the store would, without reflection.
func SameStatus[S interface{ Marshal() ([]byte, error) }](a, b S) bool {
	first, _ := a.Marshal() // It cannot fail.
	second, _ := b.Marshal()
	return bytes.Equal(first, second)
}
