package mysql

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-mysql-org/go-mysql/replication"
)

// The codes of the status variables that are read, and of those whose length varies.
const (
	sqlModeCode  = 1
	charsetCode  = 4
	timeZoneCode = 5
	catalogCode  = 6
	invokerCode  = 11
	// MariaDB's alone.
	extraFlagsCode = 130
)

// statusLengths are those of the status variables that MySQL or MariaDB writes before the last one that is read.
var statusLengths = map[byte]int{0: 4, sqlModeCode: 8, 3: 4, charsetCode: 6, 7: 2, 8: 2, 9: 8, 10: 4, 128: 3, 129: 8, extraFlagsCode: 1}

// The bits of sql_mode that change how a statement is split into tokens.
const (
	ansiQuotesMode         = 1 << 2
	mssqlMode              = 1 << 10
	noBackslashEscapesMode = 1 << 20
)

// Under binlog_alter_two_phase, MariaDB logs an ALTER when it starts, and again when it commits or rolls back.
const startAlterFlag, rollbackAlterFlag = 2, 8

// session is what a query event's status variables say of the session that ran the statement.
type session struct {
	sqlMode uint64
	// collation is the id of one in the client's character set.
	collation uint16
	// uncommitted says that the event only announces an ALTER, or withdraws it.
	uncommitted bool
}

// sessionOf stops at the first variable that it does not know, as a replica does. Servers write new variables last.
func sessionOf(status []byte) (s session) {
	for len(status) > 1 {
		code, value := status[0], status[1:]
		length := statusLengths[code]
		if code == timeZoneCode || code == catalogCode || code == invokerCode {
			length = 1 + int(value[0])
		}
		if code == invokerCode && length < len(value) { // the user's host follows the name
			length += 1 + int(value[length])
		}
		if length == 0 || length > len(value) {
			break
		}
		switch code {
		case sqlModeCode:
			s.sqlMode = binary.LittleEndian.Uint64(value)
		case charsetCode:
			s.collation = binary.LittleEndian.Uint16(value)
		case extraFlagsCode:
			s.uncommitted = value[0]&(startAlterFlag|rollbackAlterFlag) != 0
			return s
		}
		status = value[length:]
	}
	return s
}

// interpret reads a query event's statement under the settings of its session.
func (s *source) interpret(ctx context.Context, e *replication.QueryEvent) (st statement, err error) {
	settings := sessionOf(e.StatusVars)
	if settings.uncommitted {
		return statement{effect: harmless}, nil
	}
	d := dialect{
		maria: s.maria, ansiQuotes: settings.sqlMode&ansiQuotesMode != 0, brackets: s.maria && settings.sqlMode&mssqlMode != 0,
		noBackslashEscapes: settings.sqlMode&noBackslashEscapesMode != 0,
	}
	if !ascii(e.Query) {
		if d.charset, err = s.charsetOf(ctx, settings.collation); err != nil {
			return st, err
		}
	}
	if st, err = s.interpretIn(ctx, d, e); err != nil || d.charset == "" || isUTF8(d.charset) || !utf8.Valid(e.Query) {
		return st, err
	}
	// A statement that the server has composed, such as that for CREATE TABLE ... SELECT, is in UTF-8 whatever the client's character set is.
	d.charset = "utf8mb4"
	composed, err := s.interpretIn(ctx, d, e)
	if !st.understood() && composed.understood() {
		return composed, err
	}
	if !slices.Equal(st.tables, composed.tables) {
		st.possibleTables = composed.tables
	}
	return st, err
}

func (s *source) interpretIn(ctx context.Context, d dialect, e *replication.QueryEvent) (statement, error) {
	raw, complete := d.tokenize(string(e.Query))
	all := make(tokens, 0, len(raw))
	for _, t := range raw {
		if ascii([]byte(t.text)) {
			all = append(all, t)
			continue
		}
		text, err := s.nameInUTF8(ctx, d.charset, t.text)
		if err != nil {
			return statement{}, err
		}
		if text == "" {
			complete = false
			break
		}
		if t.kind == quotedName || isUTF8(d.charset) {
			all = append(all, token{text, t.kind, t.spaced})
			continue
		}
		for _, part := range strings.Fields(text) { // in latin1 and others, a no-break space ends a word
			all = append(all, token{part, word, true})
		}
	}
	p := parser{source: s, schema: string(e.Schema), text: string(e.Query), rest: all, complete: complete}
	return p.parse(), nil
}

// nameInUTF8 returns "" for a name that is not valid in the character set.
func (s *source) nameInUTF8(ctx context.Context, charset, name string) (string, error) {
	switch {
	case isUTF8(charset) && utf8.ValidString(name):
		return name, nil
	case isUTF8(charset), charset == "":
		return "", nil
	}
	text, err := toUTF8(ctx, s.db, charset, []byte(name))
	return string(text), err
}

// charsetOf returns a collation's character set, or "" if the server knows no such collation.
func (s *source) charsetOf(ctx context.Context, collation uint16) (string, error) {
	if charset, known := s.charsets[collation]; known {
		return charset, nil
	}
	query := fmt.Sprintf(`select character_set_name from information_schema.collations where id = %d`, collation)
	if s.maria { // its newer collations serve several character sets, and have their ids in another table
		query += fmt.Sprintf(` /*M!101001 union select character_set_name from information_schema.collation_character_set_applicability where id = %d */`, collation)
	}
	rows, err := queryText(ctx, s.db, query)
	if err != nil || len(rows) == 0 {
		return "", err
	}
	s.charsets[collation] = rows[0][0]
	return rows[0][0], nil
}
