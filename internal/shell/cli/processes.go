package cli

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/core/token"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/shell/server"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/worker/engine"
)

// DefaultAddress is where the server listens without --listen.
const DefaultAddress = "127.0.0.1:8080"

// Roles are the parts that a long-running process may run.
type Roles struct {
	Server    *server.Server
	Scheduler *scheduler.Scheduler
	// Background are the loops that every worker runs beside its tasks.
	Background []func(context.Context)
	// Tokens makes the link that signs in at the first start.
	Tokens *token.Service
}

type roleCommands struct {
	*App
	Roles
}

// AddRoles adds the commands up, server, worker and scheduler.
func (a *App) AddRoles(roles Roles) {
	c := roleCommands{a, roles}
	a.Add(ProcessGroup, c.up(), c.server(), c.worker(), c.scheduler())
}

// roles are what a process does until it is told to stop.
type roles struct {
	serve, schedule, work bool

	address string
	signIn  bool
	labels  []engine.Label
}

func (a roleCommands) up() *cobra.Command {
	r := &roles{serve: true, schedule: true, work: true}
	command := a.roleCommand("up", "Run the server, a scheduler and a worker in one process", r)
	command.Flags().BoolVar(&r.signIn, "sign-in", false, "print a link that signs in to the console as an admin, as the first start does")
	return command
}

func (a roleCommands) server() *cobra.Command {
	return a.roleCommand("server", "Serve the console and the API", &roles{serve: true})
}

func (a roleCommands) worker() *cobra.Command {
	return a.roleCommand("worker", "Run a worker; start as many as you like", &roles{work: true})
}

func (a roleCommands) scheduler() *cobra.Command {
	return a.roleCommand("scheduler", "Run a scheduler; any number of them fire each schedule once", &roles{schedule: true})
}

func (a roleCommands) roleCommand(name, short string, r *roles) *cobra.Command {
	command := &cobra.Command{
		Use: name, Short: short, Args: TakesArgs(0, 0),
		RunE: a.Connected(func(ctx context.Context, _ []string) error { return a.runRoles(ctx, r) }),
	}
	if r.serve {
		command.Flags().StringVar(&r.address, "listen", DefaultAddress, "serve the console, the API and the metrics at this `HOST:PORT`")
	} else {
		command.Flags().StringVar(&r.address, "listen", "", "serve /metrics, /healthz and /readyz at this `HOST:PORT`")
	}
	if r.work {
		command.Flags().Var(Flag{Placeholder: "LABEL", Parse: r.addLabels}, "label",
			"also take the work whose policy.workers is this label; repeat the flag for several")
	}
	return command
}

func (r *roles) addLabels(given string) error {
	for word := range strings.SplitSeq(given, ",") {
		var label engine.Label
		if err := label.UnmarshalText([]byte(strings.TrimSpace(word))); err != nil {
			return err
		}
		r.labels = append(r.labels, label)
	}
	return nil
}

func (a roleCommands) runRoles(ctx context.Context, r *roles) error {
	// At the start, a Redis that does not answer is most often a wrong URL. Later outages are waited out.
	// A full Redis is no reason to stop, since a worker may be what empties it.
	if err := connect.PingRedis(ctx, a.Redis); errors.Is(err, connect.ErrRedisFull) {
		a.Log.WarnContext(ctx, err.Error())
	} else if err != nil {
		return err
	}
	if a.Settings.Own() {
		a.Log.InfoContext(ctx, "using Sluice's own servers", "folder", a.Settings.DataDir)
	}
	a.Engine.Labels = r.labels
	all, ctx := errgroup.WithContext(ctx)
	if r.address != "" {
		listener, err := server.Listen(ctx, r.address)
		if err != nil {
			return err
		}
		defer listener.Close()
		a.Log.InfoContext(ctx, "listening", "url", "http://"+listener.Addr().String())
		var handler http.Handler = a.Server.Monitoring()
		if r.serve {
			handler = a.Server.All()
		}
		if r.serve && r.work {
			if err := a.printSignInLink(ctx, listener.Addr(), r.signIn); err != nil {
				return err
			}
		}
		all.Go(func() error { return server.Serve(ctx, listener, handler) })
	}
	if r.schedule {
		all.Go(func() error { return a.Scheduler.Run(ctx) })
	}
	if r.work {
		all.Go(func() error { return a.Engine.Work(ctx) })
		for _, loop := range a.Background {
			all.Go(func() error { loop(ctx); return nil })
		}
	}
	return all.Wait()
}

// printSignInLink prints a link that signs in to the console. It works only once, so a used link in a container's log is harmless.
func (a roleCommands) printSignInLink(ctx context.Context, address net.Addr, always bool) error {
	code, err := a.Tokens.Link(ctx, a.Actor, always)
	if err != nil || code == "" {
		return err
	}
	host, port, err := net.SplitHostPort(address.String())
	if net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	a.Note("\nSign in to the console with this link. It works once, within a day; `sluice up --sign-in` prints another.\n\n"+
		"  http://%s/sign-in?code=%s\n", net.JoinHostPort(host, port), code)
	return err
}
