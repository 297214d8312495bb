package neo4j

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	bolt "github.com/neo4j/neo4j-go-driver/v5/neo4j"
	"github.com/neo4j/neo4j-go-driver/v5/neo4j/config"

	"github.com/sluice/sluice/internal/feature/graphs/graph"
	"github.com/sluice/sluice/internal/platform/fault"
)

const (
	// driverRetryTime covers a deadlock or a change of leader. A longer outage is left to the engine's retries, which users can see.
	driverRetryTime = 5 * time.Second
	// connectTimeout also limits the handshake, which a port of another protocol may never answer.
	connectTimeout = 15 * time.Second
	// The server enforces transactionTimeout, so a frozen worker's lock is released before the next worker stops waiting for it.
	transactionTimeout = 2 * time.Minute
)

// errURL does not quote the URL, because any part of a malformed URL may be the password.
var errURL = fault.Invalid.New("the URL is not of the form neo4j://user:password@host:7687/database, with the password percent-encoded")

// Open connects to Neo4j and creates Sluice's constraints. It is a graph.Opener.
func Open(ctx context.Context, rawURL string) (graph.Target, error) {
	db, err := dial(ctx, rawURL)
	if err != nil {
		return nil, err
	}
	t := target{db}
	if err := t.createConstraints(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot create Sluice's constraints: %w", err), db.Close(ctx))
	}
	return t, nil
}

// Greet checks that Neo4j answers. It is a doctor.Greeter.
func Greet(ctx context.Context, rawURL string) (string, error) {
	db, err := dial(ctx, rawURL)
	if err != nil {
		return "", err
	}
	return "Neo4j answers", db.Close(ctx)
}

// address is a parsed URL. The driver reads neither credentials nor a database name from a URL.
type address struct {
	server   string
	auth     bolt.AuthToken
	database string
}

func parse(rawURL string) (address, error) {
	u, err := url.Parse(rawURL)
	// An @ after the host means that a /, ? or # in the password has ended the host early.
	if err != nil || u.Hostname() == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") || u.Query().Has("password") {
		return address{}, errURL
	}
	a := address{
		server: (&url.URL{Scheme: u.Scheme, Host: u.Host, RawQuery: u.RawQuery}).String(), auth: bolt.NoAuth(), database: strings.Trim(u.Path, "/"),
	}
	if u.User != nil {
		password, _ := u.User.Password()
		a.auth = bolt.BasicAuth(u.User.Username(), password, "")
	}
	return a, nil
}

// server is a database behind the driver.
type server struct {
	bolt.DriverWithContext
	database string
}

func dial(ctx context.Context, rawURL string) (*server, error) {
	a, err := parse(rawURL)
	if err != nil {
		return nil, err
	}
	driver, err := bolt.NewDriverWithContext(a.server, a.auth, func(c *config.Config) {
		c.MaxTransactionRetryTime, c.ConnectionAcquisitionTimeout, c.TelemetryDisabled = driverRetryTime, connectTimeout, true
	})
	if err != nil {
		return nil, fault.Invalid.New("the URL: %w", err)
	}
	s := &server{driver, a.database}
	if err := s.probe(ctx); err != nil {
		return nil, errors.Join(fault.Unavailable.New("cannot connect to Neo4j: %w", err), driver.Close(ctx))
	}
	return s, nil
}

// probe replaces the driver's VerifyConnectivity, which has no timeout and checks the home database instead of the configured one.
func (s *server) probe(ctx context.Context) error {
	session := s.NewSession(ctx, bolt.SessionConfig{DatabaseName: s.database})
	defer session.Close(ctx) // the probe writes nothing
	tx, err := session.BeginTransaction(ctx, bolt.WithTxTimeout(transactionTimeout))
	if err != nil {
		return err
	}
	return tx.Rollback(ctx)
}

func (s *server) transact(ctx context.Context, work func(runner) error) error {
	session := s.NewSession(ctx, bolt.SessionConfig{DatabaseName: s.database})
	defer session.Close(ctx) // the transaction has ended by then
	_, err := session.ExecuteWrite(ctx, func(tx bolt.ManagedTransaction) (any, error) {
		return nil, work(func(statement string, parameters map[string]any) (int64, error) {
			result, err := tx.Run(ctx, statement, parameters)
			if err != nil {
				return 0, err
			}
			records, err := result.Collect(ctx)
			if err != nil || len(records) == 0 {
				return 0, err
			}
			count, _, err := bolt.GetRecordValue[int64](records[0], records[0].Keys[0])
			return count, err
		})
	}, bolt.WithTxTimeout(transactionTimeout))
	return err
}
