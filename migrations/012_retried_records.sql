-- An enter that is tried again is sent with the member's present record.

alter table delivery
    add column stale  bool not null default false, -- its record is read again before its next call
    add column record json;                        -- what it was sent with, once the frozen record has been replaced
create index delivery_stale on delivery (audience_id, step, key) where due and stale;
