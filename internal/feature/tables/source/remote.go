package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/spool"
	"github.com/sluice/sluice/worker/engine"
)

// remote is the default branch of a git repository, read over smart HTTP.
type remote struct {
	*Opener
	spec  Spec
	cache *cache
}

func (r *remote) List(ctx context.Context) (listing Listing, err error) {
	err = r.fetching(ctx, func() (err error) {
		listing, err = r.refresh(ctx)
		return err
	})
	return listing, err
}

// Read reads from the cache. It fetches only if another machine made the listing, or the cache is damaged.
func (r *remote) Read(ctx context.Context, entry Entry) (content *spool.Buffer, err error) {
	if content, err := r.cache.read(entry); isFinal(err) {
		return content, err
	}
	err = r.fetching(ctx, func() (err error) {
		content, err = r.fetchAndRead(ctx, entry)
		return err
	})
	return content, err
}

func (r *remote) fetchAndRead(ctx context.Context, entry Entry) (*spool.Buffer, error) {
	if content, err := r.cache.read(entry); isFinal(err) {
		return content, err // another task has just fetched it
	}
	for fresh := false; ; fresh = true {
		head, err := r.fetch(ctx)
		if err != nil && !errors.Is(err, transport.ErrEmptyRemoteRepository) {
			return nil, err
		}
		now, err := r.cache.find(head, entry.Path)
		if head.IsZero() || fault.KindOf(err) == fault.NotFound {
			return nil, fault.NotFound.New("%s is not in %s", entry.Path, r.spec.Location)
		}
		var content *spool.Buffer
		if err == nil {
			content, err = r.cache.read(now)
		}
		if isFinal(err) || fresh {
			return content, err
		}
		if err := r.cache.reset(); err != nil {
			return nil, err
		}
	}
}

// isFinal reports whether a read has succeeded, or has failed in a way that fetching again would not change.
func isFinal(err error) bool {
	return err == nil || fault.KindOf(err) == fault.Invalid || errors.Is(err, spool.ErrDisk)
}

