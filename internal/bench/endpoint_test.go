package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/testbed"
)

const lookedUp, lookups, callers = 100_000, 20_000, 8

// bareEndpoint is what one would write by hand, with no credentials, limits or metrics.
func bareEndpoint() {
	pool, err := pgxpool.New(context.Background(), os.Getenv("SLUICE_DATABASE_URL")+"&pool_max_conns=8")
	if err != nil {
		log.Fatal(err)
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	log.Print("listening url=http://", listener.Addr())
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var item struct {
			ID   int64  `json:"id"`
			Name string `json:"name"`
		}
		id, _ := strconv.Atoi(r.URL.Query().Get("id"))
		if err := pool.QueryRow(r.Context(), `select id, name from item where id = $1`, id).Scan(&item.ID, &item.Name); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]any{"items": []any{item}}) // the caller checks it
	})}
	log.Fatal(server.Serve(listener))
}

// lookupRate is in requests a second.
func lookupRate(b *testing.B, url string) float64 {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: callers}}
	defer client.CloseIdleConnections()
	var (
		all  errgroup.Group
		sent atomic.Int64
	)
	start := time.Now()
	for range callers {
		all.Go(func() error {
			for n := sent.Add(1); n <= lookups; n = sent.Add(1) {
				id := n*7919%lookedUp + 1
				request, _ := http.NewRequestWithContext(b.Context(), http.MethodGet, fmt.Sprint(url, "/data/item?id=", id), nil)
				request.Header.Set("Authorization", "AppCode a-code")
				response, err := client.Do(request)
				if err != nil {
					return err
				}
				body, _ := io.ReadAll(response.Body)
				if response.Body.Close(); string(body) != fmt.Sprintf(`{"items":[{"id":%d,"name":"item %[1]d"}]}`+"\n", id) {
					return fmt.Errorf("the answer for %d is %s", id, body)
				}
			}
			return nil
		})
	}
	require.NoError(b, all.Wait())
	return lookups / time.Since(start).Seconds()
}

func BenchmarkEndpoint(b *testing.B) {
	site := testbed.NewSite(b).With("SLUICE_SECRET_CODE=a-code")
	testbed.Exec(b, site.DB, `create table item (id int8 primary key, name text); insert into item select id, 'item ' || id from generate_series(1, ?) id; analyze`, lookedUp)
	site.Apply(0, `{kind: Endpoint, name: item, spec: {path: /item, sql: "select id, name from item where id = :id", params: [{name: id, type: integer}]}}`,
		`{kind: App, name: app, spec: {auth: {type: appcode, code: "${secret:CODE}"}, grants: [{endpoint: item}]}}`)
	own, bare := site.Start("server", "--listen", "127.0.0.1:0").Logged("listening url="), site.Start("bare-endpoint").Logged("listening url=")
	measure(b, *rounds, func() figures {
		baseline, rate := lookupRate(b, bare), lookupRate(b, own)
		return figures{"requests/s": rate, "of-a-bare-handler": rate / baseline}
	})
}
