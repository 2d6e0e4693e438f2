//go:build long && linux

package online

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// namespaces is a thread that has its own network and mounts. What it starts and opens has them too.
type namespaces chan func()

func newNamespaces(t *testing.T) namespaces {
	t.Helper()
	n := make(namespaces)
	go func() {
		runtime.LockOSThread() // Never unlocked, so the thread ends with its namespaces.
		for work := range n {
			work()
		}
	}()
	t.Cleanup(func() { close(n) })
	err := n.do(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET | unix.CLONE_NEWNS); err != nil {
			return err
		}
		// No mount that is made here reaches the machine.
		return unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, "")
	})
	if err != nil {
		t.Fatalf("a world needs root: %v", err)
	}
	return n
}

func (n namespaces) do(work func() error) error {
	result := make(chan error)
	n <- func() { result <- work() }
	return <-result
}

func (n namespaces) mount(source, target, kind string, flags uintptr, options string) error {
	return n.do(func() error {
		return os.NewSyscallError("mount "+target, unix.Mount(source, target, kind, flags, options))
	})
}

// lend shows one of our folders at target, where its files are a user's. What the user adds is ours.
func (n namespaces) lend(dir, target string, uid int) error {
	holder := exec.Command("sleep", "infinity")
	holder.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getuid(), HostID: uid, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getgid(), HostID: uid, Size: 1}},
	}
	if err := holder.Start(); err != nil {
		return err
	}
	mapping, err := os.Open(fmt.Sprintf("/proc/%d/ns/user", holder.Process.Pid))
	_ = holder.Process.Kill()
	_ = holder.Wait()
	if err != nil {
		return err
	}
	defer func() { _ = mapping.Close() }()
	return n.do(func() error {
		tree, err := unix.OpenTree(unix.AT_FDCWD, dir, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
		if err != nil {
			return os.NewSyscallError("open_tree "+dir, err)
		}
		err = unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP, Userns_fd: uint64(mapping.Fd())})
		if err == nil {
			err = unix.MoveMount(tree, "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH)
		}
		return errors.Join(os.NewSyscallError("an ID-mapped mount of "+dir, err), unix.Close(tree))
	})
}
