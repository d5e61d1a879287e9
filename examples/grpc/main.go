// This example talks to a cluster over gRPC. It creates three ConfigMaps in one round
// trip, then watches them arrive, each with its own version and its provenance.
//
//	go run ./examples/grpc ADDRESS CREDENTIALS_FOLDER
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: grpc ADDRESS CREDENTIALS_FOLDER")
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func run(address, folder string) error {
	conn, err := dial(address, folder)
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	objects := skiffv1.NewObjectsClient(conn)
	mine := &skiffv1.Selector{Resource: "configmaps", Namespace: "default", Labels: "example=grpc"}
	before, err := objects.List(ctx, &skiffv1.ListRequest{Selector: mine})
	if err != nil {
		return err
	}
	const count = 3
	if err := create(ctx, objects, count); err != nil {
		return err
	}
	watch, err := objects.Watch(ctx, &skiffv1.WatchRequest{Selectors: []*skiffv1.Selector{mine}, AfterVersion: before.Version, WithProvenance: true})
	for seen := 0; err == nil && seen < count; {
		var response *skiffv1.WatchResponse
		response, err = watch.Recv()
		for _, change := range response.GetChanges() {
			fmt.Printf("%d %s %s by %s\n", change.Version, change.Type, change.Name, change.Provenance.User)
			seen++
		}
	}
	return err
}

// create sends objects as the protobuf encoding of their k8s.io/api types.
func create(ctx context.Context, objects skiffv1.ObjectsClient, count int) error {
	body, err := (&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "hello-", Labels: map[string]string{"example": "grpc"}}}).Marshal()
	if err != nil {
		return err
	}
	request := &skiffv1.WriteRequest{}
	for range count {
		request.Writes = append(request.Writes, &skiffv1.Write{Verb: skiffv1.Write_VERB_CREATE, Resource: "configmaps", Namespace: "default", Body: body})
	}
	response, err := objects.Write(ctx, request)
	for _, result := range response.GetResults() {
		if refusal := (metav1.Status{}); result.Error != nil {
			err = errors.Join(err, refusal.Unmarshal(result.Error.Status), errors.New(refusal.Message))
		}
	}
	return err
}

// dial sets up mutual TLS. Every apiserver's certificate has the name "kubernetes".
func dial(address, folder string) (*grpc.ClientConn, error) {
	certificate, err := tls.LoadX509KeyPair(filepath.Join(folder, "tls.crt"), filepath.Join(folder, "tls.key"))
	if err != nil {
		return nil, err
	}
	authorityPEM, err := os.ReadFile(filepath.Join(folder, "ca.crt"))
	if err != nil {
		return nil, err
	}
	config := &tls.Config{ServerName: "kubernetes", Certificates: []tls.Certificate{certificate}, RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(authorityPEM)
	return grpc.NewClient(address, grpc.WithTransportCredentials(credentials.NewTLS(config)))
}
