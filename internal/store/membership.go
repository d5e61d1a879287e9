package store

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
)

// A member joins as a learner, which gets the log but has no vote. So one that is slow to
// catch up, or never starts, cannot cost the quorum. Members are named here by their peer
// address, which is all that is known of one that has not started. Each change can be
// asked for again if its answer was lost.

func (s *Store) memberAt(peer string) *membership.Member {
	for _, member := range s.member.Cluster().Members() {
		if slices.Contains(member.PeerURLs, "https://"+peer) {
			return member
		}
	}
	return nil
}

// AddLearner makes room for a member at a peer address, to be started with Config.Join.
func (s *Store) AddLearner(ctx context.Context, peer string) error {
	urls, err := types.NewURLs([]string{"https://" + peer})
	if err != nil {
		return err
	}
	if err := s.Barrier(ctx); err != nil || s.memberAt(peer) != nil {
		return err
	}
	_, err = s.member.AddMember(ctx, *membership.NewMemberAsLearner("", urls, s.config.ClusterID, new(time.Now())))
	return err
}

// RemoveMember takes the member at a peer address out for good, if there is one.
// The caller sees to it that a majority of the others is working.
func (s *Store) RemoveMember(ctx context.Context, peer string) error {
	err := s.Barrier(ctx)
	if member := s.memberAt(peer); member != nil && err == nil {
		_, err = s.member.RemoveMember(ctx, uint64(member.ID))
	}
	return err
}

// Learning reports whether this member has yet to get its vote.
func (s *Store) Learning() bool {
	self := s.member.Cluster().Member(s.member.MemberID())
	return self == nil || self.IsLearner
}

// earnVote has a learner ask for its vote until the leader finds that it has caught up.
// It asks for itself, so that no command that was cut short leaves it a learner.
func (s *Store) earnVote(ctx context.Context) {
	for s.config.Join && ctx.Err() == nil {
		if s.Barrier(ctx) == nil {
			if !s.Learning() {
				return
			}
			if _, err := s.member.PromoteMember(ctx, uint64(s.member.MemberID())); err == nil {
				slog.Info("caught up, and has a vote now")
			}
		}
		time.Sleep(s.config.Timings.RaftHeartbeat)
	}
}

// ClientAddresses lists each voting member's Config.ClientAddress, in a steady order.
func (s *Store) ClientAddresses() (addresses []string) {
	for _, member := range s.member.Cluster().Members() {
		if len(member.ClientURLs) > 0 && !member.IsLearner {
			addresses = append(addresses, strings.TrimPrefix(member.ClientURLs[0], "https://"))
		}
	}
	return addresses
}
