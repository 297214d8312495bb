package source

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/tables/record"
)

// maxPrefixBytes is the longest URI of an origin. A URI has at most 255 characters, of which a file's path takes up to 40.
const maxPrefixBytes = 200

var (
	validHost = regexp.MustCompile(`^([a-z0-9._-]+|\[[0-9a-f:.]+\])(:\d+)?$`)
	hostFirst = regexp.MustCompile(`^[^./][^/]*[.@:][^/]+/[^/]+/`)
	scpLike   = regexp.MustCompile(`^[^/]+@[^/]+:`)
)

// Origin says whose repository it is: HOST/USER/REPO. The user is the contributor.
type Origin string

// UnmarshalText refuses text that is not HOST/USER/REPO.
func (o *Origin) UnmarshalText(text []byte) error {
	parts := strings.Split(strings.Trim(string(text), "/"), "/")
	parts[0] = strings.ToLower(parts[0])
	valid := len(parts) >= 3 && validHost.MatchString(parts[0]) && parts[0] != "system" && parts[0] != "system-ui"
	valid = valid && utf8.Valid(text) && !bytes.ContainsFunc(text, unicode.IsControl) // it is stored as text
	for _, part := range parts {
		valid = valid && strings.Trim(part, ". ") != ""
	}
	if !valid {
		return errors.New("an origin is HOST/USER/REPO, such as github.com/alpha/data")
	}
	origin := Origin(strings.Join(parts, "/"))
	if len(origin.URI("")) > maxPrefixBytes {
		return fmt.Errorf("the origin makes URIs of over %d characters: name a shorter one", maxPrefixBytes)
	}
	*o = origin
	return nil
}

// Parts returns the origin's host, user and repository.
func (o Origin) Parts() (host, user, repo string) {
	host, rest, _ := strings.Cut(string(o), "/")
	user, repo, _ = strings.Cut(rest, "/")
	return host, user, repo
}

// URI returns the URI of a file in the repository.
func (o Origin) URI(path string) string {
	host, contributor, repo := o.Parts()
	return record.URI(contributor, host, "/"+contributor+"/"+repo+"/"+path)
}

// IsRemote reports whether a location is a git remote, and not a folder.
func IsRemote(location string) bool {
	return strings.Contains(location, "://") || scpLike.MatchString(location)
}

// Locate checks what a user gave as a source, and makes a folder's path absolute, starting from dir. Its errors never
// repeat a URL, which may hold a token.
func Locate(location, dir string) (string, error) {
	if location == "" {
		return "", errors.New("the source is required: the URL of a git remote, or a folder")
	}
	if !IsRemote(location) {
		schemeless := hostFirst.MatchString(location)
		if !filepath.IsAbs(location) {
			location = filepath.Join(dir, location)
		}
		if _, err := os.Stat(location); err != nil && schemeless {
			return "", errors.New("there is no such folder: begin a git remote with https://, and a folder that is yet to be made with ./")
		}
		return filepath.Abs(location)
	}
	parsed, err := url.Parse(location)
	switch {
	case err != nil || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http":
		return "", errors.New("git remotes are read over HTTP: give the repository's https:// URL, or a folder's path")
	case parsed.User != nil || parsed.RawQuery != "" || parsed.Fragment != "":
		return "", errors.New("the URL may hold no user, password or query, since it is stored and shown: " +
			"put the token in SLUICE_SECRET_NAME, and give --token-secret NAME or, in a plan, token: ${secret:NAME}")
	}
	return strings.TrimRight(parsed.String(), "/"), nil
}

// OriginOf returns the default origin of a location that Locate has accepted.
func OriginOf(location string) (Origin, error) {
	name := "localhost/" + access.Login() + "/" + filepath.Base(location)
	if parsed, err := url.Parse(location); err == nil && IsRemote(location) {
		name = parsed.Host + strings.TrimSuffix(parsed.Path, ".git")
	}
	var origin Origin
	if err := origin.UnmarshalText([]byte(name)); err != nil {
		return "", fmt.Errorf("the source does not say whose it is: name its origin with --as or, in a plan, as: (%w)", err)
	}
	return origin, nil
}
