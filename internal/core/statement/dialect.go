package statement

import (
	"errors"
	"regexp"
	"strings"
	"sync"

	"github.com/sluice/sluice/internal/core/placeholder"
)

// Dialect is the SQL of one kind of server.
type Dialect struct {
	Name string
	// joining says how to make one statement of several.
	joining string
	grammar
}

// The dialects.
var (
	Postgres = Dialect{"PostgreSQL", "join them with WITH", postgres{}}
	// MySQL is MariaDB's too, in a session whose sql_mode has neither ANSI_QUOTES nor NO_BACKSLASH_ESCAPES.
	MySQL = Dialect{"MySQL", "call a procedure that has them", mysql{}}
)

type grammar interface {
	// next returns the token that sql starts with, which is empty at the end.
	next(d *draft, sql string) (string, error)
	blank(token string) bool
	// boundary returns the start of sql if that ends the statement in hand, and otherwise its first token.
	boundary(d *draft, sql string) (text string, ends bool, err error)
	// take adds a token that is not blank to a statement.
	take(d *draft, token string) error
	// mark writes the place of the statement's latest value.
	mark(d *draft) error
	// alone and inScript refuse a whole statement that cannot run there.
	alone(d *draft) error
	inScript(drafts []*draft) error
	// describe notes what a whole statement does.
	describe(d *draft)
}

// draft is the statement in hand.
type draft struct {
	Statement
	out   strings.Builder
	words []string // in lower case, and cut short
	depth int      // of what a semicolon inside ends nothing
	// named is set where :name is a value.
	named bool
	// delimiter is what a DELIMITER line has put in place of the semicolon.
	delimiter string
}

const longestWord = 16

func (d *draft) write(token string) {
	d.words = append(d.words, strings.ToLower(token[:min(len(token), longestWord)]))
	d.out.WriteString(token)
}

func (d *draft) previous() string {
	if len(d.words) == 0 {
		return ""
	}
	return d.words[len(d.words)-1]
}

func (d *draft) spelled() string { return strings.Join(d.words, " ") }

// value writes a token, or its mark where it is a value. found is the placeholder that it is, if any.
func (d *draft) value(g grammar, token, found string) error {
	switch {
	case found != "" && d.named:
		d.Names = append(d.Names, found)
	case found != "":
		d.Names = append(d.Names, placeholder.Name(found))
	case d.named && len(token) > 1 && token[0] == ':' && token[1] != ':':
		d.Names = append(d.Names, token[1:])
	default:
		d.write(token)
		return nil
	}
	return g.mark(d)
}

func (d *draft) unnamed(token string) error {
	if d.named {
		return errors.New("parameters have names here: write :key, not " + token)
	}
	return errors.New("parameters have names here: write ${param:NAME}, not " + token)
}

const namePattern = `:[\pL_][\pL\pN_]*(?:\.[\pL\pN_]+)*`

// tokens matches one of the patterns, and else a placeholder, a :name or any one character.
func tokens(patterns ...string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?s:` + strings.Join(append(patterns, placeholder.Pattern, `\$\{[^}]{0,100}\}`, namePattern, `.`), "|") + `)`)
	})
}

// placeholderIn returns the placeholder that a token is, in those quotes or in none. None can be bound inside a longer
// text: remedy says what to write there.
func placeholderIn(token, quotes, remedy string) (string, error) {
	if !strings.Contains(token, "${") {
		return "", nil
	}
	bare := token
	if strings.Contains(quotes, token[:1]) {
		bare = token[1 : len(token)-1]
	}
	switch {
	case placeholder.Whole(bare):
		return bare, nil
	case placeholder.In(token):
		return "", errors.New("a parameter is bound as a value, so it cannot be part of " + remedy)
	case strings.HasPrefix(token, "${"):
		return "", placeholder.ErrMisspelt
	default:
		return "", placeholder.Check(token)
	}
}

func unclosed(opener string) error { return errors.New("a " + opener + " is never closed") }
