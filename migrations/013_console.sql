-- The console's forms that were submitted recently, so that a second submission gets the answer of the first.
create table form_submission (
    digest          bytea primary key, -- of the user, the page's random id and all that the form sent
    status          int2,              -- of the answer; null while the first submission is under way
    location        text not null default '',
    page            bytea,
    create_datetime timestamptz not null default now()
);
create index form_submission_created on form_submission (create_datetime);

-- The overview looks for these files every few seconds, and they are few among the merged ones.
create index archive_unmerged on archive (state) where state <> 'merged';
create index archive_rejected on archive (uri) where rejected > 0;
