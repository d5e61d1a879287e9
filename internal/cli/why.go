package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/launcher"
	"github.com/skiff-k8s/skiff/internal/pki"
	"github.com/skiff-k8s/skiff/internal/provenance"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

var stepHeader = []string{"TIME", "AFTER", "WRITER", "TERM", "OBJECT", "CHANGE"}

func (a *app) whyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why KIND/NAME",
		Short: "Show the chain of changes that led to an object's state",
		Long: `Why follows an object's changes back to the requests that prompted them. AFTER is the time
since a step's cause. It also explains an object that is gone, while the history keeps it.`,
		Example: "  skiff why pod/web-7d4b9c6f8-x2x9k\n  skiff why -n shop deploy/cart -o json",
		Args: func(_ *cobra.Command, args []string) error {
			if parts := strings.Split(strings.Join(args, "/"), "/"); len(parts) != 2 || slices.Contains(parts, "") {
				return errors.New("why needs one KIND/NAME, such as pod/web-0")
			}
			return nil
		},
		ValidArgsFunction: a.completeObject,
	}
	output, namespace := outputFlag(cmd), cmd.Flags().StringP("namespace", "n", "default", "the object's namespace")
	cmd.RunE = a.onCluster(func(ctx context.Context, cluster *launcher.Cluster, args []string) error {
		_, link, err := a.connect(ctx, cluster)
		if err != nil {
			return err
		}
		subject, err := findSubject(cluster, link, *namespace, strings.Join(args, "/"))
		if err != nil {
			return err
		}
		ctx, cancel := link.Bind(ctx)
		defer cancel()
		chain, err := provenance.Why(ctx, link.Objects, subject)
		switch {
		case errors.Is(err, provenance.ErrUnknown) && subject.Namespace != "":
			return fmt.Errorf("in namespace %s, %w", subject.Namespace, err)
		case err != nil:
			return err
		case *output == formatJSON:
			return printJSON(a.out, chain)
		}
		_, err = fmt.Fprint(a.out, paletteFor(a.out).chain(chain))
		return err
	})
	return cmd
}

func (a *app) traceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trace",
		Short: "Stream every change as it happens, with its writer and term",
		Long: `Trace prints each change but heartbeats and Events, until it is interrupted. AFTER is the
time since the change that prompted it. With -o json, each line is one object.`,
		Args: cobra.NoArgs,
	}
	output, namespace := outputFlag(cmd), cmd.Flags().StringP("namespace", "n", "", "show only this namespace (default all, and what is in none)")
	cmd.RunE = a.onCluster(func(ctx context.Context, cluster *launcher.Cluster, _ []string) error {
		c, _, err := a.connect(ctx, cluster)
		if err != nil {
			return err
		}
		if *output == formatJSON {
			lines := json.NewEncoder(a.out)
			return provenance.Trace(ctx, c, *namespace, func() {}, func(step provenance.Step) error { return lines.Encode(step) })
		}
		const columns = "%-12s  %10s  %-44s  %-4s  %-36s  %s"
		colours := paletteFor(a.out)
		header := func() {
			h := stepHeader
			fmt.Fprintln(a.out, colours.paint(bold, fmt.Sprintf(columns, h[0], h[1], h[2], h[3], h[4], h[5])))
		}
		return provenance.Trace(ctx, c, *namespace, header, func(step provenance.Step) error {
			row := stepRow(step, cmp.Or(*namespace, "default"))
			_, err := fmt.Fprintln(a.out, colours.paint(row[2].colour,
				fmt.Sprintf(columns, row[0].text, row[1].text, row[2].text, row[3].text, row[4].text, row[5].text)))
			return err
		})
	})
	return cmd
}

