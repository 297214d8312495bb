-- A made-up Parquet table of 100,000 customers: spark-sql -f examples/spark/customers.sql
create database if not exists shop;

create table shop.customers using parquet as
select id, concat('customer ', id) as name,
    named_struct('city', element_at(array('上海', '杭州', '成都', '西安'), int(id % 4) + 1)) as address,
    cast(id % 1000 * 10 as decimal(12, 2)) as spent,
    date_sub(current_date(), if(id % 25 = 0, 200, 10)) as last_order
from range(1, 100001);
