package apiserver

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/skiff-k8s/skiff/internal/api"
)

var (
	requests = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "skiff_requests_total", Help: "Requests through either door, by verb and HTTP status.",
	}, []string{"verb", "code"})
	openWatches = promauto.NewGauge(prometheus.GaugeOpts{Name: "skiff_watches", Help: "Open watches."})
)

func countRequest(verb Verb, err error) {
	code := "200"
	if err != nil {
		code = strconv.Itoa(int(api.StatusOf(err).Code))
	}
	requests.WithLabelValues(string(verb), code).Inc()
}
