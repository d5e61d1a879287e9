package launcher

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/daemon/netfault"
)

// Isolated processes run, with some or all of their links cut. Only a process itself knows
// that, so Status reports it and State does not.
const Isolated State = "isolated"

// MaxDelay is the longest that a link may be delayed.
const MaxDelay = time.Minute

// Isolate silently cuts every link of the named processes.
func (c *Cluster) Isolate(ctx context.Context, names ...string) error {
	return c.changeFaults(ctx, names, func(_ Process, faults *netfault.Faults) error {
		faults.All = true
		return nil
	})
}

// IsolateRaft cuts the named apiservers from the other members. Clients still reach them.
func (c *Cluster) IsolateRaft(ctx context.Context, names ...string) error {
	return c.changeFaults(ctx, names, func(p Process, faults *netfault.Faults) error {
		if faults.Raft = true; p.Role != api.RoleAPIServer {
			return fmt.Errorf("%s has no Raft links: only an apiserver does", p.Name)
		}
		return nil
	})
}

// CutLinks cuts the link between each named process and each of from. The cut is held by
// the named process, except that a component holds the cut between it and an apiserver.
// It returns the holders, which are the processes to heal.
func (c *Cluster) CutLinks(ctx context.Context, names, from []string) (holders []string, err error) {
	spec, err := c.Spec()
	if err != nil {
		return nil, err
	}
	names, from = spec.withoutMachinery(names), spec.withoutMachinery(from)
	cuts := map[string][]Process{}
	for _, name := range names {
		for _, other := range from {
			near, _ := spec.Process(name)
			far, _ := spec.Process(other)
			if far.Role != api.RoleAPIServer {
				near, far = far, near
			}
			if name == other {
				continue
			} else if far.Role != api.RoleAPIServer || near.Name == "" {
				return nil, fmt.Errorf("%s and %s have no link: one end of every link is an apiserver", name, other)
			}
			if cuts[near.Name] = append(cuts[near.Name], far); !slices.Contains(holders, near.Name) {
				holders = append(holders, near.Name)
			}
		}
	}
	if holders == nil {
		return nil, errors.New("a link needs two different processes")
	}
	return holders, c.changeFaults(ctx, holders, func(p Process, faults *netfault.Faults) error {
		for _, far := range cuts[p.Name] {
			if !slices.Contains(faults.Cut, far.Name) {
				faults.Cut, faults.Addresses = append(faults.Cut, far.Name), append(faults.Addresses, far.GRPC, far.REST, far.Admin)
				if spec.boxed() {
					faults.Addresses = append(faults.Addresses, spec.LAN().Brought(far.GRPC))
				}
			}
		}
		return nil
	})
}

// Delay holds up all that the named components and the apiservers send each other.
func (c *Cluster) Delay(ctx context.Context, by time.Duration, names ...string) error {
	return c.changeFaults(ctx, names, func(p Process, faults *netfault.Faults) error {
		faults.Delay = by
		return checkDelay(p, by, api.RoleAPIServer)
	})
}

// DelayWatch holds up the named components' watches alone, so that their caches are behind.
func (c *Cluster) DelayWatch(ctx context.Context, by time.Duration, names ...string) error {
	return c.changeFaults(ctx, names, func(p Process, faults *netfault.Faults) error {
		faults.WatchLag = by
		return checkDelay(p, by, api.RoleAPIServer, api.RoleGateway)
	})
}

func checkDelay(p Process, by time.Duration, not ...api.Role) error {
	if slices.Contains(not, p.Role) {
		return fmt.Errorf("%s has no such link to delay: name a scheduler, a controller-manager or a nodelet", p.Name)
	}
	if by <= 0 || by > MaxDelay {
		return fmt.Errorf("a delay must be above zero and at most %s, not %s", MaxDelay, by)
	}
	return nil
}

// Heal ends the cuts and delays of the named processes. One that has stopped has none.
func (c *Cluster) Heal(ctx context.Context, names ...string) error {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return c.incarnation(name).PID > 0 && c.State(name) == Stopped
	})
	return c.changeFaults(ctx, names, func(_ Process, faults *netfault.Faults) error {
		*faults = netfault.Faults{}
		return nil
	})
}

// Faulty names the processes that say that they have a cut or a delay.
func (s Status) Faulty() (names []string) {
	for _, p := range s.Processes {
		if !p.Faults.IsZero() {
			names = append(names, p.Name)
		}
	}
	return names
}

// healAll heals whichever of the cluster's running processes need it.
func (c *Cluster) healAll(ctx context.Context, spec *Spec) error {
	return c.Heal(ctx, Status{Processes: c.survey(ctx, spec, c.inState(spec.Processes, Running), statusPatience)}.Faulty()...)
}

// changeFaults changes nothing unless change accepts every one of the named processes.
func (c *Cluster) changeFaults(ctx context.Context, names []string, change func(Process, *netfault.Faults) error) error {
	const patience = 15 * time.Second
	spec, err := c.Spec()
	if err != nil {
		return err
	}
	names = spec.withoutMachinery(names)
	processes := make([]Process, len(names))
	for i, name := range names {
		var ok bool
		if processes[i], ok = spec.Process(name); !ok {
			return fmt.Errorf("the cluster has no process %q", name)
		}
	}
	statuses := c.survey(ctx, spec, processes, patience)
	for i := range statuses {
		switch p := &statuses[i]; {
		case p.State == Stopped || p.State == Frozen:
			return fmt.Errorf("%s is %s: %s it first", p.Name, p.State, remedies[p.State])
		case !p.Answered:
			return fmt.Errorf("%s %s", p.Name, p.NotReady)
		default:
			if err := change(processes[i], &p.Faults); err != nil {
				return err
			}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for i, p := range processes {
		admin, err := c.Admin(p)
		if err == nil {
			err = admin.SetFaults(ctx, statuses[i].Faults)
		}
		if err != nil {
			return fmt.Errorf("set the faults of %s: %w", p.Name, err)
		}
	}
	return nil
}
