package main

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
)

type job struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	Company  string `json:"company_name"`
	Location string `json:"location_name"`
	Skills   string `json:"skill_tag"`
}

type entity struct {
	Code string `json:"code"`
	Name string `json:"name"`
}

type record struct {
	Kind       string            `json:"kind"`
	Code       string            `json:"code"`
	Name       string            `json:"name,omitzero"`
	From       entity            `json:"from,omitzero"`
	To         entity            `json:"to,omitzero"`
	Properties map[string]string `json:"properties,omitzero"`
	Evidence   string            `json:"evidence"`
}

// records mentions a company or a skill as often as the jobs do. Sluice makes one candidate of them.
func (j job) records() []record {
	if strings.TrimSpace(j.Name) == "" || strings.TrimSpace(j.Company) == "" {
		return nil
	}
	// Entities of one name are one node, so a title alone would mix up all companies' jobs.
	company, posting := entity{"company", j.Company}, entity{"job", j.Name + " @ " + j.Company}
	evidence, properties := j.ID+": "+j.Company+" posts "+j.Name, map[string]string{"title": j.Name}
	if j.Location != "" {
		properties["location"] = j.Location
	}
	records := []record{
		{Kind: "entity", Code: company.Code, Name: company.Name, Evidence: evidence},
		{Kind: "entity", Code: posting.Code, Name: posting.Name, Properties: properties, Evidence: evidence},
		{Kind: "relation", Code: "posts", From: company, To: posting, Evidence: evidence},
	}
	for tag := range strings.SplitSeq(j.Skills, ",") {
		if skill := (entity{"skill", strings.TrimSpace(tag)}); skill.Name != "" {
			evidence := j.ID + " asks for " + j.Skills
			records = append(records,
				record{Kind: "entity", Code: skill.Code, Name: skill.Name, Evidence: evidence},
				record{Kind: "relation", Code: "requires", From: posting, To: skill, Evidence: evidence})
		}
	}
	return records
}

// records reads the jobs through the API, which works the same with Sluice's own servers and with yours.
func (e extractor) records(ctx context.Context, search string) ([]record, error) {
	records, query := []record{}, url.Values{"search": {search}, "limit": {"1000"}}
	for {
		found, err := e.jobs(ctx, query)
		for _, j := range found.Items {
			records = append(records, j.records()...)
		}
		if err != nil || found.Next == "" {
			return records, err
		}
		query.Set("after", found.Next)
	}
}

type page struct {
	Items []job  `json:"items"`
	Next  string `json:"next"`
}

func (e extractor) jobs(ctx context.Context, query url.Values) (found page, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.api+"/jobs?"+query.Encode(), nil)
	if err != nil {
		return found, err
	}
	request.Header.Set("Authorization", "Bearer "+e.token)
	response, err := client.Do(request)
	if err != nil {
		return found, err
	}
	defer response.Body.Close()
	if err = refusal(response); err == nil {
		err = json.NewDecoder(response.Body).Decode(&found)
	}
	return found, err
}
