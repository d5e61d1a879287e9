package launcher

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"syscall"
)

// Each cluster owns a block of ports, for good: kubeconfigs and etcd's member list
// name them. Blocks lie below NodePorts, and outside the range from which the kernel
// gives outgoing connections their ports, or one of those could take the port of a
// killed process before it is started again.
//
// Finding a port free does not keep it so. A launcher therefore claims a block by
// listening on its first port, which no process uses, and holds that until its
// processes listen on the others. The kernel lets only one launcher do so, whatever
// its user or SKIFF_HOME. TestClaimsDoNotOverlap guards this.
const (
	blockSize                 = 100
	firstBlock, pastLastBlock = 10_000, 30_000
)

func loopback(port int) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), uint16(port))
}

// candidateBlocks lists the blocks outside the ephemeral range, or all if there are none.
func candidateBlocks(ephemeralFrom, ephemeralTo int) []int {
	var all, outside []int
	for block := firstBlock; block < pastLastBlock; block += blockSize {
		all = append(all, block)
		if block+blockSize <= ephemeralFrom || block > ephemeralTo {
			outside = append(outside, block)
		}
	}
	if len(outside) == 0 {
		return all
	}
	return outside
}

// claimBlock finds a block that nothing listens in and no cluster of this home owns.
func (h Home) claimBlock() (block int, claim io.Closer, err error) {
	from, to := 32768, 65535
	if setting, err := os.ReadFile("/proc/sys/net/ipv4/ip_local_port_range"); err == nil {
		_, _ = fmt.Sscan(string(setting), &from, &to)
	}
	blocks := candidateBlocks(from, to)
	clusters, err := h.Clusters()
	if err != nil {
		return 0, nil, err
	}
	for _, cluster := range clusters {
		if spec, err := cluster.Spec(); err == nil {
			blocks = slices.DeleteFunc(blocks, func(block int) bool { return block == spec.Ports })
		}
	}
	// A random order makes it unlikely to pick the block of a stopped cluster in another home.
	rand.Shuffle(len(blocks), func(i, j int) { blocks[i], blocks[j] = blocks[j], blocks[i] })
	err = errors.New("other clusters own them all")
	for _, block := range blocks {
		if claim, err = net.Listen("tcp", loopback(block).String()); err != nil {
			continue
		}
		for port := block + 1; port < block+blockSize && err == nil; port++ {
			err = checkFree(loopback(port))
		}
		if err == nil {
			return block, claim, nil
		}
		_ = claim.Close()
	}
	return 0, nil, fmt.Errorf("find %d free ports from %d to %d: %w", blockSize, firstBlock, pastLastBlock, err)
}

// checkFree fails if something listens on address. It binds without listening, which on
// Linux does not get in the way of a process that is just then starting to listen there.
func checkFree(address netip.AddrPort) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	defer syscall.Close(socket)
	if err := syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1); err != nil {
		return err
	}
	return syscall.Bind(socket, &syscall.SockaddrInet4{Port: int(address.Port()), Addr: address.Addr().As4()})
}

// checkPorts fails if another program has taken a port of a process that is not running.
func checkPorts(p Process) error {
	for _, address := range p.addresses() {
		if parsed, err := netip.ParseAddrPort(*address); err == nil && parsed.Addr().Is4() && errors.Is(checkFree(parsed), syscall.EADDRINUSE) {
			return fmt.Errorf("%s needs %s, which another program is using", p.Name, *address)
		}
	}
	return nil
}

// assignPorts gives each address that is still empty an unused port of the cluster's block.
func (s *Spec) assignPorts() error {
	if err := s.placeNodelets(); err != nil {
		return err
	}
	for i := range s.Processes {
		p := &s.Processes[i]
		if err := s.fillAddresses(p, s.listenIP(p.Role), s.Ports); err != nil {
			return err
		}
	}
	return nil
}

// fillAddresses gives each empty address of a process an unused port of a block, at an IP address.
func (s *Spec) fillAddresses(p *Process, ip string, block int) error {
	used := map[string]bool{}
	for _, other := range s.Processes {
		for _, address := range other.addresses() {
			used[*address] = true
		}
	}
	port := block
	for _, address := range p.addresses() {
		for *address == "" {
			if port++; port == block+blockSize {
				return fmt.Errorf("the cluster has used up its %d ports", blockSize)
			}
			if next := net.JoinHostPort(ip, strconv.Itoa(port)); !used[next] {
				*address = next
			}
		}
	}
	return nil
}
