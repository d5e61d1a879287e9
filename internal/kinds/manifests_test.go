package kinds

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/skiff-k8s/skiff/internal/api"
)

var (
	kubeconfig = flag.String("cluster", "", "send the manifests to the new, empty cluster of this kubeconfig")
	record     = flag.Bool("record", false, "write the answers to testdata, in place of comparing them")
)

// knownDifferences are the manifests that skiff answers otherwise, and why.
var knownDifferences = map[string]string{
	"Node plain":                  "a new node is not tainted not-ready, since the scheduler reads the Ready condition itself",
	"Pod owner-without-uid":       "the newer library adds the reference's index to the path",
	"StatefulSet claims":          "the stored form has no place for a claim template's apiVersion and kind",
	"CSINode plain":               "the newer type has a status",
	"VolumeAttributesClass plain": "nothing uses the class, so no finalizer protects it",
}

// TestAnswersAgreeWithKubernetes sends each manifest in testdata/manifests, and compares
// the answer with the one that Kubernetes 1.34 gave, in the .txt file beside it: the
// status code, and then the fields and types of the problems, or the defaults and the table.
// A manifest with a `then` is created, and answered for that strategic merge patch.
func TestAnswersAgreeWithKubernetes(t *testing.T) {
	var to server = &inProcess{}
	if *kubeconfig != "" {
		to = connect(t, *kubeconfig)
	}
	files, err := filepath.Glob("testdata/manifests/*.yaml")
	must(t, err)
	for _, file := range files {
		recording := strings.TrimSuffix(file, ".yaml") + ".txt"
		var answers []string
		for _, m := range readManifests(t, file) {
			answers = append(answers, m.title()+"\n"+answer(t, to, m)+"\n")
		}
		if *record {
			must(t, os.WriteFile(recording, []byte(strings.Join(answers, "\n")), 0o644))
			continue
		}
		text, err := os.ReadFile(recording)
		must(t, err)
		compareAnswers(t, answers, strings.Split(string(text), "\n\n"))
	}
}

func compareAnswers(t *testing.T, answers, recorded []string) {
	if len(answers) != len(recorded) {
		t.Fatalf("%d manifests have %d recorded answers", len(answers), len(recorded))
	}
	for i := range answers {
		got, want := strings.TrimSpace(answers[i]), strings.TrimSpace(recorded[i])
		title, _, _ := strings.Cut(got, "\n")
		gotLines, wantLines := strings.Split(got, "\n"), strings.Split(want, "\n")
		switch why, known := knownDifferences[title]; {
		case known && got == want:
			t.Errorf("%s no longer differs (%s)", title, why)
		case known && gotLines[1] != wantLines[1]:
			t.Errorf("%s: got %s, and Kubernetes %s", title, gotLines[1], wantLines[1])
		case !known && got != want:
			t.Errorf("%s\nonly skiff:      %s\nonly Kubernetes: %s", title, without(gotLines, wantLines), without(wantLines, gotLines))
		}
	}
}

func without(lines, others []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) }), "\n\t")
}

const manifestNamespace = "manifests"

type manifest struct {
	kind        *Kind
	name        string
	body, patch []byte
}

func (m manifest) title() string { return m.kind.Kind + " " + m.name }

func readManifests(t testing.TB, file string) (manifests []manifest) {
	text, err := os.ReadFile(file)
	must(t, err)
	for _, document := range strings.Split(string(text), "---\n")[1:] {
		var obj unstructured.Unstructured
		must(t, yaml.Unmarshal([]byte(document), &obj))
		m := manifest{kind: kindNamed(obj.GetKind()), name: obj.GetName()}
		if m.kind.Namespaced {
			obj.SetNamespace(manifestNamespace)
		}
		if then, found := obj.Object["then"]; found {
			m.patch = encode(t, then)
			delete(obj.Object, "then")
		}
		m.body = encode(t, obj.Object)
		manifests = append(manifests, m)
	}
	return manifests
}

func encode(t testing.TB, value any) []byte {
	text, err := json.Marshal(value)
	must(t, err)
	return text
}

func answer(t *testing.T, to server, m manifest) string {
	if m.patch != nil {
		patched, err := to.createAndPatch(t, m)
		switch {
		case err != nil:
			return describeRefusal(err)
		case m.kind.Resource == api.Services.Resource:
			// No controller changes a Service's spec, so what the patch left can be compared.
			var svc struct {
				Spec map[string]any `json:"spec"`
			}
			must(t, json.Unmarshal(patched, &svc))
			return "accepted\n" + steady(string(encode(t, svc)))
		default:
			return "accepted"
		}
	}
	created, table, err := to.dryRun(t, m)
	if err != nil {
		return describeRefusal(err)
	}
	return steady("accepted\n" + describeDefaults(t, m.body, created) + "\n" + describeTable(table))
}

func describeRefusal(err error) string {
	status := api.StatusOf(err)
	var problems []string
	if status.Details != nil {
		for _, cause := range status.Details.Causes {
			problems = append(problems, fmt.Sprintf("%s: %s", cause.Field, cause.Type))
		}
	}
	slices.Sort(problems)
	return strings.Join(append([]string{fmt.Sprintf("refused %d", status.Code)}, slices.Compact(problems)...), "\n")
}

// describeDefaults is what the server added to an object, as a merge patch.
func describeDefaults(t *testing.T, sent, created []byte) string {
	created, err := jsonpatch.MergePatch(created, []byte(`{"metadata": {"uid": null, "creationTimestamp": null, "managedFields": null, "resourceVersion": null}}`))
	must(t, err)
	added, err := jsonpatch.CreateMergePatch(sent, created)
	must(t, err)
	return string(added)
}

// describeTable shows a wide column in brackets.
func describeTable(table *metav1.Table) string {
	var cells []string
	for i, column := range table.ColumnDefinitions {
		cell := fmt.Sprintf("%s: %v", column.Name, table.Rows[0].Cells[i])
		if column.Priority > 0 {
			cell = "[" + cell + "]"
		}
		cells = append(cells, cell)
	}
	return strings.Join(cells, " | ")
}

// varying is what differs from one answer to the next, with what stands for it.
var varying = map[*regexp.Regexp]string{
	regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`):                         "UID",
	regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]{8}Z`):                                         "TIME",
	regexp.MustCompile(`kube-api-access-\w{5}`):                                             "kube-api-access-RANDOM",
	regexp.MustCompile(`\b10\.(96|0)\.\d+\.\d+([" ])`):                                      "ADDRESS$2",
	regexp.MustCompile(`:3[012]\d{3}\b`):                                                    ":NODEPORT",
	regexp.MustCompile(`"annotations":\{"deprecated.daemonset.template.generation":"1"\},`): "", // skiff does not keep it.
	regexp.MustCompile(`Age: \w+`):                                                          "Age",
}

func steady(text string) string {
	for pattern, stand := range varying {
		text = pattern.ReplaceAllString(text, stand)
	}
	return text
}
