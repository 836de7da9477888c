package postgres

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/agrun/agrun/internal/oserr"
)

// Redact gives a URL without its passwords, fit to print. Of one that cannot be
// read for certain, it gives the scheme alone.
func Redact(rawURL string) string {
	u, ok := readURL(rawURL)
	if !ok {
		return "postgres://..."
	}
	if u.User != nil {
		u.User = url.User(u.User.Username())
	}
	query := u.Query()
	for name := range query {
		if strings.Contains(strings.ToLower(name), "password") {
			query.Del(name)
			u.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20") // libpq takes + as it is
		}
	}
	return u.String()
}

// readURL reads a URL unless a password with @ / ? or # in it may have pushed part of
// itself into the host, the path or the query, which messages print. The hosts are
// read apart, as net/url knows neither a list of them nor a socket's folder.
func readURL(rawURL string) (*url.URL, bool) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(rawURL), "://")
	end := strings.IndexAny(rest+"/", "/?#")
	start := strings.Index(rest[:end], "@") + 1 // the first, as libpq has it
	u, err := url.Parse(scheme + "://" + rest[:start] + "host" + rest[end:])
	if err != nil || u.Fragment != "" || strings.Contains(rest[start:end]+u.EscapedPath(), "@") {
		return nil, false
	}
	for host := range strings.SplitSeq(rest[start:end], ",") {
		if _, port, _ := strings.Cut(host[strings.LastIndex(host, "]")+1:], ":"); strings.Trim(port, "0123456789") != "" {
			return nil, false
		}
	}
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		name, _, _ := strings.Cut(pair, "=")
		if strings.Contains(pair, "@") && (u.Path == "" || name != "user" && name != "password") {
			return nil, false
		}
	}
	if u.Host, err = url.PathUnescape(rest[start:end]); err != nil {
		return nil, false
	}
	_, err = url.ParseQuery(u.RawQuery)
	return u, err == nil
}

func parse(rawURL string) (*pgxpool.Config, error) {
	u, ok := readURL(rawURL)
	if !ok || !IsURL(u.Scheme+"://") {
		return nil, errors.New("the PostgreSQL URL cannot be read\n" +
			"    its form is postgres://USER:PASSWORD@HOST:PORT/DATABASE\n" +
			"    in a password, write / ? # % @ and a space as %2F %3F %23 %25 %40 %20, or give it in PGPASSWORD")
	}
	_, rest, _ := strings.Cut(strings.TrimSpace(rawURL), ":")
	config, err := pgxpool.ParseConfig(u.Scheme + ":" + rest)
	if err != nil {
		reason := err.Error() // it quotes the URL first
		if i := strings.LastIndex(reason, "`: "); i >= 0 {
			reason = reason[i+3:]
		}
		return nil, fmt.Errorf("the PostgreSQL URL %s cannot be used: %s", Redact(rawURL), reason)
	}
	if !u.Query().Has("pool_max_conns") {
		config.MaxConns = defaultConns
	}
	conn := config.ConnConfig
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = connectTimeout
	}
	// A server that vanishes without closing its connections is noticed in 15 s.
	probes := net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: 2 * time.Second, Count: 5}
	conn.DialFunc = (&net.Dialer{Timeout: conn.ConnectTimeout, KeepAliveConfig: probes}).DialContext
	conn.RuntimeParams["client_encoding"] = "UTF8"
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = "agrun"
	}
	return config, nil
}

// explain words a failure to open the database, with a way out.
func explain(rawURL string, err error) error {
	reason := err.Error()
	server, refused := errors.AsType[*pgconn.PgError](err)
	dns, unknown := errors.AsType[*net.DNSError](err)
	network, unreachable := errors.AsType[*net.OpError](err)
	switch {
	case refused && server.Code == "3D000":
		reason = server.Message + "\n    create it with createdb; agrun makes its own tables"
	case refused && (strings.HasPrefix(server.Code, "28") || strings.Contains(server.Message, "authentication")):
		reason = server.Message + "\n    check the user and the password, in the URL or in PGUSER and PGPASSWORD"
	case refused && server.Code == "42501":
		reason = server.Message + "\n    the user must own the schema agrun, or be allowed to create it"
	case refused:
		reason = server.Message
	case unknown:
		reason = "the host " + dns.Name + " cannot be found\n    check its spelling"
	case oserr.Is(err, syscall.ECONNREFUSED):
		reason = "the connection was refused\n    check the host and the port, and that the server is running"
	case unreachable:
		reason = network.Error() + "\n    check the host and the port, and that the server is running"
	}
	return &openError{"cannot use PostgreSQL at " + Redact(rawURL) + ": " + reason, err}
}

type openError struct {
	message string
	cause   error
}

func (e *openError) Error() string { return e.message }
func (e *openError) Unwrap() error { return e.cause }
