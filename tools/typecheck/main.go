// Typecheck fails if the packages that it is given would not compile for one of the platforms.
// It reads types from source and makes no code, so it takes seconds where a first cross-build
// takes minutes. Of other modules it checks only the declarations.
//
//	go run ./tools/typecheck 'darwin/arm64 linux/arm64' ./cmd/...
package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/tools/go/packages"
)

func main() {
	if len(os.Args) < 3 {
		fmt.Fprintln(os.Stderr, "usage: typecheck 'OS/ARCH...' PACKAGE...")
		os.Exit(2)
	}
	for platform := range strings.FieldsSeq(os.Args[1]) {
		if err := check(platform, os.Args[2:]); err != nil {
			fmt.Fprintf(os.Stderr, "%s:\n%v\n", platform, err)
			os.Exit(1)
		}
	}
}

func check(platform string, patterns []string) error {
	here, err := os.Getwd()
	if err != nil {
		return err
	}
	system, processor, _ := strings.Cut(platform, "/")
	roots, err := packages.Load(&packages.Config{
		Mode: packages.NeedName | packages.NeedImports | packages.NeedDeps | packages.NeedTypes | packages.NeedModule,
		Env:  append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+processor),
		ParseFile: func(files *token.FileSet, path string, source []byte) (*ast.File, error) {
			file, err := parser.ParseFile(files, path, source, parser.SkipObjectResolution)
			if err == nil && !strings.HasPrefix(path, here+string(filepath.Separator)) {
				dropBodies(file)
			}
			return file, err
		},
	}, patterns...)
	packages.Visit(roots, nil, func(p *packages.Package) {
		for _, problem := range p.Errors {
			// Without their bodies, other modules' packages have unused imports.
			if problem.Kind != packages.TypeError || p.Module != nil && p.Module.Main {
				err = errors.Join(err, problem)
			}
		}
	})
	return err
}

func dropBodies(file *ast.File) {
	for _, declaration := range file.Decls {
		if function, ok := declaration.(*ast.FuncDecl); ok {
			function.Body = nil
		}
	}
}
