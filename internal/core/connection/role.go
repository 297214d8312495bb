package connection

import (
	"context"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
)

const (
	userSQLVariable = "SLUICE_USER_SQL_URL"
	scramIterations = 4096 // PostgreSQL's default
	// plaintextOnly is in Neon's refusal of a verifier, which has no error code of its own.
	plaintextOnly = "only supports being given plaintext passwords"
)

var errOtherUser = errors.New("the pooler logs the users' role in as another user")

// lockRole takes the lock for setting the role up. Two such changes at once would fail with "tuple concurrently updated".
const lockRole = `select pg_advisory_xact_lock(hashtext('sluice rights'))`

// installationRoles selects Sluice's user, the name of the users' role, whether that role exists, and the search path. Roles are shared by the
// whole server, so the name depends on the database.
const installationRoles = `
	select session_user::text, role, exists (select from pg_roles where rolname = role::name),
		array_to_string(array(select quote_ident(name) from unnest(current_schemas(false)) name), ', ')
	from concat('sluice_user_sql_', left(md5(current_database() || ' ' || current_user), 8)) role`

// roles are Sluice's own user, and the users' role that Sluice makes.
type roles struct {
	own, users string
	usersExist bool
}

// userPool logs in as the users' role, and returns that role's name too.
func (s *Service) userPool(ctx context.Context) (pool *pgxpool.Pool, role string, err error) {
	var (
		known   roles
		schemas string
	)
	if err := s.DB.DB.QueryRowContext(ctx, installationRoles, connect.Prepared).Scan(&known.own, &known.users, &known.usersExist, &schemas); err != nil {
		return nil, "", err
	}
	// The users' role gets the search path of Sluice's user, so that a name means the same table to both.
	search := func(config *pgconn.Config) {
		if schemas != "public" && config.RuntimeParams["search_path"] == "" {
			config.RuntimeParams["search_path"] = `"$user", ` + schemas
		}
	}
	if s.UserSQLURL == "" {
		pool, err = s.managedRolePool(ctx, known, search)
		return pool, known.users, err
	}
	if pool, err = s.pool(ctx, userSQLVariable, s.UserSQLURL, search); err != nil {
		return nil, "", err
	}
	if err := s.requireOwnDatabase(ctx, pool); err != nil {
		return nil, "", err
	}
	err = pool.QueryRow(ctx, `select session_user::text`).Scan(&role) // the URL may have a pooler's suffix on it
	return pool, role, err
}

// requireOwnDatabase refuses a pool on another database. If SLUICE_USER_SQL_URL is forgotten in a move or a restore, scripts would otherwise
// write to the old database.
func (s *Service) requireOwnDatabase(ctx context.Context, pool *pgxpool.Pool) error {
	const query = `select current_database() || ' ' || extract(epoch from pg_postmaster_start_time())`
	// In a failover, either pool may be on the old primary for a moment longer than the other.
	for range 2 {
		var own, reached string
		if err := errors.Join(pool.QueryRow(ctx, query).Scan(&reached), s.DB.NewRaw(query).Scan(ctx, &own)); err != nil || reached == own {
			return err
		}
		if err := connect.PingPostgres(ctx, s.DB); err != nil {
			return err
		}
		pool.Reset()
	}
	return fault.Invalid.New("%s leads to another database or server than SLUICE_DATABASE_URL: only its user and password may differ", userSQLVariable)
}

