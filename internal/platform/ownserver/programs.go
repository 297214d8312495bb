package ownserver

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
)

var postgresVersion = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// postgresBin returns the folder of PostgreSQL's programs of a major version, or of any where major is "".
func postgresBin(major string) (string, error) {
	for _, program := range postgresPrograms() {
		output, err := exec.CommandContext(context.Background(), program, "--version").Output()
		if match := postgresVersion.FindSubmatch(output); err == nil && match != nil && (major == "" || major == string(match[1])) {
			return filepath.Dir(program), nil
		}
	}
	if major != "" {
		return "", notInstalled("PostgreSQL "+major+", which made this data folder,", "postgresql-"+major, "postgresql@"+major)
	}
	return "", notInstalled("PostgreSQL", "postgresql", "postgresql@17")
}

// postgresPrograms lists the paths of postgres: the one on PATH, and then those that packages install elsewhere, newest first.
func postgresPrograms() []string {
	var programs []string
	if program, err := exec.LookPath("postgres"); err == nil {
		if target, err := filepath.EvalSymlinks(program); err == nil {
			programs = append(programs, target)
		}
	}
	for _, pattern := range []string{
		"/usr/lib/postgresql/*", "/usr/pgsql-*", "/opt/homebrew/opt/postgresql*", "/usr/local/opt/postgresql*",
	} {
		found, _ := filepath.Glob(pattern + "/bin/postgres") // the patterns are well formed
		slices.Reverse(found)
		programs = append(programs, found...)
	}
	return programs
}

// Psql returns the path of PostgreSQL's own client.
func Psql() (string, error) {
	if program, err := exec.LookPath("psql"); err == nil {
		return program, nil
	}
	for _, server := range postgresPrograms() {
		program := filepath.Join(filepath.Dir(server), "psql")
		if _, err := os.Stat(program); err == nil {
			return program, nil
		}
	}
	return "", notInstalled("psql", "postgresql-client", "postgresql@17")
}
