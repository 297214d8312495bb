-- The table also holds the API's requests that had an Idempotency-Key. Their digest is that of the caller and the key, and
-- this one is that of the request, so that the same key with another request is refused.
alter table sluice.form_submission add column content bytea;
