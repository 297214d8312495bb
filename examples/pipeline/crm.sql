-- A source for pipeline.yaml.
create table leads (id int primary key, name varchar(80), phone varchar(20));
create table orders_0 (id int primary key, lead_id int, amt decimal(10, 2), day date);
create table orders_1 (id int primary key, lead_id int, amt decimal(10, 2), day date);

insert into leads values (1, 'Harbour Noodles', '555-0101'), (2, 'Weir & Sons', '555-0102');
insert into orders_0 values (2, 1, 19.90, '2026-03-01');
insert into orders_1 values (1, 1, 5.00, '2026-03-01'), (3, 2, 120.00, '2026-03-02');
