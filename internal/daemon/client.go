package daemon

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/skiff-k8s/skiff/internal/daemon/netfault"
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
	var answer bytes.Buffer
	err := c.Stream(ctx, method, path, body, &answer)
	return answer.Bytes(), err
}

// Stream is Call for an answer too large to hold.
func (c *Client) Stream(ctx context.Context, method, path string, body io.Reader, answer io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, body)
	if err != nil {
		return err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		reason, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, bytes.TrimSpace(reason))
	}
	_, err = io.Copy(answer, response.Body)
	return err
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
