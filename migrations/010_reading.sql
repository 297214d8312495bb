-- How a file is read, beyond its encoding. '' leaves each to the file itself.
alter table archive
    add sheet           text not null default '',
    add dates           text not null default '',
    add decimal_mark    text not null default '',
    add ignored_headers text[];

-- What one reading of a file found, which its run reports even after the file has been read again.
alter table task_data_download
    add ignored_headers text[],
    add warning         text;

-- Each cell that had the row rejected. column_name, value and reason are those of the first.
alter table rejected_row add bad_cells jsonb not null default '[]';
