package link

import (
	"errors"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A group is a server's process and its descendants, apart from our console's Ctrl-C.
// They are in a job that ends with its handle, so also however this process dies.
type group struct{ terminate, kill func() }

func startGroup(cmd *exec.Cmd) (*group, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	kill := sync.OnceFunc(func() { _ = windows.CloseHandle(job) })
	limits := new(windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION)
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	var pin runtime.Pinner // the call takes the address as a number
	pin.Pin(limits)
	defer pin.Unpin()
	if _, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(limits)), uint32(unsafe.Sizeof(*limits))); err == nil {
		// It is held until it is in the job, or what it starts at once would not be.
		cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_SUSPENDED}
		err = cmd.Start()
	}
	if err == nil {
		var joined error
		err = cmd.Process.WithHandle(func(h uintptr) { joined = windows.AssignProcessToJobObject(job, windows.Handle(h)) })
		if err = errors.Join(err, joined); err == nil {
			err = resume(cmd.Process.Pid)
		}
		if err != nil {
			_, _ = cmd.Process.Kill(), cmd.Wait()
		}
	}
	if err != nil {
		kill()
		return nil, err
	}
	return &group{kill, kill}, nil
}

// resume lets a new process's one thread run. Package os does not keep its handle.
func resume(pid int) error {
	threads, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPTHREAD, 0)
	if err != nil {
		return err
	}
	defer windows.CloseHandle(threads) //nolint:errcheck // only read
	entry := windows.ThreadEntry32{Size: uint32(unsafe.Sizeof(windows.ThreadEntry32{}))}
	for err = windows.Thread32First(threads, &entry); err == nil; err = windows.Thread32Next(threads, &entry) {
		if int(entry.OwnerProcessID) != pid {
			continue
		}
		thread, err := windows.OpenThread(windows.THREAD_SUSPEND_RESUME, false, entry.ThreadID)
		if err != nil {
			return err
		}
		_, err = windows.ResumeThread(thread)
		return errors.Join(err, windows.CloseHandle(thread))
	}
	return err
}
