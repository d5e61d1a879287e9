package kubeconfig

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"
)

const theirs = `# work clusters
apiVersion: v1
kind: Config
current-context: prod
clusters:
- name: prod
  cluster: &prod
    server: https://prod.example.test # do not break
    certificate-authority: certs/ca.crt
    future-field: 1.10
- name: skiff-a-b
  cluster: *prod
contexts:
- name: prod
  context: {cluster: prod, user: "007"}
users:
- name: "007"
  user:
    token: "no"
`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func cluster(name string) Cluster {
	return Cluster{name: name, authority: "Y2E=", certificate: "Y2VydA==", key: "a2V5",
		servers: []Server{{Address: "127.0.0.1:1"}, {Name: "apiserver-1", Address: "127.0.0.1:2"}}}
}

func file(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config")
	must(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func load(t *testing.T, path string) *clientapi.Config {
	t.Helper()
	config, err := clientcmd.LoadFromFile(path)
	must(t, err)
	return config
}

func TestMergeAndRemoveLeaveOtherEntries(t *testing.T) {
	asJSON, err := yaml.YAMLToJSON([]byte(theirs))
	must(t, err)
	for name, content := range map[string]string{
		"YAML": theirs, "JSON": string(asJSON), "Windows": "\ufeff" + strings.ReplaceAll(theirs, "\n", "\r\n"),
		"markers": "---\n" + theirs + "---\n", "empty": "", "comment": "# nothing yet\n", "braces": "{}",
		"nulls": "apiVersion: v1\nclusters: null\ncontexts: []\nusers:\nkind: Config\n",
	} {
		t.Run(name, func(t *testing.T) {
			path := file(t, content)
			before := load(t, path)
			must(t, cluster("a").MergeInto(path))
			must(t, cluster("a").MergeInto(path))
			merged := load(t, path)
			must(t, clientcmd.ConfirmUsable(*merged, "skiff-a.apiserver-1"))
			if merged.CurrentContext != "skiff-a" || merged.Clusters["skiff-a"].Server != "https://127.0.0.1:1" {
				t.Errorf("merged: %+v", merged)
			}
			must(t, cluster("a").RemoveFrom(path))
			before.CurrentContext = ""
			if after := load(t, path); !reflect.DeepEqual(before, after) {
				t.Errorf("before: %+v\nafter: %+v", before, after)
			}
		})
	}
}

func TestMergeKeepsCommentsLinksAndTheNamespace(t *testing.T) {
	target := file(t, strings.Replace(theirs, "contexts:\n", "contexts:\n- {name: skiff-a, context: {namespace: mine}}\n", 1))
	link := filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(target, link))
	must(t, cluster("a").MergeInto(link))
	content, err := os.ReadFile(target)
	must(t, err)
	for _, want := range []string{"# work clusters", "# do not break", "future-field: 1.10", "namespace: mine", "client-key-data"} {
		if !strings.Contains(string(content), want) {
			t.Errorf("%q is missing from:\n%s", want, content)
		}
	}
	if info, _ := os.Stat(target); info.Mode() != 0o600 {
		t.Errorf("a file with a key is %v", info.Mode())
	}
}

func TestRemoveSparesANamesake(t *testing.T) {
	path, namesake := file(t, ""), cluster("a")
	namesake.authority = "b3RoZXI="
	must(t, namesake.MergeInto(path))
	must(t, cluster("a").RemoveFrom(path))
	must(t, clientcmd.ConfirmUsable(*load(t, path), ""))
}

func TestConcurrentMergesLoseNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "config")
	var wg sync.WaitGroup
	for i := range 4 {
		wg.Go(func() {
			if err := cluster(fmt.Sprint("c", i)).MergeInto(path); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if users := load(t, path).AuthInfos; len(users) != 4 {
		t.Errorf("got %d users of 4", len(users))
	}
}

func TestChoose(t *testing.T) {
	present, absent := file(t, theirs), filepath.Join(t.TempDir(), "absent")
	for want, paths := range map[string][]string{present: {absent, present, file(t, "")}, absent: {os.DevNull, absent, absent + "2"}, "": {os.DevNull}} {
		if got, err := Choose(paths); got != want || err != nil {
			t.Errorf("of %v: got %q (%v), want %q", paths, got, err, want)
		}
	}
	for _, path := range []string{t.TempDir(), file(t, "a: ["), file(t, "words"), file(t, "kind: Pod"), file(t, "users: {a: b}")} {
		if _, err := Choose([]string{path}); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}
