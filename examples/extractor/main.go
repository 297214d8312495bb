// Extractor turns the jobs in Sluice's database into companies, jobs and skills for the knowledge graph. This file is the
// protocol, and jobs.go is what you would replace. docs/extractors.md has the commands that run it beside `sluice up`.
package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const partRecords = 10_000

var client = &http.Client{Timeout: time.Minute}

func main() {
	secret, token := os.Getenv("SLUICE_SECRET_EXTRACTOR"), os.Getenv("TOKEN")
	signer, err := webhooks.NewWebhook(secret)
	if err != nil || secret == "" || token == "" {
		log.Fatal("set SLUICE_SECRET_EXTRACTOR to the whsec_ secret that Sluice has, and TOKEN to one from `sluice token create`")
	}
	e := extractor{signer: signer, api: cmp.Or(os.Getenv("API"), "http://127.0.0.1:8080/api"), token: token}
	server := &http.Server{Addr: cmp.Or(os.Getenv("LISTEN"), "127.0.0.1:9000"), Handler: e, ReadTimeout: time.Minute}
	log.Print("listening on ", server.Addr) //nolint:gosec // it is the operator's own setting
	log.Fatal(server.ListenAndServe())
}

type extractor struct {
	signer     *webhooks.Webhook
	api, token string // to read the jobs with; callbacks need neither
}

// trigger has the task's codes too. Sluice filters by them, so an extractor need not.
type trigger struct {
	CallbackURL string `json:"callback_url"`
	Input       struct {
		Search string `json:"search"`
	} `json:"input"`
}

// callback is the body of a status or of a part.
type callback struct {
	ID      string   `json:"external_task_id"`
	Status  string   `json:"status,omitzero"`
	Error   string   `json:"error,omitzero"`
	Records []record `json:"records,omitzero"`
	Part    int      `json:"part,omitzero"`
	Last    bool     `json:"last,omitzero"`
}

// ServeHTTP answers a trigger at once, and does the work afterwards.
func (e extractor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 2<<20))
	if err != nil || e.signer.Verify(body, r.Header) != nil {
		http.Error(w, "the signature is wrong: Sluice and the extractor need the same secret", http.StatusUnauthorized)
		return
	}
	var t trigger
	if err := json.Unmarshal(body, &t); err != nil {
		http.Error(w, `the input is nothing, or {"search": "words"}`, http.StatusBadRequest)
		return
	}
	// A trigger that is repeated keeps its webhook-id. So the work is the same task's, and Sluice takes its results once.
	id := r.Header.Get("webhook-id")
	_ = json.NewEncoder(w).Encode(callback{ID: id}) // without an answer, Sluice asks again
	go func() {
		if err := e.extract(context.WithoutCancel(r.Context()), id, t); err != nil {
			log.Print(err)
		}
	}()
}

// extract sends the status first, since Sluice takes results only for a finished task.
func (e extractor) extract(ctx context.Context, id string, t trigger) error {
	records, err := e.records(ctx, t.Input.Search)
	if err != nil {
		return e.send(ctx, t.CallbackURL+"/status", callback{ID: id, Status: "failed", Error: err.Error()})
	}
	log.Printf("sending %d records", len(records))
	err = e.send(ctx, t.CallbackURL+"/status", callback{ID: id, Status: "finished"})
	for part, last := 1, false; err == nil && !last; part++ {
		n := min(partRecords, len(records))
		last = n == len(records)
		err = e.send(ctx, t.CallbackURL+"/extract", callback{ID: id, Records: records[:n], Part: part, Last: last})
		records = records[n:]
	}
	return err
}

// send tries again while Sluice is away or asks for that. A callback that arrives twice changes nothing.
func (e extractor) send(ctx context.Context, url string, c callback) error {
	body, err := json.Marshal(c)
	if err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		again, err := e.post(ctx, url, body)
		if !again || attempt == 15 {
			return err
		}
		time.Sleep(time.Duration(attempt) * time.Second)
	}
}

// post signs each attempt anew, since a signature lasts five minutes.
func (e extractor) post(ctx context.Context, url string, body []byte) (again bool, err error) {
	id, now := rand.Text(), time.Now()
	signature, err := e.signer.Sign(id, now, body)
	if err != nil {
		return false, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return false, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("webhook-id", id)
	request.Header.Set("webhook-timestamp", strconv.FormatInt(now.Unix(), 10))
	request.Header.Set("webhook-signature", signature)
	response, err := client.Do(request)
	if err != nil {
		return true, err
	}
	defer response.Body.Close()
	return response.StatusCode >= 500, refusal(response)
}

func refusal(response *http.Response) error {
	if response.StatusCode == http.StatusOK {
		return nil
	}
	reason, _ := io.ReadAll(io.LimitReader(response.Body, 1000))
	return fmt.Errorf("%s: %s", response.Request.URL.Path, bytes.TrimSpace(reason))
}
