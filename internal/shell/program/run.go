package program

import (
	"context"
	"io"
	"net/http"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/caarlos0/env/v11"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/settings"
	"github.com/sluice/sluice/internal/shell/api"
	"github.com/sluice/sluice/internal/shell/cli"
	"github.com/sluice/sluice/internal/shell/console"
	"github.com/sluice/sluice/internal/shell/server"
)

// Process is what a command is run with.
type Process struct {
	// Args are those after the program's name.
	Args           []string
	Env            map[string]string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Main runs the command in os.Args, and exits.
func Main(features ...Constructor) {
	connect.QuietRedis()
	// A second signal is ignored: stopping takes a bounded time, and dying would leave Sluice's own servers running.
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // dying of `| head` would also leave them running

	// With a heap of a few megabytes the collector would run hundreds of times a second. The ballast prevents that.
	// It is never touched, and so takes no memory.
	ballast := make([]byte, 16<<20)
	status := Run(ctx, Process{os.Args[1:], env.ToMap(os.Environ()), os.Stdin, os.Stdout, os.Stderr}, features...)
	runtime.KeepAlive(&ballast[0])
	stop()
	os.Exit(status)
}

// Run runs one command, and returns its exit status. Ending ctx stops the command as an interrupt does.
func Run(ctx context.Context, process Process, features ...Constructor) int {
	terminal := cli.NewTerminal(process.Stdin, process.Stdout, process.Stderr, process.Env)
	s, err := settings.Read(process.Env)
	p := New(s, terminal.Logger(s), features...)
	defer p.Close()
	return p.CommandLine(terminal, err).Run(ctx, process.Args)
}

// CommandLine returns the command line with every feature's commands. settingsErr fails those that need the settings.
func (p *Program) CommandLine(terminal *cli.Terminal, settingsErr error) *cli.App {
	c := p.Core
	app := cli.New(cli.Config{
		Terminal: terminal, Settings: c.Settings, SettingsErr: settingsErr, Log: c.Log, Connect: p.Connect,
		DB: c.DB, Redis: p.redis, Engine: c.Engine, Runs: c.Runs, Resources: c.Resources,
	})
	roles := cli.Roles{Server: p.server(), Scheduler: p.scheduler, Tokens: c.Tokens}
	for _, f := range p.features {
		if f.Commands != nil {
			f.Commands(app)
		}
		if f.Background != nil {
			roles.Background = append(roles.Background, f.Background)
		}
	}
	app.AddRoles(roles)
	return app
}

func (p *Program) server() *server.Server {
	c := p.Core
	mounts := map[string]func() http.Handler{"/api/": p.api, "/": func() http.Handler { return p.Console().Handler() }}
	for _, f := range p.features {
		for pattern, handler := range f.Mounts {
			mounts[pattern] = func() http.Handler { return handler(p.apiConfig()) }
		}
	}
	return &server.Server{DB: c.DB, Redis: p.redis, Metrics: c.Metrics, API: p.apiConfig(), Mounts: mounts}
}

func (p *Program) apiConfig() api.Config {
	c := p.Core
	return api.Config{DB: c.DB, Log: c.Log, Redact: c.Redact, Tokens: c.Tokens, Runs: c.Runs, Resources: c.Resources}
}

func (p *Program) api() http.Handler {
	var routes []func(*api.Router)
	for _, f := range p.features {
		if f.Routes != nil {
			routes = append(routes, f.Routes)
		}
	}
	return api.Handler(p.apiConfig(), routes...)
}

// Console returns the console with every feature's pages.
func (p *Program) Console() *console.Console {
	c := p.Core
	var sections []console.Section
	for _, f := range p.features {
		sections = append(sections, f.Pages)
	}
	config := console.Config{DB: c.DB, Log: c.Log, Redact: c.Redact, Tokens: c.Tokens, Runs: c.Runs, Resources: c.Resources, Notices: p.notices}
	return console.New(config, sections...)
}
