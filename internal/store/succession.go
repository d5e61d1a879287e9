package store

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"syscall"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/skiff-k8s/skiff/internal/timings"
)

// turn is the head start that each member has on the next in calling an election, so
// that they do not split the vote.
const turn = 25 * time.Millisecond

// hastenElections calls a Raft election when waiting for the timeout would tell nothing
// new: in a cluster that has never had a leader, and when the leader's process is dead.
//
// Raft cannot tell a dead leader from a slow one, but the operating system can: a dead
// process's port refuses connections. An election is safe at any time, so a wrong guess
// costs only a change of leader. A frozen or unreachable leader is still waited out.
func (s *Store) hastenElections(ctx context.Context) {
	peers := s.etcd.Config().PeerTLSInfo
	config, err := peers.ClientConfig()
	if err != nil || !s.config.Timings.FreeOnDeath {
		return
	}
	dialer := &tls.Dialer{Config: config}
	s.callFirstElection(ctx, dialer)
	for ctx.Err() == nil {
		elected := s.member.LeaderChangedNotify()
		watching, stop := context.WithCancel(ctx)
		go func() {
			select {
			case <-elected:
			case <-watching.Done():
			}
			stop()
		}()
		// etcd announces a leader just before it records it.
		timings.Sleep(watching, turn)
		leader := s.member.Cluster().Member(s.member.Leader())
		if leader != nil && leader.ID != s.member.MemberID() && awaitDeath(watching, dialer, leader) &&
			timings.Sleep(watching, time.Duration(s.rank(leader.ID))*turn) {
			slog.Warn("the Raft leader's process is gone; calling an election", "leader", leader.Name)
			s.callElection(ctx)
		}
		<-watching.Done()
	}
}

// callFirstElection has one founding member call the first, as soon as the others listen.
func (s *Store) callFirstElection(ctx context.Context, dialer *tls.Dialer) {
	const foundingTerm = 1
	unled := func() bool { return s.member.Term() <= foundingTerm && timings.Sleep(ctx, turn/5) }
	// A restarted member's term also looks new until its log is replayed, and an election
	// in mid-replay can crash Raft.
	if !s.founding || s.rank(0) != 0 {
		return
	}
	for _, other := range s.member.Cluster().Members() {
		for other.ID != s.member.MemberID() && unled() {
			attempt, cancel := context.WithTimeout(ctx, s.config.Timings.RaftElection)
			conn, err := dialer.DialContext(attempt, "tcp", peerAddress(other))
			if cancel(); err == nil {
				_ = conn.Close()
				break
			}
		}
	}
	if unled() {
		s.callElection(ctx)
	}
}

// awaitDeath holds a connection to a member, and reports whether its port came to refuse one.
func awaitDeath(ctx context.Context, dialer *tls.Dialer, member *membership.Member) bool {
	for delay := time.Duration(0); timings.Sleep(ctx, delay); {
		conn, err := dialer.DialContext(ctx, "tcp", peerAddress(member))
		if errors.Is(err, syscall.ECONNREFUSED) {
			return true
		}
		if delay = min(2*delay+time.Millisecond, time.Second); err != nil {
			continue
		}
		began := time.Now()
		forget := context.AfterFunc(ctx, func() { _ = conn.Close() })
		_, _ = io.Copy(io.Discard, conn) // A live member closes it too, after some idle seconds.
		forget()
		if _ = conn.Close(); time.Since(began) > turn {
			delay = 0
		}
	}
	return false
}

func peerAddress(member *membership.Member) string {
	address, err := url.Parse(member.PeerURLs[0])
	if err != nil {
		return ""
	}
	return address.Host
}

// rank is this member's place among all but one, in an order that all agree on.
func (s *Store) rank(without types.ID) int {
	others := slices.DeleteFunc(s.member.Cluster().Members(), func(m *membership.Member) bool { return m.ID == without })
	return slices.IndexFunc(others, func(m *membership.Member) bool { return m.ID == s.member.MemberID() })
}

// callElection gives this member the message with which a leader names its successor.
func (s *Store) callElection(ctx context.Context) {
	self := uint64(s.member.MemberID())
	_ = s.member.Process(ctx, &raftpb.Message{Type: raftpb.MsgTimeoutNow.Enum(), From: &self, To: &self})
}

// founding reports whether the member has never run.
func (c Config) founding() bool { return !wal.Exist(datadir.ToWALDir(c.etcdDir())) }

// awaitFoundingTurn lets a new cluster's members start one after another. A new member
// asks the others whether they know it, and answers that itself only once it has
// started, so two that start together would each wait seconds for the other.
func awaitFoundingTurn(config Config, c *embed.Config) {
	names := slices.Sorted(maps.Keys(config.Members))
	place := slices.Index(names, config.Name)
	tlsConfig, err := c.PeerTLSInfo.ClientConfig()
	if err != nil || place == 0 || !config.founding() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(place)*time.Second)
	defer cancel()
	previous := &http.Transport{TLSClientConfig: tlsConfig, DisableKeepAlives: true}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+config.Members[names[place-1]]+"/version", nil)
	for err == nil && timings.Sleep(ctx, turn/10) {
		if response, err := previous.RoundTrip(request); err == nil {
			_ = response.Body.Close()
			return
		}
	}
}
