package export

import (
	"io"
	"mime"
	"net/http"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/sheet"
)

// Download answers an HTTP request with what write exports. It returns only an error that came before the first byte. A later
// error breaks the connection, so that the client cannot mistake a part of the file for the whole.
func Download(w http.ResponseWriter, format sheet.Format, write func(Sink) error) error {
	if _, known := sheet.FormatOf("." + string(format)); !known {
		return fault.Usage.New("%q is not a format: choose csv, xlsx or zip", string(format))
	}
	begun := false
	err := write(To(format, func(name string) (io.Writer, error) {
		begun = true
		w.Header().Set("Content-Type", format.MediaType())
		w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
		return w, nil
	}))
	if err != nil && begun {
		panic(http.ErrAbortHandler)
	}
	return err
}
