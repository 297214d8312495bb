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
	// joinAdvice tells users how to make one statement of several.
	joinAdvice string
	grammar
}

// The dialects.
var (
	Postgres = Dialect{"PostgreSQL", "join them with WITH", postgres{}}
	// MySQL covers MariaDB too. It assumes that sql_mode has neither ANSI_QUOTES nor NO_BACKSLASH_ESCAPES.
	MySQL = Dialect{"MySQL", "call a procedure that has them", mysql{}}
)

// grammar has the parts of splitting that differ between servers.
type grammar interface {
	// next returns the token that sql starts with, which is empty at the end.
	next(d *draft, sql string) (string, error)
	blank(token string) bool
	// boundary returns the delimiter that sql starts with, if that ends the current statement, and otherwise the first token.
	boundary(d *draft, sql string) (text string, ends bool, err error)
	// take adds a token that is not blank to a statement.
	take(d *draft, token string) error
	// mark writes $n or ? for the statement's latest parameter.
	mark(d *draft) error
	// checkSingle and checkScript refuse statements that cannot run by themselves, or in a script.
	checkSingle(d *draft) error
	checkScript(drafts []*draft) error
	// describe notes what a whole statement does.
	describe(d *draft)
}

// draft is a statement that is being read.
type draft struct {
	Statement
	out   strings.Builder
	words []string // The tokens, in lower case and cut to maxWordBytes.
	depth int      // The nesting of brackets and blocks, in which a semicolon does not end the statement.
	// named is set if :name is a parameter.
	named bool
	// delimiter is what a DELIMITER line has put in place of the semicolon.
	delimiter string
}

const maxWordBytes = 16

func (d *draft) write(token string) {
	d.words = append(d.words, strings.ToLower(token[:min(len(token), maxWordBytes)]))
	d.out.WriteString(token)
}

func (d *draft) previous() string {
	if len(d.words) == 0 {
		return ""
	}
	return d.words[len(d.words)-1]
}

func (d *draft) joinedWords() string { return strings.Join(d.words, " ") }

// writeOrBind writes a token, or a mark if the token is a parameter. found is the placeholder in the token, if any.
func (d *draft) writeOrBind(g grammar, token, found string) error {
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

func (d *draft) positionalError(token string) error {
	if d.named {
		return errors.New("parameters have names here: write :key, not " + token)
	}
	return errors.New("parameters have names here: write ${param:NAME}, not " + token)
}

const namePattern = `:[\pL_][\pL\pN_]*(?:\.[\pL\pN_]+)*`

// tokenPattern returns a pattern that matches one of the given ones, or else a placeholder, a :name or any one character.
func tokenPattern(patterns ...string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?s:` + strings.Join(append(patterns, placeholder.Pattern, `\$\{[^}]{0,100}\}`, namePattern, `.`), "|") + `)`)
	})
}

// placeholderIn returns the placeholder that makes up a token, bare or in one of the given quotes. A placeholder inside a longer text cannot
// be bound, so that is an error, which ends with remedy.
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
