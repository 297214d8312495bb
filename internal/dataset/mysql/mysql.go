// Package mysql reads datasets on MySQL and MariaDB.
package mysql

import (
	"context"
	"errors"
	"time"

	_ "github.com/go-sql-driver/mysql" // the client

	"github.com/sluice/sluice/internal/dataset"
)

var errNotBuilt = errors.New("the driver mysql is not built yet")

// Open is a dataset.Opener.
func Open(context.Context, string, dataset.Dataset, *time.Location) (dataset.Reader, error) {
	return nil, errNotBuilt
}

// Greet is a doctor.Greeter.
func Greet(context.Context, string) (string, error) { return "", errNotBuilt }
