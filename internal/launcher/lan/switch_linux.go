package lan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"github.com/skiff-k8s/skiff/internal/launcher/box"
	"github.com/skiff-k8s/skiff/internal/nodelet/network"
)

const bridge = "switch"

// Attributes are those with which the LAN's process must be started. As the first of its
// own processes, it takes slirp4netns with it however it ends.
func Attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWPID | unix.CLONE_NEWNS}
}

// Host is the host's network namespace, held open.
type Host struct{ *os.File }

// do calls f on a thread in the host's network. Sockets that f makes stay there.
func (h Host) do(f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, so that no other goroutine ever runs on it
		if unix.Gettid() == os.Getpid() {
			// The main thread stands for the process in /proc, and must stay. Hold it, and take another.
			defer runtime.UnlockOSThread()
			done <- h.do(f)
			return
		}
		if err := unix.Setns(int(h.Fd()), unix.CLONE_NEWNET); err != nil {
			done <- fmt.Errorf("enter the host's network: %w", err)
			return
		}
		done <- f()
	}()
	return <-done
}

// Open builds the LAN in the caller's network namespace, which must be new.
func (l LAN) Open(ctx context.Context, host Host) error {
	if os.Getpid() != 1 {
		return errors.New("the network needs namespaces of its own: `skiff up --runtime containerd` starts it")
	}
	// netlink looks for its own thread in /proc, by the number that it has in here.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return fmt.Errorf("part the mounts from the host's: %w", err)
	}
	if err := unix.Mount("proc", "/proc", "proc", 0, ""); err != nil {
		return fmt.Errorf("mount /proc: %w", err)
	}
	here, there := &netlink.Handle{}, netns.NsHandle(host.Fd())
	err := cmp.Or(
		network.Forward(),
		here.LinkAdd(&netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: bridge, HardwareAddr: hardwareAddress(l.Gateway())}}),
		configure(here, bridge, l.Gateway(), netip.Addr{}),
		host.do(l.RemoveLink), // the last run's may still be on its way out
		connect(here, "host", there, l.Link, l.host(), netip.Addr{}),
	)
	if err != nil {
		return fmt.Errorf("build the nodes' network: %w", err)
	}
	if !box.Installed(uplink.Program) {
		slog.Warn("nodes cannot reach beyond this machine without slirp4netns")
		return nil
	}
	return openUplink(ctx, host)
}

// RemoveLink takes a LAN's link off the host now. The kernel would get to it in a moment.
func (l LAN) RemoveLink() error { return removeLink(&netlink.Handle{}, l.Link) }

func removeLink(in *netlink.Handle, name string) error {
	link, err := in.LinkByName(name)
	if err == nil {
		err = in.LinkDel(link)
	}
	if errors.As(err, &netlink.LinkNotFoundError{}) || errors.Is(err, unix.ENODEV) {
		return nil
	}
	return err
}

// Plug connects a node's box to the LAN. Each is given by the pid of its first process.
func (l LAN) Plug(lanPID, boxPID, node int) error {
	lanSpace, err := netns.GetFromPid(lanPID)
	if err != nil {
		return err
	}
	defer lanSpace.Close()
	boxSpace, err := netns.GetFromPid(boxPID)
	if err != nil {
		return err
	}
	defer boxSpace.Close()
	in, err := netlink.NewHandleAt(lanSpace, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer in.Close()
	port := fmt.Sprint("node-", node)
	return cmp.Or(removeLink(in, port), connect(in, port, boxSpace, "eth0", l.Node(node), l.Gateway()))
}

// connect runs a cable from a new port of the switch to a new link in another namespace.
func connect(in *netlink.Handle, port string, far netns.NsHandle, name string, ip, gateway netip.Addr) error {
	master, err := in.LinkByName(bridge)
	if err != nil {
		return err
	}
	cable := netlink.NewVeth(netlink.NewLinkAttrs())
	cable.Name, cable.MasterIndex, cable.Flags = port, master.Attrs().Index, net.FlagUp
	cable.PeerName, cable.PeerNamespace, cable.PeerHardwareAddr = name, netlink.NsFd(far), hardwareAddress(ip)
	if err := in.LinkAdd(cable); err != nil {
		return fmt.Errorf("add the link %s: %w", name, err)
	}
	there, err := netlink.NewHandleAt(far, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer there.Close()
	return configure(there, name, ip, gateway)
}

// hardwareAddress follows from the IP address, so a node that comes back is where its neighbours remember it.
func hardwareAddress(ip netip.Addr) net.HardwareAddr {
	return append([]byte{0x02, 0x5c}, ip.AsSlice()...)
}

func configure(in *netlink.Handle, name string, ip, gateway netip.Addr) error {
	link, err := in.LinkByName(name)
	if err != nil {
		return err
	}
	err = cmp.Or(in.AddrAdd(link, &netlink.Addr{IPNet: network.IPNet(netip.PrefixFrom(ip, 24))}), in.LinkSetUp(link))
	if err == nil && gateway.IsValid() {
		const loopback = 1
		err = cmp.Or(in.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: loopback}}), in.RouteAdd(&netlink.Route{Gw: gateway.AsSlice()}))
	}
	return err
}

const uplinkRules = `table ip skiff {
	chain nat-postrouting { type nat hook postrouting priority 100; oifname "uplink" masquerade; }
}
`

// openUplink has slirp4netns turn the packets that leave the LAN into ordinary connections
// of the host's. So the host need not route, and its loopback stays out of pods' reach.
func openUplink(ctx context.Context, host Host) error {
	own, err := os.Open("/proc/self/ns/net")
	if err != nil {
		return err
	}
	defer own.Close()
	ready, readyEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ready.Close()
	cmd := exec.Command(uplink.Program, "--configure", "--cidr="+uplinkRange, "--disable-host-loopback", "--ready-fd=3", "--netns-type=path", "/proc/self/fd/4", "uplink")
	cmd.ExtraFiles, cmd.Stderr = []*os.File{readyEnd, own}, os.Stderr
	if err := errors.Join(host.do(cmd.Start), readyEnd.Close()); err != nil {
		return err
	}
	if _, err := io.ReadFull(ready, make([]byte, 1)); err != nil {
		return fmt.Errorf("slirp4netns did not start: %w", cmp.Or(cmd.Wait(), err))
	}
	go func() { slog.Error("nodes have lost their way out: slirp4netns has stopped", "error", cmd.Wait()) }()
	return network.LoadRules(ctx, uplinkRules)
}
