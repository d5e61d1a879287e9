// Package docs checks that what the pages name exists: links, headings, paths, make targets, tests and metrics.
package docs

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

var tree = os.DirFS("../..")

// texts returns the content of each of the project's files that has that ending, by its path.
func texts(t *testing.T, ending string) map[string]string {
	found := map[string]string{}
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if name == ".git" || name == "dist" {
			return fs.SkipDir
		}
		if err != nil || entry.IsDir() || !strings.HasSuffix(name, ending) {
			return err
		}
		content, err := fs.ReadFile(tree, name)
		found[name] = string(content)
		return err
	})
	if err != nil || len(found) == 0 {
		t.Fatalf("found %d files that end in %s: %v", len(found), ending, err)
	}
	return found
}

// all returns what the first group of pattern takes, at each match.
func all(pattern, text string) (taken []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		taken = append(taken, match[1])
	}
	return taken
}

func comments(source string) string { return strings.Join(all(`(?m)^\s*//(.*)`, source), "\n") }

func exists(pattern string) bool {
	matches, _ := fs.Glob(tree, path.Clean(pattern))
	return len(matches) > 0
}

func hasHeading(page, anchor string) bool {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range all(`(?m)^#+ (.*)`, page) {
		if strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}

func TestLinksResolve(t *testing.T) {
	pages := texts(t, ".md")
	for name, page := range pages {
		for _, link := range all(`\]\(([^):]+)\)`, page) {
			file, anchor, _ := strings.Cut(link, "#")
			target := name
			if file != "" {
				target = path.Join(path.Dir(name), file)
			}
			if !exists(target) || anchor != "" && !hasHeading(pages[target], anchor) {
				t.Errorf("%s: the link %s leads nowhere", name, link)
			}
		}
	}
}

func TestReadmeListsEveryPage(t *testing.T) {
	pages := texts(t, ".md")
	for name := range pages {
		if path.Dir(name) == "docs" && !strings.Contains(pages["README.md"], "("+name+")") {
			t.Errorf("the README has no link to %s", name)
		}
	}
}

func TestNamedPathsExist(t *testing.T) {
	files := texts(t, ".md")
	for name, source := range texts(t, ".go") {
		files[name] = comments(source)
	}
	for name, text := range files {
		for _, named := range all("[\\s`](?:\\./)?((?:cmd|deploy|docs|examples|internal|proto|test|tools)/[\\w@*./-]*[\\w*])", text) {
			if !exists(named) {
				t.Errorf("%s: there is no %s", name, named)
			}
		}
	}
}

// A comment that names the test which guards an invariant is only worth something while that test exists.
func TestTestsNamedInCommentsExist(t *testing.T) {
	sources, declared := texts(t, ".go"), map[string]bool{}
	for _, source := range sources {
		for _, test := range all(`func (Test\w+)`, source) {
			declared[test] = true
		}
	}
	for name, source := range sources {
		for _, test := range all(`\b(Test[A-Z]\w+)`, comments(source)) {
			if !declared[test] {
				t.Errorf("%s: there is no %s", name, test)
			}
		}
	}
}

func TestNamedTargetsTestsAndMetricsExist(t *testing.T) {
	makefile := texts(t, "Makefile")["Makefile"]
	var code strings.Builder
	for _, source := range texts(t, ".go") {
		code.WriteString(source)
	}
	for name, page := range texts(t, ".md") {
		for _, kind := range []struct{ pattern, source, before, after string }{
			{"(?m)(?:^|`|sudo )make ([a-z-]+)(?:`|$| +[A-Z#])", makefile, "\n", ":"},
			{`-fuzz (Fuzz\w+)`, code.String(), "func ", "("},
			{`(?:-bench |BENCH=)([A-Z]\w+)`, code.String(), "func Benchmark", ""},
			{`\b(skiff_\w+)`, code.String(), `"`, `"`},
		} {
			for _, named := range all(kind.pattern, page) {
				if !strings.Contains(kind.source, kind.before+named+kind.after) {
					t.Errorf("%s: there is no %s", name, named)
				}
			}
		}
	}
}
