package api

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"mime"
	"mime/multipart"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/record"
	"github.com/sluice/sluice/internal/sheet"
)

// upload is an archive.
type upload struct {
	Typed
	Timezone string `query:"timezone"`
	Decimal  string `query:"decimal" doc:"The decimal mark, . or , of columns whose values do not show it."`
	Attached
}

// Attached is a file that is sent as the body, or as the only part of a form.
type Attached struct {
	Name        string `query:"name" doc:"Left out, the file's name in the form, or else upload."`
	Encoding    string `query:"encoding" doc:"That of a .csv that is not UTF-8 or UTF-16, such as gbk."`
	Sheet       string `query:"sheet" doc:"The sheet of a workbook to read. Left out, its first visible one."`
	Dates       string `query:"dates" enum:"dmy,mdy" doc:"The order of dates such as 03/04/2025, in columns whose values do not show it."`
	ContentType string `header:"Content-Type" hidden:"true"`
	RawBody     []byte `contentType:"application/octet-stream"`
}

func (u *Attached) readOptions() record.ReadOptions {
	return record.ReadOptions{Encoding: sheet.Encoding(u.Encoding), Sheet: u.Sheet, Dates: record.DateOrder(u.Dates)}
}

// file takes a form apart. A zip is read from its end, so it would open with the form still round it, under another hash.
func (u *Attached) file() (name string, content []byte, err error) {
	const unnamed = "upload"
	mediaType, parameters, _ := mime.ParseMediaType(u.ContentType) // whatever else it is called, it is the file
	if mediaType != "multipart/form-data" {
		return cmp.Or(u.Name, unnamed), u.RawBody, nil
	}
	parts := multipart.NewReader(bytes.NewReader(u.RawBody), parameters["boundary"])
	part, err := parts.NextPart()
	if err == nil {
		content, err = io.ReadAll(part)
	}
	if err != nil {
		return "", nil, fault.Usage.New("the form does not read: %w", err)
	}
	if _, err := parts.NextPart(); !errors.Is(err, io.EOF) {
		return "", nil, fault.Usage.New("the form must hold one file and no more: give the rest in the query")
	}
	return cmp.Or(u.Name, part.FileName(), unnamed), content, nil
}