// findSubject reads KIND/NAME as kubectl would, by the discovery of link's apiserver.
func findSubject(cluster *launcher.Cluster, link *client.Link, namespace, object string) (subject provenance.Subject, err error) {
	spec, err := cluster.Spec()
	if err != nil {
		return subject, err
	}
	dir := cluster.CredentialsDir(pki.Admin)
	config := &rest.Config{Timeout: 30 * time.Second, TLSClientConfig: rest.TLSClientConfig{
		CAFile: filepath.Join(dir, pki.CAFile), CertFile: filepath.Join(dir, pki.CertFile), KeyFile: filepath.Join(dir, pki.KeyFile),
	}}
	for _, member := range spec.Role(api.RoleAPIServer) {
		if member.GRPC == link.Address {
			config.Host = "https://" + member.REST
		}
	}
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return subject, err
	}
	cached := memory.NewMemCacheClient(server)
	mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(cached), cached, nil)
	kindName, name, _ := strings.Cut(object, "/")
	kind, err := mapper.KindFor(schema.ParseGroupResource(strings.ToLower(kindName)).WithVersion(""))
	if meta.IsNoMatchError(err) {
		return subject, fmt.Errorf("the cluster has no kind %q: `kubectl api-resources` lists them", kindName)
	} else if err != nil {
		return subject, err
	}
	mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return subject, err
	}
	if mapping.Scope.Name() != meta.RESTScopeNameNamespace {
		namespace = ""
	} else {
		namespace = cmp.Or(namespace, "default")
	}
	return provenance.Subject{Resource: mapping.Resource.GroupResource().String(), Key: api.Key{Namespace: namespace, Name: name}}, nil
}

func (a *app) completeObject(cmd *cobra.Command, args []string, typed string) (objects []string, directive cobra.ShellCompDirective) {
	kind, _, named := strings.Cut(typed, "/")
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	} else if !named {
		return []string{"pod/", "deployment/", "replicaset/", "statefulset/", "job/", "node/"}, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
	_ = a.onCluster(func(ctx context.Context, cluster *launcher.Cluster, _ []string) error {
		_, link, err := a.connect(ctx, cluster)
		if err != nil {
			return err
		}
		subject, err := findSubject(cluster, link, cmd.Flag("namespace").Value.String(), typed)
		if err != nil {
			return err
		}
		list, err := link.Objects.List(ctx, &skiffv1.ListRequest{Selector: &skiffv1.Selector{Resource: subject.Resource, Namespace: subject.Namespace}})
		for _, object := range list.GetObjects() {
			objects = append(objects, kind+"/"+object.Name)
		}
		return err
	})(cmd, nil)
	return objects, cobra.ShellCompDirectiveNoFileComp
}

// chain is a table of steps, each after its note.
func (p palette) chain(chain provenance.Chain) string {
	var rows [][]cell
	for _, step := range chain.Steps {
		rows = append(rows, stepRow(step, chain.Namespace))
	}
	lines := slices.Collect(strings.Lines(p.table(stepHeader, rows)))
	text := lines[0]
	for i, step := range chain.Steps {
		if step.Note != "" {
			text += p.paint(yellow, "  · "+printable(step.Note)) + "\n"
		}
		text += lines[i+1]
	}
	return text
}

// stepRow has a cell for each of stepHeader. It names namespaces other than home.
func stepRow(step provenance.Step, home string) []cell {
	after, writer, object := "-", cell{text: step.Writer}, step.Object
	if step.AfterMs != nil {
		after = fmt.Sprintf("+%.1f ms", *step.AfterMs)
	}
	if step.Actor != "" && !strings.HasPrefix(step.Writer, step.Actor) {
		writer.text += " (" + step.Actor + ")"
	}
	if step.Cause == 0 {
		writer.colour = bold
	}
	if step.Namespace != "" && step.Namespace != home {
		object += " -n " + step.Namespace
	}
	writer.text = printable(writer.text)
	return []cell{
		{step.Time.Format("15:04:05.000"), faint}, {text: after}, writer, {text: numberOrDash(int(step.Term))},
		{text: printable(object)}, {text: printable(step.What)},
	}
}

// printable keeps users' text from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
}
