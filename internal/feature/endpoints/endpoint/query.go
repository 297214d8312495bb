package endpoint

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/statement"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
)

const (
	// maxConcurrentQueries is per endpoint. It is less than a pool's eight connections, so a slow endpoint leaves some for the others.
	maxConcurrentQueries = 6
	// roleCheckInterval is how often the users' database role is checked for excess privileges, even if no query has prompted a check.
	roleCheckInterval = 2 * time.Second
	// A page ends with the row that makes it larger than maxPageBytes.
	maxPageBytes = 16 << 20
)

// liveEndpoint is an endpoint that is ready to serve requests.
type liveEndpoint struct {
	Spec
	name, description string
	segments          []string
	statement         statement.Statement
	running           connect.Semaphore
	connections       *connection.Service

	mu       sync.Mutex
	database connection.Database
	opened   time.Time
	failure  error
}

func (s *Service) newLiveEndpoint(ctx context.Context, db bun.IDB, r *models.Resource) (*liveEndpoint, error) {
	running, _ := s.running.LoadOrStore(r.Key, connect.NewSemaphore(maxConcurrentQueries))
	e := &liveEndpoint{name: r.Name, description: r.Description}
	e.running, _ = running.(connect.Semaphore) // the map holds only semaphores
	if err := json.Unmarshal(r.Spec, &e.Spec); err != nil {
		return nil, err
	}
	dialect, err := connection.DialectOf(ctx, db, e.Connection)
	if err != nil {
		return nil, err
	}
	e.segments = strings.Split(e.Path[1:], "/")
	e.statement, err = e.Spec.statement(dialect)
	return e, err
}

// match returns the parameters in a path, or nil if the path is not this endpoint's.
func (e *liveEndpoint) match(segments []string) paramValues {
	if len(segments) != len(e.segments) {
		return nil
	}
	for i, own := range e.segments {
		if segments[i] == "" || own != segments[i] && own[0] != '{' {
			return nil
		}
	}
	values := paramValues{}
	for i, own := range e.segments {
		if own[0] == '{' {
			values[own[1:len(own)-1]] = segments[i]
		}
	}
	return values
}

// open returns the endpoint's database. Opening briefly uses the engine's connections, so it happens at most once a second.
func (e *liveEndpoint) open(ctx context.Context, s *Service) (connection.Database, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	age := time.Since(e.opened)
	if (e.database == nil && age >= time.Second || e.Connection == "" && age >= roleCheckInterval) && ctx.Err() == nil {
		if e.database, e.failure = e.connections.Database(ctx, s.DB, e.Connection, e.statement.SQL); ctx.Err() == nil {
			e.opened = time.Now()
		}
	}
	if e.database == nil && e.failure == nil {
		return nil, ctx.Err()
	}
	return e.database, e.failure
}

// Page is an endpoint's answer.
type Page struct {
	// Items is a JSON array of objects.
	Items json.RawMessage `json:"items"`
	// NextOffset is left out of the last page.
	NextOffset int `json:"next_offset,omitempty"`
}

// JSON encodes the page without encoding/json, which would parse all the rows again.
func (p Page) JSON() json.RawMessage {
	body := append(append(make([]byte, 0, len(p.Items)+40), `{"items":`...), p.Items...)
	if p.NextOffset > 0 {
		body = strconv.AppendInt(append(body, `,"next_offset":`...), int64(p.NextOffset), 10)
	}
	return append(body, "}\n"...)
}

// read runs the query for one page. Of its errors, those of the kinds Usage and Timeout are for the caller, and the rest for the log.
func (e *liveEndpoint) read(ctx context.Context, s *Service, wanted connection.Page) (Page, error) {
	ctx, cancel := context.WithTimeout(ctx, e.timeout())
	defer cancel()
	if e.running.Acquire(ctx) != nil {
		return Page{}, connect.ErrBusy
	}
	defer e.running.Release()
	page, err := e.query(ctx, s, wanted)
	for errors.Is(err, connection.ErrViewsChanged) && ctx.Err() == nil {
		page, err = e.query(ctx, s, wanted)
	}
	if value, ok := errors.AsType[*connection.ValueError](err); ok {
		return Page{}, paramError(wanted.Names[value.Index], errors.New("it is not of the form that this endpoint needs"))
	}
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return Page{}, fault.Timeout.New("the query took longer than its %s, and was cancelled", e.timeout())
	}
	return page, err
}

func (e *liveEndpoint) query(ctx context.Context, s *Service, wanted connection.Page) (page Page, err error) {
	database, err := e.open(ctx, s)
	if err != nil {
		return Page{}, err
	}
	err = connection.Granting(ctx, database, func() (err error) {
		page, err = readPage(ctx, database, wanted)
		return err
	})
	return page, err
}

func readPage(ctx context.Context, database connection.Database, wanted connection.Page) (Page, error) {
	page, most, rows := Page{Items: append(make([]byte, 0, 512), '[')}, wanted.Limit, 0
	wanted.Limit++ // the extra row shows whether there is a next page
	err := database.Read(ctx, wanted, func(object []byte) {
		if rows == most || len(page.Items) > maxPageBytes {
			page.NextOffset = wanted.Offset + rows
			return
		}
		if rows++; rows > 1 {
			page.Items = append(page.Items, ',')
		}
		page.Items = append(page.Items, object...)
	})
	page.Items = append(page.Items, ']')
	return page, err
}
