package processes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/skiff-k8s/skiff/internal/daemon"
	"github.com/skiff-k8s/skiff/internal/inventory"
	"github.com/skiff-k8s/skiff/internal/pki"
)

const (
	// The kernel accepts a connection even for a frozen process, so a dial that hangs
	// means a machine that is off. It must give up first.
	dialPatience   = time.Second
	answerPatience = 2 * time.Second
	maxStatusBytes = 1 << 16
)

type state int

const (
	// running answers, ready or not.
	running state = iota + 1
	// frozen has its port open, but does not answer.
	frozen
	// stopped does not have its port open.
	stopped
)

// sighting is what one probe found.
type sighting struct {
	state state
	// problem says why the process is not ready.
	problem string
	// run tells one start of a running process from the next; started is when, in Unix seconds.
	run     string
	started int64
}

// prober asks one process for its status, over a connection that it keeps.
type prober struct {
	url    string
	client *http.Client
}

func newProber(process inventory.Process, credentials *pki.Credentials) *prober {
	return &prober{url: "https://" + process.Address + "/statusz", client: &http.Client{
		Timeout: answerPatience,
		Transport: &http.Transport{
			DialContext:     (&net.Dialer{Timeout: dialPatience}).DialContext,
			TLSClientConfig: credentials.ClientTLS(process.Name), TLSHandshakeTimeout: answerPatience,
		},
	}}
}

func (p *prober) probe(ctx context.Context) sighting {
	status, err := p.ask(ctx)
	if err == nil {
		// In a container every run has the same pid.
		run := fmt.Sprintf("process://%d-%d", status.PID, status.Started.UnixMilli())
		return sighting{state: running, problem: status.NotReady, run: run, started: status.Started.Unix()}
	}
	var failure net.Error
	var operation *net.OpError
	if dialing := errors.As(err, &operation) && operation.Op == "dial"; !dialing && errors.As(err, &failure) && failure.Timeout() {
		return sighting{state: frozen, problem: "the process does not answer"}
	}
	return sighting{state: stopped, problem: "the process is not running"}
}

func (p *prober) ask(ctx context.Context) (status daemon.Status, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url, nil)
	if err != nil {
		return status, err
	}
	response, err := p.client.Do(request)
	if err != nil {
		return status, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxStatusBytes))
	if err == nil {
		err = json.Unmarshal(body, &status)
	}
	return status, err
}
