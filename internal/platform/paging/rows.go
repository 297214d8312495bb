package paging

import "iter"

// pageRows is how many rows Rows reads at a time.
const pageRows = 1000

// Rows yields all the rows that a request asks for, and holds one page of them at a time. It sets the request to each page
// in turn, and calls read, which must return the page that the request then asks for. An error is the last that it yields.
func Rows[T Cursored](request *Request, read func() ([]T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		whole := *request
		defer func() { *request = whole }()
		for count := 0; whole.Limit == 0 || count < whole.Limit; {
			if request.Limit = pageRows; whole.Limit > 0 {
				request.Limit = min(pageRows, whole.Limit-count)
			}
			rows, err := read()
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, row := range rows {
				if !yield(row, nil) {
					return
				}
			}
			count += len(rows)
			if request.After = Next(*request, rows); request.After == "" {
				return
			}
		}
	}
}
