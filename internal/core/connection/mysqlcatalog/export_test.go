package mysqlcatalog

var GrantsTrigger = grantsTrigger
