package connect

import (
	"crypto/x509"
	"errors"
	"net"
	"os"
	"strings"

	"github.com/sluice/sluice/internal/platform/fault"
)

// ReadCA reads the certificates that a URL's ca= names. what names that URL in errors.
func ReadCA(file, what string) (*x509.CertPool, error) {
	certificates, err := os.ReadFile(file)
	if err != nil {
		return nil, fault.Invalid.New("cannot read the ca= of %s: %w", what, err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(certificates) {
		return nil, fault.Invalid.New("%s, the ca= of %s, holds no certificate in PEM", file, what)
	}
	return pool, nil
}

// IsUnknownCA reports whether err is that of a certificate whose authority is not known.
func IsUnknownCA(err error) bool {
	_, untrusted := errors.AsType[x509.UnknownAuthorityError](err)
	return untrusted
}

// IsLoopback reports whether a host's name or address is this machine's own, so that a link to it needs no TLS.
func IsLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
