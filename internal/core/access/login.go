package access

import (
	"os"
	"os/user"
	"strconv"
)

// Login is the name of the user who runs this process.
func Login() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return strconv.Itoa(os.Getuid()) // a container may run as a user without a name
}
