package program

import (
	"context"
	"errors"

	"github.com/sluice/sluice/internal/core/installation"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/migrations"
)

// Connect starts Sluice's own servers if the settings name none, connects, and brings the schema up to date. abort, which
// may be nil, is called if the own servers cannot go on. Call Connect once.
func (p *Program) Connect(ctx context.Context, abort func(cause error)) (disconnect func() error, err error) {
	if p.err != nil {
		return nil, p.err
	}
	s := p.Core.Settings
	s.Abort = abort
	servers, err := s.Servers(ctx, p.Core.Log)
	if err != nil {
		return nil, err
	}
	if err := p.redis.Open(servers.RedisURL); err != nil {
		return nil, errors.Join(err, servers.Close())
	}
	disconnect = func() error {
		p.Core.Connections.Close()
		return errors.Join(p.postgres.Close(), p.redis.Close(), servers.Close())
	}
	p.Core.Connections.DatabaseURL, *p.doctor = servers.DatabaseURL, p.doctor.At(servers.DatabaseURL, servers.RedisURL)
	if err := p.openDatabase(ctx, servers.DatabaseURL); err != nil {
		return nil, errors.Join(err, disconnect())
	}
	return disconnect, nil
}

func (p *Program) openDatabase(ctx context.Context, url string) error {
	db, s := p.Core.DB, p.Core.Settings
	options := connect.PoolOptions{Size: s.DatabaseConnections, IdleTransactionTimeout: s.Lease, OnConnect: p.namespace.Connected}
	if err := p.postgres.Open(ctx, url, options); err != nil {
		return err
	}
	if err := migrations.Apply(ctx, db); err != nil {
		return err
	}
	if err := installation.InitTimezone(ctx, db, s.Timezone); err != nil {
		return err
	}
	return p.namespace.Load(ctx, db)
}
