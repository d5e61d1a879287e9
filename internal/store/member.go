package store

import (
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/skiff-k8s/skiff/internal/pki"
)

const (
	// catchUpEntries of the Raft log stay in memory for a member that lags. An entry is
	// a whole batch, so etcd's default would hold gigabytes.
	catchUpEntries = 1000
	// What was applied is flushed to etcd's file after fileInterval or fileWrites. Durability
	// rests on the Raft log alone, from which a restart applies the rest again.
	fileInterval, fileWrites = time.Second, 1000
)

func startMember(config Config) (*embed.Etcd, error) {
	advertised, ok := config.Members[config.Name]
	if !ok {
		return nil, fmt.Errorf("%s is not one of the members", config.Name)
	}
	c := embed.NewConfig()
	c.Name, c.Dir = config.Name, config.etcdDir()
	c.InitialCluster, c.InitialClusterToken = config.memberURLs(), config.ClusterID
	c.ListenPeerUrls = []url.URL{{Scheme: "https", Host: config.PeerAddress}}
	c.AdvertisePeerUrls = []url.URL{{Scheme: "https", Host: advertised}}
	if config.Join {
		c.ClusterState = embed.ClusterStateFlagExisting
	}
	// etcd would refuse changes of membership for 5 s after each start. Callers check instead.
	c.StrictReconfigCheck = false
	// Only this process is its client. What it advertises is the apiserver's address, from
	// which the others also tell that it has been up.
	c.ListenClientUrls, c.EnableGRPCGateway = nil, false
	c.AdvertiseClientUrls = []url.URL{{Scheme: "https", Host: config.ClientAddress}}
	c.MaxWalFiles = 1 // besides those that are still needed
	c.PeerTLSInfo = transport.TLSInfo{
		CertFile: filepath.Join(config.PKIDir, pki.PeerCertFile), KeyFile: filepath.Join(config.PKIDir, pki.PeerKeyFile),
		TrustedCAFile: filepath.Join(config.PKIDir, pki.PeerCAFile), ClientCertAuth: true,
		// A member is known by its certificate, not by an address that may change.
		ServerName: pki.APIServerName, SkipClientSANVerify: true,
	}
	c.SocketOpts.ReuseAddress = true
	c.TickMs, c.ElectionMs = uint(config.Timings.RaftHeartbeat.Milliseconds()), uint(config.Timings.RaftElection.Milliseconds())
	c.QuotaBackendBytes, c.MaxRequestBytes = -1, 4*(maxBatchBytes+MaxObjectBytes)
	c.SnapshotCatchUpEntries = catchUpEntries
	c.BackendBatchInterval, c.BackendBatchLimit = fileInterval, fileWrites
	// etcd would describe a slow transaction by printing all of it, Secrets included.
	c.WarningApplyDuration, c.WarningUnaryRequestDuration = time.Hour, time.Hour
	c.ZapLoggerBuilder = embed.NewZapLoggerBuilder(etcdLogger())
	awaitFoundingTurn(config, c)
	return embed.StartEtcd(c)
}

// memberURLs is Members as etcd takes it.
func (c Config) memberURLs() string {
	var members []string
	for name, address := range c.Members {
		members = append(members, name+"=https://"+address)
	}
	return strings.Join(members, ",")
}

// Raft is what one member believes about the Raft group.
type Raft struct {
	// Leader is the leading member's name. It is empty while none is known.
	Leader       string
	IsLeader     bool
	Term         uint64
	AppliedIndex uint64
}

// Raft returns this member's view. It needs no quorum.
func (s *Store) Raft() Raft {
	leader := s.member.Leader()
	raft := Raft{IsLeader: leader == s.member.MemberID(), Term: s.member.Term(), AppliedIndex: s.member.AppliedIndex()}
	if member := s.member.Cluster().Member(leader); member != nil {
		raft.Leader = member.Name
	}
	return raft
}

// HandOver passes Raft leadership to another member, if this one has it, so that
// nobody has to wait for an election when it stops.
func (s *Store) HandOver() {
	self := s.member.MemberID()
	for _, other := range s.member.Cluster().Members() {
		if s.member.Leader() != self || other.ID == self || other.IsLearner {
			continue
		}
		// Raft gives up on a successor that is down after one election timeout.
		ctx, cancel := context.WithTimeout(s.ctx, s.config.Timings.RaftElection+s.config.Timings.RaftHeartbeat)
		err := s.member.MoveLeader(ctx, uint64(self), uint64(other.ID))
		cancel()
		if err == nil {
			slog.Info("handed over Raft leadership", "to", other.Name)
		}
	}
}

// CutLinks silently drops all Raft traffic to and from the members for which cut is
// true, and restores it for the others. It is a fault to inject. Cut a link at both
// ends: one end alone still hears a member whose stream to it is not yet open.
func (s *Store) CutLinks(cut func(member string) bool) {
	for _, other := range s.member.Cluster().Members() {
		if cut(other.Name) {
			s.member.CutPeer(other.ID)
		} else {
			s.member.MendPeer(other.ID)
		}
	}
}