// fetching runs fn as the one goroutine that may fetch into the cache. A task holds no slot of its worker meanwhile.
func (r *remote) fetching(ctx context.Context, fn func() error) error {
	location, err := url.Parse(r.spec.Location)
	if err != nil {
		return fault.Invalid.New("%s is not a git remote: %w", r.spec.Location, err)
	}
	return engine.WaitOn(ctx, "host/"+location.Host, func() error {
		select {
		case r.cache.fetching <- struct{}{}:
			defer func() { <-r.cache.fetching }()
			return fn()
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

// refresh fetches and lists. A cache that turns out to be damaged is fetched anew, once.
func (r *remote) refresh(ctx context.Context) (Listing, error) {
	for fresh := false; ; fresh = true {
		head, err := r.fetch(ctx)
		if errors.Is(err, transport.ErrEmptyRemoteRepository) {
			return Listing{}, nil
		}
		if err != nil {
			return Listing{}, err
		}
		listing, err := r.cache.list(r.spec, head)
		if err == nil {
			return listing, nil
		}
		if stuck := r.cache.reset(); fresh || stuck != nil {
			return Listing{}, errors.Join(fmt.Errorf("read the cache of %s: %w", r.spec.Location, err), stuck)
		}
	}
}

// fetch brings the cache up to the remote's head, in one call if that has not moved and otherwise in two. It uses
// go-git's transport directly, since its Fetch takes an HTTP client only for the whole process.
func (r *remote) fetch(ctx context.Context) (plumbing.Hash, error) {
	endpoint, err := transport.NewEndpoint(r.spec.Location)
	if err != nil {
		return plumbing.ZeroHash, fault.Invalid.New("%s is not a git remote: %w", r.spec.Location, err)
	}
	token, err := r.Secrets.Value(r.spec.Token)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	calls, err := r.newTransport(ctx)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	defer calls.close(ctx)
	session, err := githttp.NewClient(&http.Client{Transport: calls}).NewUploadPackSession(endpoint, credentials(token))
	if err != nil {
		return plumbing.ZeroHash, err
	}
	defer session.Close()
	head, err := r.update(ctx, session)
	if err != nil && calls.failure != nil {
		return head, calls.failure // go-git hides it from errors.As, and adds the server's words, which may echo the token
	}
	return head, err
}

// credentials reads a secret that is TOKEN or, for a host that checks the user's name, USER:TOKEN.
func credentials(token string) transport.AuthMethod {
	if token == "" {
		return nil
	}
	if user, password, named := strings.Cut(token, ":"); named {
		return &githttp.BasicAuth{Username: user, Password: password}
	}
	return &githttp.BasicAuth{Username: "x-access-token", Password: token} // an app's token on GitHub needs this one
}

func (r *remote) update(ctx context.Context, session transport.UploadPackSession) (plumbing.Hash, error) {
	refs, err := session.AdvertisedReferencesContext(ctx)
	if err != nil {
		return plumbing.ZeroHash, fmt.Errorf("list the branches of %s: %w", r.spec.Location, err)
	}
	head, err := r.defaultBranch(refs)
	have := r.cache.head()
	if err != nil || have == head {
		return head, err
	}
	request := packp.NewUploadPackRequestFromCapabilities(refs.Capabilities)
	request.Wants = []plumbing.Hash{head}
	if refs.Capabilities.Supports(capability.Shallow) {
		if err := request.Capabilities.Set(capability.Shallow); err != nil {
			return head, err
		}
		// A depth would cut the new commit off from the one that the cache has, and the server would send every file
		// again. git avoids that by asking for a thin pack, which go-git cannot store.
		if have.IsZero() {
			request.Depth = packp.DepthCommits(1)
		} else {
			request.Shallows, request.Haves = []plumbing.Hash{have}, []plumbing.Hash{have}
		}
	}
	draft, err := r.cache.newDraft()
	if err != nil {
		return head, fmt.Errorf("make the cache of %s: %w: set SLUICE_DATA_DIR to a folder that you can write", r.spec.Location, err)
	}
	defer os.RemoveAll(draft.dir)
	if err := download(ctx, session, request, draft); err != nil {
		return head, fmt.Errorf("fetch %s: %w", r.spec.Location, err)
	}
	if have.IsZero() {
		return head, r.cache.replace(draft, head)
	}
	return head, r.cache.extend(draft)
}

// defaultBranch is the remote's HEAD or, where that names a branch that was never pushed, its only branch.
func (r *remote) defaultBranch(refs *packp.AdvRefs) (plumbing.Hash, error) {
	if refs.Head != nil {
		return *refs.Head, nil
	}
	var branches []plumbing.Hash
	for name, hash := range refs.References {
		if plumbing.ReferenceName(name).IsBranch() {
			branches = append(branches, hash)
		}
	}
	if len(branches) != 1 {
		return plumbing.ZeroHash, fault.Invalid.New("%s has no default branch: set one on the server", r.spec.Location)
	}
	return branches[0], nil
}

func download(ctx context.Context, session transport.UploadPackSession, request *packp.UploadPackRequest, into *cache) error {
	response, err := session.UploadPack(ctx, request)
	if err != nil {
		return err
	}
	defer response.Close()
	var pack io.Reader = response
	if request.Capabilities.Supports(capability.Sideband64k) {
		pack = sideband.NewDemuxer(sideband.Sideband64k, response)
	} else if request.Capabilities.Supports(capability.Sideband) {
		pack = sideband.NewDemuxer(sideband.Sideband, response)
	}
	if err := packfile.UpdateObjectStorage(into.open(), pack); err != nil {
		return err
	}
	return into.open().SetReference(plumbing.NewHashReference(fetchedRef, request.Wants[0]))
}
