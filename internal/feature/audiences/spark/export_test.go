package spark

import (
	"context"

	"github.com/sluice/sluice/internal/core/dataset"
)

// SQL runs statements in a session of their own, and returns the first column of their rows, which must be text.
func SQL(ctx context.Context, url string, args []string, statements ...string) (rows []string, err error) {
	s, err := dial(url)
	if err != nil {
		return nil, err
	}
	defer s.Close(ctx)
	err = s.configure(ctx, settings...)
	for i := 0; i < len(statements) && err == nil; i++ {
		err = s.execute(ctx, planOf(dataset.Compiled{Text: statements[i], Args: args}), func(cells [][]byte) error {
			rows = append(rows, string(cells[0]))
			return nil
		})
	}
	return rows, err
}

// Release ends a reader's session under it, as its server does with one that has expired.
func Release(ctx context.Context, r dataset.Reader) error {
	s := *r.(*reader).session //nolint:errcheck // it is one of Open's
	s.serverSideID = ""
	_, err := s.call(ctx, "ReleaseSession", request{})
	return err
}

// Secure reports whether a URL is reached over TLS, without reaching it.
func Secure(url string) (bool, error) {
	a, err := parseAddress(url)
	return a.secure, err
}
