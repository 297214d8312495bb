package resource

// Check reads and checks a file as Apply does before it needs the database, and returns its problems.
func (s *Store) Check(file File) (problems Problems, err error) {
	documents, err := s.parse(file)
	for _, doc := range documents {
		if doc.kind != nil {
			doc.check()
		}
		problems = append(problems, doc.checker.problems...)
	}
	return problems, err
}
