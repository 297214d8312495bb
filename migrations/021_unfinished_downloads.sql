-- A download that a retraction stops asks whether another download or a sync still needs its file.
create index task_download_file on task ((args ->> 'file_id'))
    where status in ('READY', 'RUNNING', 'ERROR')
        and type in ('JOB_DATA_DOWNLOAD', 'COMPANY_DATA_DOWNLOAD', 'JOB_TAG_DATA_DOWNLOAD', 'COMPANY_TAG_DATA_DOWNLOAD');
create index task_unfinished_sync on task (id) where status in ('READY', 'RUNNING', 'ERROR') and type = 'DATA_DOWNLOAD_PLAN';
