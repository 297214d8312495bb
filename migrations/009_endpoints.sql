-- The nonces of signed requests, until those are stale anyway. In Redis, a restart would let each be replayed.

create table app_nonce (
    digest          bytea primary key, -- of the nonce, under its app's secret
    expire_datetime timestamptz not null
);
create index app_nonce_expiry on app_nonce (expire_datetime);
