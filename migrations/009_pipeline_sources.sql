-- What a worker last found when it checked a pipeline's source.

alter table pipeline
    add retained_bytes    int8 not null default 0, -- the WAL that its slot holds back
    add retained_notified bool not null default false, -- its channels have been told of that
    add warnings          text[] not null default '{}', -- about the source's settings
    add check_datetime    timestamptz;
