-- A made-up table of a shop's customers, for MySQL 8 or MariaDB.
set names utf8mb4;

create table customers (
    id         bigint unsigned primary key,
    name       varchar(40) not null,
    level      enum('basic', 'gold') not null,
    spent      decimal(10, 2) not null,
    last_order datetime,
    profile    json
) charset utf8mb4;

insert into customers values
    (1, '青禾装修', 'gold',  8200.00, now() - interval 45 day, '{"city": "上海", "channels": ["mail", "sms"]}'),
    (2, '远帆餐饮', 'gold',  5400.50, now() - interval 3 day,  '{"city": "北京", "channels": ["mail"]}'),
    (3, '星澜物流', 'basic', 6100.00, now() - interval 90 day, '{"city": "上海", "channels": ["mail"]}'),
    (4, '云杉装修', 'basic',  120.00, now() - interval 60 day, '{"city": "杭州", "channels": ["mail"]}'),
    (5, '拾光餐饮', 'gold',  9900.00, now() - interval 70 day, '{"city": "北京", "channels": []}'),
    (6, '南风物流', 'basic',    0.00, null,                    null);
