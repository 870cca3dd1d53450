package gitstate

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// openSettled opens a file unless some process has it open for writing. The kernel grants a read lease
// only then, and makes a new writer wait until the file is closed, so what is read is one version. Only
// the file's owner or root gets a lease; anyone else relies on the folder's other checks.
func openSettled(path string) (fs.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	// Network file systems refuse leases for reasons of their own.
	var mount unix.Statfs_t
	_ = unix.Fstatfs(int(file.Fd()), &mount) // an unknown kind is taken for a local one
	switch uint32(mount.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		return file, nil
	}
	if _, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK); errors.Is(err, unix.EAGAIN) {
		return nil, errors.Join(errOpenForWriting, file.Close())
	}
	return file, nil
}
