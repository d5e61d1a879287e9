// Command skiff starts clusters, looks at them and breaks them.
package main

import (
	"os"

	"github.com/skiff-k8s/skiff/internal/cli"
)

func main() { os.Exit(cli.Run(os.Args, os.Stdout, os.Stderr)) }
