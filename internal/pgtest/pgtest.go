//go:build unix

// Package pgtest starts a real PostgreSQL on loopback, for tests and benchmarks.
// It uses the programs of an installed server, and touches no cluster but its own.
package pgtest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// Password is that of the user agrun.
const Password = "pg-test-hunter2"

// ErrNotInstalled means that a program is missing.
var ErrNotInstalled = errors.New("is not installed")

// A Server is a cluster in a temporary directory, with the default settings for syncing.
type Server struct {
	// Addr is where it listens.
	Addr string

	bin, dir  string
	as        *syscall.Credential // nil unless this is root, which PostgreSQL refuses to be
	process   *process
	databases atomic.Int64
}

// New starts a server for the length of a test. Without PostgreSQL it skips the
// test, or fails it when CI is true.
func New(t testing.TB) *Server {
	t.Helper()
	s, err := Start()
	need(t, err)
	t.Cleanup(s.Close)
	return s
}

func need(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrNotInstalled) && os.Getenv("CI") != "true" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
}

// Start makes a cluster and starts it. Call Close when done.
func Start() (s *Server, err error) {
	s = new(Server)
	initdb, err := find("initdb", "/usr/lib/postgresql/*/bin", "postgresql")
	if err != nil {
		return nil, err
	}
	s.bin = filepath.Dir(initdb)
	if s.dir, err = os.MkdirTemp("", "agrun-pg-"); err != nil {
		return nil, err
	}
	if err = s.create(initdb); err == nil {
		err = s.Resume()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func find(program, dirs, pkg string) (string, error) {
	if found, _ := filepath.Glob(filepath.Join(dirs, program)); len(found) > 0 {
		return found[len(found)-1], nil
	}
	if path, err := exec.LookPath(program); err == nil {
		return filepath.EvalSymlinks(path)
	}
	return "", fmt.Errorf("%s %w: apt-get install %s", program, ErrNotInstalled, pkg)
}

func (s *Server) create(initdb string) (err error) {
	if os.Getuid() == 0 {
		u, err := user.Lookup("nobody")
		if err != nil {
			return err
		}
		uid, _ := strconv.Atoi(u.Uid)
		gid, _ := strconv.Atoi(u.Gid)
		s.as = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		if err := os.Chown(s.dir, uid, gid); err != nil {
			return err
		}
	}
	if err := s.write("password", Password); err != nil {
		return err
	}
	out, err := s.command(initdb, "-D", "data", "-U", "agrun", "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8", "--locale=C", "--no-sync").CombinedOutput()
	if err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, out)
	}
	s.Addr, err = freeAddr()
	return err
}

func (s *Server) write(name, text string) error {
	return os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o644)
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: s.as}
	return cmd
}

func freeAddr() (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return l.Addr().String(), l.Close()
}

// Resume starts a server that was stopped, and returns once it answers.
func (s *Server) Resume() (err error) {
	host, port, _ := net.SplitHostPort(s.Addr)
	s.process, err = s.launch(URL(s.Addr, "postgres"), filepath.Join(s.bin, "postgres"), "-D", "data", "-h", host, "-p", port, "-k", "", "-N", "300")
	return err
}

// Crash stops the server without a checkpoint, so that Resume must recover from the log.
func (s *Server) Crash() { s.process.stop(syscall.SIGQUIT) }

// Close stops the server and removes its files.
func (s *Server) Close() {
	s.Crash()
	_ = os.RemoveAll(s.dir)
}

// URL names a database at an address, which may be that of a pooler or a proxy.
func URL(addr, database string) string {
	return "postgres://agrun:" + Password + "@" + addr + "/" + database + "?sslmode=disable"
}

// NewDatabase creates an empty database, and gives its URL.
func (s *Server) NewDatabase() (string, error) {
	name := fmt.Sprint("db", s.databases.Add(1))
	return URL(s.Addr, name), Exec(URL(s.Addr, "postgres"), "CREATE DATABASE "+name+" TEMPLATE template0")
}

// Database is NewDatabase for a test.
func (s *Server) Database(t testing.TB) string {
	t.Helper()
	url, err := s.NewDatabase()
	need(t, err)
	return url
}

// Exec runs SQL on a connection of its own.
func Exec(url, sql string) error {
	ctx := context.Background()
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, sql).ReadAll()
	return errors.Join(err, conn.Close(ctx))
}

// Dump gives a database as SQL that [Exec] can run.
func (s *Server) Dump(url string) ([]byte, error) {
	out, err := s.command(filepath.Join(s.bin, "pg_dump"), "--inserts", "--no-owner", url).Output()
	return regexp.MustCompile(`(?m)^\\(un)?restrict .*$`).ReplaceAll(out, nil), err // commands of psql's own
}

// Pooler starts PgBouncer in transaction mode before the server, and gives its address.
func (s *Server) Pooler(t testing.TB) string {
	t.Helper()
	program, err := find("pgbouncer", "/usr/sbin", "pgbouncer")
	need(t, err)
	addr, err := freeAddr()
	need(t, err)
	host, port, _ := net.SplitHostPort(s.Addr)
	_, own, _ := net.SplitHostPort(addr)
	need(t, s.write("users", `"agrun" "`+Password+`"`))
	need(t, s.write("pooler.ini", fmt.Sprintf("[databases]\n* = host=%s port=%s\n[pgbouncer]\nlisten_addr = %[1]s\nlisten_port = %[3]s\n"+
		"unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\ndefault_pool_size = 3\n", host, port, own)))
	p, err := s.launch(URL(addr, "postgres"), program, "pooler.ini")
	need(t, err)
	t.Cleanup(func() { p.stop(syscall.SIGKILL) })
	return addr
}

type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

// launch starts a program and waits until url answers.
func (s *Server) launch(url, program string, args ...string) (*process, error) {
	log, err := os.Create(filepath.Join(s.dir, filepath.Base(program)+".log"))
	if err != nil {
		return nil, err
	}
	defer log.Close() //nolint:errcheck // only the program writes to it
	p := &process{s.command(program, args...), make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	dieWithParent(p.cmd.SysProcAttr)
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() { _ = p.cmd.Wait(); close(p.exited) }()
	for giveUp := time.After(time.Minute); Exec(url, "SELECT 1") != nil; {
		select {
		case <-time.After(10 * time.Millisecond):
			continue
		case <-p.exited:
		case <-giveUp:
			p.stop(syscall.SIGKILL)
		}
		text, _ := os.ReadFile(log.Name())
		return nil, fmt.Errorf("%s did not start:\n%s", program, text)
	}
	return p, nil
}

func (p *process) stop(signal syscall.Signal) {
	if p != nil {
		_ = p.cmd.Process.Signal(signal)
		<-p.exited
	}
}
