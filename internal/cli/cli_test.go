package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/skiff-k8s/skiff/internal/version"
)

func TestVersionIsShown(t *testing.T) {
	for _, arg := range []string{"version", "--version"} {
		var out strings.Builder
		if code := Run([]string{"skiff", arg}, &out, &out); code != 0 || !strings.HasPrefix(out.String(), "skiff version "+version.Skiff+"\n") {
			t.Errorf("skiff %s: exit code %d, and %q", arg, code, &out)
		}
	}
}

func TestMisspeltSubcommandIsNotUnderstood(t *testing.T) {
	for _, family := range new(app).root().Commands() {
		if !family.HasSubCommands() {
			continue
		}
		var out strings.Builder
		if code := Run([]string{"skiff", family.Name(), "misspelt"}, &out, &out); code != 2 {
			t.Errorf("skiff %s misspelt: exit code %d, and %q", family.Name(), code, &out)
		}
	}
}

func TestDocumentedCommandsAndFlagsExist(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	labs, _ := filepath.Glob("../../docs/labs/*.md")
	// A command is in backquotes or begins a line of code, and ends where other text or another command begins.
	command := regexp.MustCompile("(?m)(?:`|^|bin/|\\$ +|\\$\\()skiff ([a-z][^`#|>()\n]*)")
	blocks, flag := regexp.MustCompile("(?s)```(?:sh|console)\n.*?```|`[^`\n]+`"), regexp.MustCompile(`[ \[]--([a-z-]+)`)
	root, seen := new(app).root(), 0
	root.InitDefaultCompletionCmd()
	for _, path := range slices.Concat(pages, labs, []string{"../../README.md"}) {
		page, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range command.FindAllStringSubmatch(strings.Join(blocks.FindAllString(string(page), -1), "\n"), -1) {
			seen++
			cmd, _, err := root.Find(strings.Fields(match[1]))
			if err != nil || cmd == root {
				t.Errorf("%s: there is no `skiff %s`", path, match[1])
				continue
			}
			for _, name := range flag.FindAllStringSubmatch(match[1], -1) {
				if !cmd.DisableFlagParsing && cmd.Flag(name[1]) == nil {
					t.Errorf("%s: `%s` has no --%s", path, cmd.CommandPath(), name[1])
				}
			}
		}
	}
	if seen == 0 {
		t.Error("the pages show no command")
	}
}
