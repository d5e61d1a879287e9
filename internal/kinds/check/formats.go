package check

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Format returns what is wrong with a text, or nothing.
//
// The formats here accept common values at a glance and leave the rest to the
// library, whose verdict is final. TestFormatsAgreeWithTheLibrary guards that.
type Format func(text string) []string

// Is checks that value has a format.
func (f *Field) Is(value string, format Format) {
	for _, why := range format(value) {
		f.Invalid(value, why)
	}
}

// RequiredIs is Is for a value whose absence is reported as such.
func (f *Field) RequiredIs(value string, format Format) {
	if f.Present(value) {
		f.Is(value, format)
	}
}

// OptionalIs is Is for a value that may be empty.
func (f *Field) OptionalIs(value string, format Format) {
	if value != "" {
		f.Is(value, format)
	}
}

// DNSLabel is the format of the names of containers, volumes and namespaces.
func DNSLabel(text string) []string {
	if len(text) <= validation.DNS1123LabelMaxLength && isDNSWord(text) {
		return nil
	}
	return validation.IsDNS1123Label(text)
}

// DNSSubdomain is the format of most objects' names.
func DNSSubdomain(text string) []string {
	if isSubdomain(text) {
		return nil
	}
	return validation.IsDNS1123Subdomain(text)
}

// SubdomainName is DNSSubdomain for a name or, with prefix, for a generateName.
func SubdomainName(name string, prefix bool) []string {
	stem := name
	if prefix {
		stem = strings.TrimSuffix(name, "-")
	}
	if len(name) <= validation.DNS1123SubdomainMaxLength && isSubdomain(stem) {
		return nil
	}
	return apivalidation.NameIsDNSSubdomain(name, prefix)
}

// LabelKey is a name with an optional domain before it, such as "example.com/tier".
func LabelKey(text string) []string {
	domain, name, qualified := strings.Cut(text, "/")
	if qualified && isSubdomain(domain) && isLabelWord(name) || !qualified && isLabelWord(text) {
		return nil
	}
	return content.IsLabelKey(text)
}

// LabelValue is the format of a label's value.
func LabelValue(text string) []string {
	if text == "" || isLabelWord(text) {
		return nil
	}
	return content.IsLabelValue(text)
}

// DataKey is the format of a key in a ConfigMap or a Secret.
func DataKey(text string) []string {
	if isLabelWord(text) {
		return nil
	}
	return validation.IsConfigMapKey(text)
}

// PortName is the format of a container port's name.
func PortName(text string) []string {
	if len(text) <= 15 && isDNSWord(text) && text[0] >= 'a' && !strings.Contains(text, "--") {
		return nil
	}
	return validation.IsValidPortName(text)
}

// RelativePath is a path that stays below the directory it starts from.
func RelativePath(text string) []string {
	if strings.HasPrefix(text, "/") {
		return []string{"must be a relative path"}
	}
	return NoBacksteps(text)
}

// NoBacksteps is a path with no ".." in it.
func NoBacksteps(text string) []string {
	for part := range strings.SplitSeq(text, "/") {
		if part == ".." {
			return []string{"must not contain '..'"}
		}
	}
	return nil
}

func isLowerOrDigit(c byte) bool { return 'a' <= c && c <= 'z' || '0' <= c && c <= '9' }

func isDNSWord(text string) bool {
	for i := range len(text) {
		inside := 0 < i && i < len(text)-1
		if c := text[i]; !isLowerOrDigit(c) && (c != '-' || !inside) {
			return false
		}
	}
	return text != ""
}

func isSubdomain(text string) bool {
	for word := range strings.SplitSeq(text, ".") {
		if !isDNSWord(word) {
			return false
		}
	}
	return len(text) <= validation.DNS1123SubdomainMaxLength
}

func isLabelWord(text string) bool {
	for i := range len(text) {
		switch c := text[i]; {
		case isLowerOrDigit(c), 'A' <= c && c <= 'Z':
		case (c == '-' || c == '_' || c == '.') && 0 < i && i < len(text)-1:
		default:
			return false
		}
	}
	return text != "" && len(text) <= content.LabelValueMaxLength
}
