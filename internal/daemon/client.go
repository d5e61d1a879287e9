package daemon

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/skiff-k8s/skiff/internal/netfault"
	"github.com/skiff-k8s/skiff/internal/pki"
)

// Client calls one process's admin port, over a connection that it keeps open.
type Client struct {
	url  string
	http http.Client
}

// NewClient returns a client for the named process, whose admin port is at address.
func NewClient(credentials *pki.Credentials, name, address string) *Client {
	transport := &http.Transport{TLSClientConfig: credentials.ClientTLS(name), TLSHandshakeTimeout: 10 * time.Second, IdleConnTimeout: 30 * time.Second}
	transport.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) { return netfault.Dial(ctx, address) }
	return &Client{url: "https://" + address, http: http.Client{Transport: transport}}
}

// Call makes one request and returns the body of a successful answer.
func (c *Client) Call(ctx context.Context, method, path string, body io.Reader) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, body)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, strings.TrimSpace(string(answer)))
	}
	return answer, err
}

// Status asks the process what it believes.
func (c *Client) Status(ctx context.Context) (status Status, err error) {
	answer, err := c.Call(ctx, http.MethodGet, "/statusz", nil)
	if err != nil {
		return status, err
	}
	err = json.Unmarshal(answer, &status)
	return status, err
}

// Close drops the connection.
func (c *Client) Close() { c.http.CloseIdleConnections() }
