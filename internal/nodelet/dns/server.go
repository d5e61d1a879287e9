package dns

import (
	"context"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"

	"github.com/skiff-k8s/skiff/internal/api"
)

const (
	upstreamPatience = 2 * time.Second
	// maxDatagram is a size of UDP answer that no network splits.
	maxDatagram = 1232
)

// Server answers from the last Zone that it was given, for however long that stays the last.
type Server struct {
	// Upstreams are the HOST:PORT of the servers for other names, in order of preference.
	Upstreams []string
	zone      atomic.Value
}

// Upstreams lists the servers in a resolv.conf, but for the cluster's own.
func Upstreams(path string) (servers []string) {
	config, err := dns.ClientConfigFromFile(path)
	if err != nil {
		slog.Warn("names outside the cluster will not resolve", "error", err)
		return nil
	}
	for _, server := range config.Servers {
		if server != api.ClusterDNS.String() {
			servers = append(servers, net.JoinHostPort(server, config.Port))
		}
	}
	return servers
}

// Set replaces the zone. It may be called from any goroutine.
func (s *Server) Set(zone Zone) { s.zone.Store(zone) }

// Listen serves UDP and TCP at address, until ctx ends.
func (s *Server) Listen(ctx context.Context, address string) error {
	packets, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = packets.Close() })
	streams, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = streams.Close() })
	go func() { _ = dns.ActivateAndServe(nil, packets, s) }()
	go func() { _ = dns.ActivateAndServe(streams, nil, s) }()
	return nil
}

// ServeDNS answers one query.
func (s *Server) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	if len(query.Question) != 1 {
		return // the library has refused all whose header admits that
	}
	zone, _ := s.zone.Load().(Zone)
	reply, elsewhere := zone.Answer(query)
	if elsewhere != "" {
		reply.Rcode = dns.RcodeServerFailure
		if told := s.ask(elsewhere, query.Question[0].Qtype); told != nil {
			reply.Rcode, reply.Answer, reply.Ns = told.Rcode, append(reply.Answer, told.Answer...), told.Ns
		}
	}
	size := dns.MinMsgSize
	if extended := query.IsEdns0(); extended != nil {
		size = min(int(extended.UDPSize()), maxDatagram)
		reply.SetEdns0(maxDatagram, false)
	}
	if w.LocalAddr().Network() == "tcp" {
		size = dns.MaxMsgSize
	}
	reply.Truncate(size)
	_ = w.WriteMsg(reply)
}

// ask returns the whole answer of the first upstream that gives one, or nil.
func (s *Server) ask(name string, kind uint16) *dns.Msg {
	query := new(dns.Msg).SetQuestion(name, kind).SetEdns0(maxDatagram, false)
	for _, upstream := range s.Upstreams {
		for _, network := range []string{"udp", "tcp"} {
			told, _, err := (&dns.Client{Net: network, Timeout: upstreamPatience}).Exchange(query, upstream)
			if err != nil || told.Rcode != dns.RcodeSuccess && told.Rcode != dns.RcodeNameError {
				break
			}
			if !told.Truncated {
				return told
			}
		}
	}
	return nil
}
