package cli

import (
	"bufio"
	"context"
	"fmt"
	"slices"
	"strings"
)

// Preview shows what a command is about to do. With --json it goes to standard error, since the result has standard output.
func (a *App) Preview(draw func(*Page)) error {
	p := a.newPage(a.Stdout)
	if a.JSON {
		p = a.newPage(a.Stderr)
	}
	draw(p)
	p.Line()
	return p.out.Flush()
}

// Confirm asks a question. The end of the input, and an interrupt, are a no.
func (a *App) Confirm(ctx context.Context, question string) bool {
	fmt.Fprint(a.Stderr, question+" [y/N] ")
	answer := make(chan string, 1)
	go func() {
		typed, _ := bufio.NewReader(a.Stdin).ReadString('\n') // what came before an error is the answer
		answer <- strings.ToLower(strings.TrimSpace(typed))
	}()
	select {
	case typed := <-answer:
		if !a.interactive(a.Stdin) {
			fmt.Fprintln(a.Stderr)
		}
		return slices.Contains([]string{"y", "yes"}, typed)
	case <-ctx.Done():
		return false
	}
}