// managedRolePool logs in as the users' role that Sluice manages, and creates the role if it cannot log in yet. The password is derived from
// Sluice's own, so that every process knows it and none stores it. If Sluice has no password, neither has the role.
func (s *Service) managedRolePool(ctx context.Context, known roles, adjust func(*pgconn.Config)) (*pgxpool.Pool, error) {
	own, err := pgconn.ParseConfig(s.DatabaseURL)
	if err != nil {
		return nil, errors.New("SLUICE_DATABASE_URL does not parse")
	}
	role, password := known.users, ""
	// A pooler that serves many databases finds the right one by a suffix, as in Supabase's postgres.PROJECT.
	suffix, suffixed := strings.CutPrefix(own.User, known.own)
	if !suffixed || strings.IndexAny(suffix, ".@") != 0 {
		suffix = ""
	}
	if own.Password != "" {
		password = hex.EncodeToString(mac([]byte(own.Password), role))
	}
	logIn := func() (*pgxpool.Pool, error) {
		return s.pool(ctx, "the role "+role, s.DatabaseURL, func(config *pgconn.Config) {
			if config.Database == "" {
				config.Database = config.User
			}
			config.User, config.Password = role+suffix, password
			config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error { return requireUser(ctx, conn, role) }
			adjust(config)
		})
	}
	// A missing role is made before any login, because poolers do not refuse one in the way that PostgreSQL does.
	var pool *pgxpool.Pool
	if known.usersExist {
		pool, err = logIn()
	}
	if !known.usersExist || refused(err) {
		if err = s.createRole(ctx, role, password); err == nil {
			pool, err = logIn()
		}
	}
	if refusedByPooler(err) {
		return nil, fault.Forbidden.New("users' tables and SQL on Sluice's own database need a login role of their own, and the pooler does not let it in (%w): "+
			"have PgBouncer look users up with auth_query, or create a role with no rights, add it to the auth_file and name it in %s", err, userSQLVariable)
	}
	if refused(err) {
		return nil, fault.Forbidden.New("users' tables and SQL on Sluice's own database need a login role of their own, and Sluice cannot make one (%w): "+
			"give its user CREATEROLE, or create a role with no rights and name it in %s", err, userSQLVariable)
	}
	return pool, err
}

func refused(err error) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (pgerrcode.IsInvalidAuthorizationSpecification(failure.Code) || failure.Code == pgerrcode.InsufficientPrivilege) || refusedByPooler(err)
}

// refusedByPooler reports whether PgBouncer refused a login. It reads the message, because PgBouncer gives all its errors one code.
func refusedByPooler(err error) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && failure.Code == pgerrcode.ProtocolViolation &&
		(strings.Contains(failure.Message, "authentication failed") || strings.Contains(failure.Message, "no such user"))
}

// requireUser refuses a session of any user but role. PgBouncer can be set to log every client in as one user, and users' SQL
// would then run with that user's rights.
func requireUser(ctx context.Context, conn *pgconn.PgConn, role string) error {
	result := conn.ExecParams(ctx, `select session_user::text`, nil, nil, nil, nil).Read()
	if result.Err != nil || string(result.Rows[0][0]) == role {
		return result.Err
	}
	return errOtherUser
}

// createRole creates the role with a SCRAM verifier. It sends the password itself only if the server refuses verifiers, as Neon does.
func (s *Service) createRole(ctx context.Context, role, password string) error {
	verifier, err := scramVerifier(password)
	if err != nil {
		return err
	}
	err = s.defineRole(ctx, role, verifier)
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && strings.Contains(failure.Message, plaintextOnly) {
		return s.defineRole(ctx, role, password)
	}
	return err
}

// defineRole creates the role, or sets its password anew. credential is a password or a verifier.
func (s *Service) defineRole(ctx context.Context, role, credential string) error {
	return s.DB.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
		if _, err := tx.ExecContext(ctx, lockRole); err != nil {
			return err
		}
		var verb, database string
		err := tx.NewRaw(`select coalesce((select 'alter' from pg_roles where rolname = ?), 'create'), current_database()`, role).
			Scan(ctx, &verb, &database)
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `?0 role ?1 login noinherit password ?2; grant connect on database ?3 to ?1`,
			bun.Safe(verb), bun.Ident(role), bun.NullZero(credential), bun.Safe(connect.QuoteName(database)))
		return err
	})
}

// scramVerifier returns what the server stores for a password (RFC 5802). Sending that keeps the password out of the server's log.
func scramVerifier(password string) (string, error) {
	if password == "" {
		return "", nil
	}
	salt := []byte(rand.Text())
	salted, err := pbkdf2.Key(sha256.New, password, salt, scramIterations, sha256.Size)
	stored, encode := sha256.Sum256(mac(salted, "Client Key")), base64.StdEncoding.EncodeToString
	return fmt.Sprintf("SCRAM-SHA-256$%d:%s$%s:%s", scramIterations, encode(salt), encode(stored[:]), encode(mac(salted, "Server Key"))), err
}

func mac(key []byte, message string) []byte {
	hash := hmac.New(sha256.New, key)
	hash.Write([]byte(message))
	return hash.Sum(nil)
}
