-- Who may come in over HTTP. Only the hash of a token is kept.

create table token (
    id              varchar(255) collate "C" primary key,
    hash            text collate "C" not null unique,
    kind            text not null check (kind in ('bearer', 'link', 'session')),
    parent_id       varchar(255) collate "C" references token on delete cascade, -- that a session was opened with
    "user"          text not null,
    role            text not null check (role in ('viewer', 'operator', 'admin')),
    tenant          text collate "C" not null default 'default',
    create_datetime timestamptz not null default now(),
    expire_datetime timestamptz,
    revoke_datetime timestamptz
);
