package rest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/apiserver"
	"github.com/skiff-k8s/skiff/internal/apiserver/openapi"
)

// Clients ask for this with an @ for the last dot but one, which no answer's type may hold.
const mediaOpenAPIProtobuf = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf"

// description is the OpenAPI of one catalog. Only what is slow to build is kept.
type description struct {
	catalog    *apiserver.Catalog
	api        openapi.API
	index      func() ([]byte, error)
	v2Protobuf func() ([]byte, error)
}

func describe(catalog *apiserver.Catalog) *description {
	described := openapi.API{}
	for _, kind := range catalog.All() {
		resource := openapi.Resource{Resource: kind.Shown(kind.Resource), Verbs: catalog.Verbs(kind)}
		for _, sub := range catalog.Subresources(kind) {
			resource.Subresources = append(resource.Subresources, openapi.Subresource{Name: sub.Name, Body: kind.Shown(cmp.Or(sub.Body, kind.Resource)), Verbs: sub.Verbs})
		}
		path := api.PathOf(kind.GroupVersion())
		described[path] = append(described[path], resource)
	}
	return &description{catalog: catalog, api: described, index: sync.OnceValues(described.Index), v2Protobuf: sync.OnceValues(described.V2Protobuf)}
}

func (d *door) serveOpenAPI(req *request, path string) (err error) {
	catalog := req.kindsToDescribe()
	described := d.described.Load()
	if described == nil || described.catalog != catalog {
		described = describe(catalog)
		d.described.Store(described)
	}
	media := mediaJSON
	var document []byte
	switch groupVersion, v3 := strings.CutPrefix(path, "v3/"); {
	case path == "v2" && strings.Contains(req.Header.Get("Accept"), "proto-openapi"):
		media = mediaOpenAPIProtobuf
		document, err = described.v2Protobuf()
	case path == "v2":
		document, err = described.api.V2()
	case path == "v3":
		document, err = described.index()
	case v3 && described.api[groupVersion] != nil:
		document, err = described.api.V3(groupVersion)
	default:
		return errNoSuchPath
	}
	if err == nil {
		req.replyDocument(media, document)
	}
	return err
}

// replyDocument sends a document that clients keep, unless they have it already.
func (req *request) replyDocument(media string, document []byte) {
	header := req.w.Header()
	header.Set("Content-Type", media)
	header.Set("Cache-Control", "no-cache, private")
	header.Set("Vary", "Accept")
	header.Set("Etag", fmt.Sprintf(`"%x"`, sha256.Sum256(document)))
	http.ServeContent(req.w, req.Request, "", time.Time{}, bytes.NewReader(document))
}
