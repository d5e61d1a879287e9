package check

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// texts are all of up to four characters from a small alphabet, and some around each limit of length.
func texts() []string {
	all := []string{""}
	for i := 0; utf8.RuneCountInString(all[i]) < 4; i++ {
		for _, c := range "az0A-_./ é" {
			all = append(all, all[i]+string(c))
		}
	}
	for _, limit := range []int{15, 63, 253} {
		for length := limit - 2; length <= limit+1; length++ {
			long := strings.Repeat("a", length)
			all = append(all, long, long+"-", long+"/a", "a/"+long, long+".a")
		}
	}
	return all
}

func TestFormatsAgreeWithTheLibrary(t *testing.T) {
	prefix := func(valid func(string, bool) []string) Format {
		return func(text string) []string { return valid(text, true) }
	}
	for name, pair := range map[string][2]Format{
		"DNSLabel":      {DNSLabel, validation.IsDNS1123Label},
		"DNSSubdomain":  {DNSSubdomain, validation.IsDNS1123Subdomain},
		"SubdomainName": {prefix(SubdomainName), prefix(apivalidation.NameIsDNSSubdomain)},
		"LabelKey":      {LabelKey, content.IsLabelKey},
		"LabelValue":    {LabelValue, content.IsLabelValue},
		"DataKey":       {DataKey, validation.IsConfigMapKey},
		"PortName":      {PortName, validation.IsValidPortName},
	} {
		for _, text := range texts() {
			if got, want := pair[0](text), pair[1](text); !slices.Equal(got, want) {
				t.Errorf("%s(%q) = %q, want %q", name, text, got, want)
			}
		}
	}
}

func TestValidInputAllocatesNothing(t *testing.T) {
	var problems field.ErrorList
	labels, port := map[string]string{"example.test/tier": "web"}, int32(80)
	allocations := testing.AllocsPerRun(10, func() {
		f := Root(&problems).Child("spec").Child("containers").Index(0)
		f.Child("name").RequiredIs("main", DNSLabel)
		f.Child("labels").Labels(labels)
		Between(f.Key("port"), &port, 1, 100)
		OneOf(f.Child("protocol"), "TCP", "TCP", "UDP")
	})
	if allocations > 0 || len(problems) > 0 {
		t.Errorf("%v allocations, and problems %v", allocations, problems)
	}
}

func TestPath(t *testing.T) {
	var problems field.ErrorList
	Root(&problems).Child("spec").Child("containers").Index(2).Child("limits").Key("cpu").Required("")
	if got := problems[0].Field; got != "spec.containers[2].limits[cpu]" {
		t.Errorf("got %s", got)
	}
}

func TestCountOrPercent(t *testing.T) {
	for text, valid := range map[string]bool{
		"0%": true, "100%": true, "101%": false, "5": false, "%": false, "-1%": false, "+1%": false, "1.5%": false, "99999999999999999999%": false,
	} {
		var problems field.ErrorList
		Root(&problems).Child("share").CountOrPercent(new(intstr.FromString(text)), 100)
		if (len(problems) == 0) != valid {
			t.Errorf("%q: problems are %v", text, problems)
		}
	}
}

func TestSeenPastItsArray(t *testing.T) {
	var seen Seen[int]
	for round, again := range []bool{false, true} {
		for n := range 20 {
			if seen.Again(n) != again {
				t.Errorf("round %d: wrong about %d", round, n)
			}
		}
	}
}
